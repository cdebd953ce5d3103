"""The catalog servers that only `--catalogs` brings in, each on loopback."""

import os
from contextlib import contextmanager
from xml.sax.saxutils import escape

from harness.catalog import SMALL_JVM, Catalog, servlet_command, start_catalog
from harness.environment import installed
from harness.minio import PASSWORD, REGION, USER
from harness.process import free_port, serving

METASTORE = "org.apache.hadoop.hive.metastore"


def start_old_catalog(scratch, store):
    return start_catalog(scratch, store, jars="old-catalog")


@contextmanager
def start_hive(scratch, store):
    """Iceberg 1.9.1's servlet and HiveCatalog over Hive Metastore 4.0.1, for tables on local disk.

    It shows how a metastore treats names, types and failed commits. It is not Hive 4.2's servlet.
    """
    settings = {
        "hive.metastore.warehouse.external.dir": (scratch / "external").as_uri(),
        "javax.jdo.option.ConnectionURL": "jdbc:derby:metastore;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.expression.proxy": f"{METASTORE}.DefaultPartitionExpressionProxy",
        "hive.metastore.task.threads.always": f"{METASTORE}.events.EventCleanerTask",
        "iceberg.engine.hive.lock-enabled": "false",
    }
    entries = "".join(
        f"<property><name>{name}</name><value>{escape(value)}</value></property>"
        for name, value in settings.items()
    )
    # Iceberg reads the first from the class path, and the metastore the second.
    for file in ("core-site.xml", "hive-site.xml"):
        (scratch / file).write_text(f"<configuration>{entries}</configuration>")
    port = free_port()
    command = servlet_command(
        f"{scratch}{os.pathsep}{installed('hive')}/*",
        port,
        {"type": "hive", "warehouse": (scratch / "managed").as_uri()},
        "--add-opens=java.base/java.net=ALL-UNNAMED",
        f"-Dderby.system.home={scratch}",
    )
    catalog = Catalog(f"http://127.0.0.1:{port}", store)
    with serving(command, f"{catalog.url}/v1/config", scratch / "hive.log"):
        yield catalog


@contextmanager
def start_nessie(scratch, store):
    """Nessie in memory, for tables on MinIO: it takes no `file:` paths."""
    port = free_port()
    s3 = "nessie.catalog.service.s3.default-options"
    settings = {
        "quarkus.http.host": "127.0.0.1",
        "quarkus.http.port": port,
        "quarkus.management.host": "127.0.0.1",
        "quarkus.management.port": 0,
        "quarkus.otel.sdk.disabled": "true",
        "nessie.catalog.default-warehouse": "warehouse",
        "nessie.catalog.warehouses.warehouse.location": store.uri(""),
        f"{s3}.endpoint": store.url,
        f"{s3}.region": REGION,
        f"{s3}.path-style-access": "true",
        f"{s3}.request-signing-enabled": "false",
        f"{s3}.access-key": "urn:nessie-secret:quarkus:minio",
        "minio.name": USER,
        "minio.secret": PASSWORD,
    }
    (jar,) = installed("nessie").glob("*.jar")
    command = [str(installed("java21")), *SMALL_JVM]
    command += [*(f"-D{key}={value}" for key, value in settings.items()), "-jar", str(jar)]
    env = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
    catalog = Catalog(f"http://127.0.0.1:{port}/iceberg", store)
    with serving(command, f"{catalog.url}/v1/config", scratch / "nessie.log", env):
        yield catalog


STARTERS = {"java-1.9.1": start_old_catalog, "hive": start_hive, "nessie": start_nessie}
