"""MinIO on loopback, and the settings by which each client reaches it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3

from harness.environment import installed
from harness.process import free_port, serving

BUCKET = "lake"
REGION = "us-east-1"
USER = "dummyuser"
PASSWORD = "dummypassword"


class Minio:
    def __init__(self, address: str) -> None:
        self.address = address
        self.url = f"http://{address}"
        self.client = self.connect("s3")

    def connect(self, service: str) -> Any:
        """A client of one of its AWS services, signed in as the root user."""
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name=REGION,
            aws_access_key_id=USER,
            aws_secret_access_key=PASSWORD,
        )

    def uri(self, key: str) -> str:
        return f"s3://{BUCKET}/{key}"

    def put(self, key: str, content: bytes) -> None:
        self.client.put_object(Bucket=BUCKET, Key=key, Body=content)

    def storage_options(self) -> dict[str, str]:
        """`object_store`'s keys, which lakemirror and delta-rs take."""
        return {
            "aws_endpoint": self.url,
            "aws_allow_http": "true",
            "aws_region": REGION,
            "aws_access_key_id": USER,
            "aws_secret_access_key": PASSWORD,
        }

    def iceberg_properties(self) -> dict[str, str]:
        """For Iceberg's Java library, which reads `client.region`, and PyIceberg."""
        return {
            "s3.endpoint": self.url,
            "s3.path-style-access": "true",
            "s3.region": REGION,
            "client.region": REGION,
            "s3.access-key-id": USER,
            "s3.secret-access-key": PASSWORD,
        }

    def duckdb_secret(self) -> str:
        return (
            f"CREATE OR REPLACE SECRET minio (TYPE s3, ENDPOINT '{self.address}', USE_SSL false, "
            f"URL_STYLE 'path', REGION '{REGION}', KEY_ID '{USER}', SECRET '{PASSWORD}')"
        )


@contextmanager
def start_minio(scratch: Path) -> Iterator[Minio]:
    """A server with one empty bucket."""
    store = Minio(f"127.0.0.1:{free_port()}")
    command = [str(installed("minio")), "server", "--quiet", "--address", store.address]
    command += ["--certs-dir", str(scratch / "certs"), str(scratch / "data")]
    env = os.environ | {
        "MINIO_ROOT_USER": USER,
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    with serving(command, f"{store.url}/minio/health/cluster", scratch / "minio.log", env):
        store.client.create_bucket(Bucket=BUCKET)
        yield store
