import java.net.InetSocketAddress;
import java.util.HashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Iceberg's REST servlet on 127.0.0.1. Iceberg's own launcher, RESTCatalogServer, runs the same
 * servlet but listens on every interface.
 *
 * <p>Arguments: PORT KEY=VALUE... Keys are catalog properties.
 */
public class RestCatalog {
  public static void main(String[] args) throws Exception {
    var properties = new HashMap<String, String>();
    for (int i = 1; i < args.length; i++) {
      var pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    var catalog = CatalogUtil.buildIcebergCatalog("rest", properties, new Configuration());
    // Creates the backing database, so that an open port means a ready server.
    ((SupportsNamespaces) catalog).listNamespaces();

    var context = new ServletContextHandler();
    var servlet = new RESTCatalogServlet(new RESTCatalogAdapter(catalog));
    context.addServlet(new ServletHolder(servlet), "/*");

    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    server.join();
  }
}
