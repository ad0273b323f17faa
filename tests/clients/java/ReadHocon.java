import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigRenderOptions;
import java.io.File;

/** Prints what each file means, as one line of JSON. */
public class ReadHocon {
    public static void main(String[] paths) {
        for (String path : paths) {
            var config = ConfigFactory.parseFile(new File(path)).resolve();
            System.out.println(config.root().render(ConfigRenderOptions.concise()));
        }
    }
}
