import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/**
 * A local Flink. It runs each line of its input as a statement, and answers with the line "done" or
 * "failed: CAUSE".
 */
public class Flink {
  public static void main(String[] args) throws Exception {
    var settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("table.local-time-zone", "UTC");
    settings.setString("rest.bind-address", "127.0.0.1");
    settings.setString("jobmanager.bind-host", "127.0.0.1");
    var flink =
        TableEnvironment.create(EnvironmentSettings.newInstance().withConfiguration(settings).build());
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (var line = input.readLine(); line != null; line = input.readLine()) {
      try {
        flink.executeSql(line).await();
        System.out.println("done");
      } catch (Throwable error) {
        while (error.getCause() != null) {
          error = error.getCause();
        }
        System.out.println("failed: " + error.toString().replace('\n', ' '));
      }
    }
    System.exit(0);
  }
}
