import com.linkedin.common.GlobalTags;
import com.linkedin.common.OwnershipType;
import com.linkedin.common.TagAssociation;
import com.linkedin.common.TagAssociationArray;
import com.linkedin.common.urn.DatasetUrn;
import com.linkedin.common.urn.TagUrn;
import com.linkedin.common.urn.Urn;
import com.linkedin.data.template.RecordTemplate;
import com.linkedin.dataset.DatasetLineageType;
import com.linkedin.dataset.DatasetProperties;
import datahub.client.MetadataWriteResponse;
import datahub.client.patch.PatchOperationType;
import datahub.client.patch.common.OwnershipPatchBuilder;
import datahub.client.patch.dataset.UpstreamLineagePatchBuilder;
import datahub.client.rest.RestEmitter;
import datahub.event.MetadataChangeProposalWrapper;
import datahub.event.UpsertAspectRequest;
import java.util.List;
import java.util.concurrent.Future;

/** Writes with DataHub's REST emitter, and prints how each write went. Arguments: URL TOKEN TABLE UPSTREAM */
public class Emit {
    public static void main(String[] arguments) throws Exception {
        String url = arguments[0], token = arguments[1], table = arguments[2], upstream = arguments[3];
        Urn urn = Urn.createFromString(table);
        var add = PatchOperationType.ADD;
        try (var emitter = RestEmitter.create(b -> b.server(url).token(token).timeoutSec(60));
                var stranger = RestEmitter.create(b -> b.server(url).timeoutSec(60))) {
            System.out.println("connection\t" + emitter.testConnection() + "\t");
            report("upsert", emitter.emit(described(table, "Zo\u00eb's \"orders\" \u2603 \ud83d\ude00"), null));
            var tags = new TagAssociationArray(new TagAssociation().setTag(new TagUrn("pii")));
            report("tags", emitter.emit(upsert(table, new GlobalTags().setTags(tags)), null));
            for (String name : List.of("ana", "bob")) {
                report("add " + name, emitter.emit(owned(urn, name).op(add).build(), null));
            }
            report("remove", emitter.emit(owned(urn, "bob").op(PatchOperationType.REMOVE).build(), null));
            var edge = new UpstreamLineagePatchBuilder().urn(urn).op(add).dataset(DatasetUrn.createFromString(upstream));
            report("lineage", emitter.emit(edge.lineageType(DatasetLineageType.TRANSFORMED).build(), null));
            var aspect = new io.datahubproject.openapi.generated.DatasetProperties().description("Raw");
            var request = UpsertAspectRequest.builder().entityType("dataset").entityUrn(upstream).aspect(aspect);
            report("openapi", emitter.emit(List.of(request.build()), null));
            report("bad urn", emitter.emit(described("urn:li:dataset:orders", "Refused"), null));
            report("no token", stranger.emit(described(table, "Refused"), null));
        }
    }

    static MetadataChangeProposalWrapper<?> described(String urn, String text) {
        return upsert(urn, new DatasetProperties().setDescription(text));
    }

    static MetadataChangeProposalWrapper<?> upsert(String urn, RecordTemplate aspect) {
        return MetadataChangeProposalWrapper.builder().entityType("dataset").entityUrn(urn).upsert().aspect(aspect).build();
    }

    static OwnershipPatchBuilder owned(Urn urn, String name) throws Exception {
        var owner = Urn.createFromString("urn:li:corpuser:" + name);
        return new OwnershipPatchBuilder().urn(urn).owner(owner).ownershipType(OwnershipType.TECHNICAL_OWNER);
    }

    static void report(String step, Future<MetadataWriteResponse> pending) throws Exception {
        var response = pending.get();
        System.out.println(step + "\t" + response.isSuccess() + "\t" + response.getResponseContent());
    }
}
