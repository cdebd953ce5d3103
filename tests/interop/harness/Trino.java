import io.trino.plugin.iceberg.IcebergPlugin;
import io.trino.server.testing.TestingTrinoServer;
import java.util.Map;

/**
 * Trino in one process on 127.0.0.1, with a catalog named mirrors for Iceberg tables on local disk.
 *
 * <p>Arguments: PORT CATALOG_URL
 */
public class Trino {
  public static void main(String[] args) throws Exception {
    var server =
        TestingTrinoServer.builder()
            .addProperty("http-server.http.port", args[0])
            .build();
    server.installPlugin(new IcebergPlugin());
    server.createCatalog(
        "mirrors",
        "iceberg",
        Map.of(
            "iceberg.catalog.type", "rest",
            "iceberg.rest-catalog.uri", args[1],
            "fs.local.enabled", "true",
            "local.location", "/"));
    System.out.println("SERVER STARTED");
    Thread.currentThread().join();
  }
}
