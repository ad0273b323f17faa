import com.linkedin.dataset.DatasetProperties;
import datahub.client.kafka.KafkaEmitter;
import datahub.client.kafka.KafkaEmitterConfig;
import datahub.event.MetadataChangeProposalWrapper;
import java.util.Map;

/** Describes a table with DataHub's Kafka emitter. Arguments: BROKERS REGISTRY TOKEN TABLE TEXT */
public class EmitToKafka {
    public static void main(String[] arguments) throws Exception {
        var login = Map.of("basic.auth.credentials.source", "USER_INFO", "basic.auth.user.info", "java:" + arguments[2]);
        var config = KafkaEmitterConfig.builder().bootstrap(arguments[0]).schemaRegistryUrl(arguments[1]);
        try (var emitter = new KafkaEmitter(config.schemaRegistryConfig(login).build())) {
            var aspect = new DatasetProperties().setDescription(arguments[4]);
            var proposal = MetadataChangeProposalWrapper.builder().entityType("dataset").entityUrn(arguments[3]);
            System.out.print(emitter.emit(proposal.upsert().aspect(aspect).build(), null).get().isSuccess());
        }
    }
}
