"""Unity Catalog's schemas and tables.

Follows the open-source server: its api/all.yaml, and the checks in TableRepository, ColumnUtils,
NormalizedURL and ValidationUtils. A name that is taken gets 400 there, not 409.
"""

import json
import re
import uuid
from typing import Any
from urllib.parse import unquote

from catalogs.mocks.server import Mock, Reply, Request, reply

API = "/api/2.1/unity-catalog"
TOKEN = "dummy-unity-token"
TYPE_NAMES = re.compile(
    "BOOLEAN|BYTE|SHORT|INT|LONG|FLOAT|DOUBLE|DATE|TIMESTAMP|TIMESTAMP_NTZ|STRING|BINARY|DECIMAL"
    "|INTERVAL|ARRAY|STRUCT|MAP|VARIANT|CHAR|NULL|USER_DEFINED_TYPE|TABLE_TYPE"
)
NAME = re.compile(r"[a-zA-Z0-9_@-]{1,255}")
JAVA_URI = re.compile(r"([\w;/?:@&=+$,.!~*'()-]|%[0-9a-fA-F]{2})+")


def error(status: int, code: str, message: str) -> Reply:
    return reply({"error_code": code, "message": message}, status)


def is_valid(column: dict[str, Any]) -> bool:
    field = json.loads(column["type_json"])
    return (
        bool(TYPE_NAMES.fullmatch(column["type_name"]))
        and field.keys() >= {"name", "type", "nullable", "metadata"}
        and (field["name"], field["nullable"]) == (column["name"], column["nullable"])
    )


class Unity(Mock):
    """With one catalog, `main`."""

    def __init__(self) -> None:
        self.schemas: set[str] = set()
        self.tables: dict[str, dict[str, Any]] = {}

    def answer(self, request: Request) -> Reply:
        if request.bearer != TOKEN:
            return error(401, "UNAUTHENTICATED", "No authorization found.")
        match request.method, request.path.removeprefix(API).split("/")[1:]:
            case "POST", ["schemas"]:
                return self._create_schema(request.json())
            case "POST", ["tables"]:
                return self._create_table(request.json())
            case _, ["tables", name] if unquote(name) not in self.tables:
                return self._missing(unquote(name))
            case "GET", ["tables", name]:
                return reply(self.tables[unquote(name)])
            case "DELETE", ["tables", name]:
                del self.tables[unquote(name)]
                return Reply(200, b"200 OK")
        return Reply(404, b"Status: 404\nDescription: Not Found\n")

    def _missing(self, name: str) -> Reply:
        catalog, schema, _ = name.split(".")
        if catalog != "main":
            return error(404, "CATALOG_NOT_FOUND", f"Catalog not found: {catalog}")
        if schema not in self.schemas:
            return error(404, "SCHEMA_NOT_FOUND", f"Schema not found: {schema}")
        return error(404, "TABLE_NOT_FOUND", f"Table not found: {name}")

    def _create_schema(self, schema: dict[str, Any]) -> Reply:
        if schema["catalog_name"] != "main":
            return self._missing(f"{schema['catalog_name']}..")
        if schema["name"] in self.schemas:
            return error(400, "SCHEMA_ALREADY_EXISTS", "Schema already exists")
        self.schemas.add(schema["name"])
        return reply(schema)

    def _create_table(self, table: dict[str, Any]) -> Reply:
        name = f"{table['catalog_name']}.{table['schema_name']}.{table['name']}"
        if not NAME.fullmatch(table["name"]):
            return error(400, "INVALID_ARGUMENT", "Name cannot contain a period or space")
        if not all(map(is_valid, table["columns"])):
            return error(400, "INVALID_ARGUMENT", "Invalid type_json for a column")
        if table["catalog_name"] != "main" or table["schema_name"] not in self.schemas:
            return self._missing(name)
        if name in self.tables:
            return error(400, "TABLE_ALREADY_EXISTS", f"Table already exists: {name}")
        if not JAVA_URI.fullmatch(table["storage_location"]):
            return error(400, "INVALID_ARGUMENT", f"Unsupported path: {table['storage_location']}")
        columns = [
            {"partition_index": None} | column | {"type_text": column["type_text"].lower()}
            for column in table["columns"]
        ]
        stored = {"columns": columns, "table_id": str(uuid.uuid4())}
        self.tables[name] = {"comment": None} | table | stored
        return reply(self.tables[name])
