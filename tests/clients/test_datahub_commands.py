"""The commands of the `datahub` CLI that the other files do not run."""

import json

import pytest
from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
from datahub.utilities.urn_aliases.resolver import UrnAliasResolver, dataset_aliases_backfilled

from tests.support.api import ok, proposal
from tests.support.build import column, dataset, described, job, removed, schema, tags, upstreams

pytestmark = pytest.mark.heavy

RAW, CLEAN, MOVED = dataset("shop.raw"), dataset("shop.clean"), dataset("old", "mysql")
FOLDER, PRODUCT, SALES = "urn:li:container:shop", "urn:li:dataProduct:orders", "urn:li:domain:sales"
TIER, ANA = "urn:li:structuredProperty:tier", "urn:li:corpuser:ana"
FILES = {
    "user": [{"id": "ana", "display_name": "Ana"}],
    "group": {"id": "finance", "members": ["ana"]},
    "properties": [{"id": "tier", "type": "string", "cardinality": "SINGLE", "entity_types": ["dataset"]}],
    "product": {"id": "orders", "domain": SALES, "display_name": "Orders", "assets": [RAW]},
    "dataset": {
        "id": "shop.new",
        "platform": "hive",
        "description": "fresh",
        "structured_properties": {"tier": "gold"},
    },
    "contract": {"version": 1, "entity": RAW, "freshness": {"type": "cron", "cron": "0 8 * * *"}},
    "assertions": {
        "version": 1,
        "assertions": [
            {
                "entity": RAW,
                "type": "volume",
                "metric": "row_count",
                "condition": {"type": "equal_to", "value": 1},
                "schedule": {"type": "on_table_change"},
            }
        ],
    },
    "recipe": {
        "pipeline_name": "nightly",
        "source": {"type": "file", "config": {"path": "records.json", "stateful_ingestion": {"enabled": True}}},
    },
    "forms": [{"id": "review", "name": "Review", "type": "COMPLETION"}],
    "api": {"id": "rates", "name": "Rates"},
    "mapping": {dataset("one", "oracle"): dataset("two", "oracle")},
    "records": [proposal(*described(dataset("loaded"), "from a file"))],
    "pack": [proposal(*described(dataset("packed")))],
}
# Each with words of its output.
COMMANDS = {
    "version --include-server": "1.7.0",
    "init --host URL --token none --force": "",
    "check server-config": "noCode",
    f"check restore-indices --urn '{RAW}'": "",
    "check sql-lineage --sql 'select * from shop.raw' --platform hive --online": "'id'",
    f"exists --urn '{RAW}'": "true",
    "graphql --query '{ me { corpUser { urn } } }'": "urn:li:corpuser",
    "graphql --list-queries": "getTimeline",
    f"lineage --urn '{CLEAN}' --column id --format json": f'"{RAW}"',
    f"lineage path --from '{RAW}' --to '{CLEAN}'": "shop.clean",
    "put platform --name lake --display_name Lake --logo logo.png": "Success",
    f"timeline --urn '{CLEAN}' -c documentation --include-version-set": "the first",
    "user upsert -f user.yml": "succeeded",
    "group upsert -f group.yml": "succeeded",
    "properties upsert -f properties.yml": "",
    f"properties get --urn {TIER}": "tier",
    "properties list": "tier",
    "dataset upsert -f dataset.yml": "",
    f"dataset get --urn '{dataset('shop.new')}'": "gold",
    "dataset sync -f dataset.yml --from-datahub": "",
    f"dataset add-sibling --urn '{dataset('shop.new')}' --sibling-urns '{dataset('loaded')}'": "",
    "dataproduct upsert -f product.yml": "succeeded",
    "dataproduct update -f product.yml": "succeeded",
    f"dataproduct add_asset --urn {PRODUCT} --asset '{CLEAN}'": "",
    f"dataproduct remove_asset --urn {PRODUCT} --asset '{RAW}'": "",
    f"dataproduct add_owner --urn {PRODUCT} --owner ana": "",
    f"dataproduct remove_owner --urn {PRODUCT} {ANA}": "",
    f"dataproduct set_description --urn {PRODUCT} --description sold": "",
    f"dataproduct get --urn {PRODUCT}": "sold",
    "dataproduct diff -f product.yml": "shop.clean",
    f"dataproduct delete --urn {PRODUCT}": "",
    "datacontract upsert -f contract.yml": "succeeded",
    "datacontract delete -f contract.yml": "",
    "assertions upsert -f assertions.yml": "succeeded",
    f"container tag --container-urn {FOLDER} --tag-urn urn:li:tag:bulk": "",
    f"container term --container-urn {FOLDER} --term-urn urn:li:glossaryTerm:sale": "",
    f"container owner --container-urn {FOLDER} --owner-urn {ANA}": "",
    f"container domain --container-urn {FOLDER} --domain-urn {SALES}": "",
    "forms upsert -f forms.yml": "",
    "forms get --urn urn:li:form:review": "Review",
    "api upsert -f api.yml": "rates",
    "agent-skill upsert -f api.yml": "rates",
    "agent upsert -f api.yml": "rates",
    "api register --id prices --name Prices": "prices",
    "agent-skill register --id sums --name Sums": "sums",
    "agent register --id helper --name Helper": "helper",
    "ingest mcps records.json": "",
    "ingest -c recipe.yml --no-progress": "finished successfully",
    "state inspect --pipeline-name nightly --platform default": "loaded",
    "datapack load own --url file://FOLDER/pack.json --trust-custom": "",
    "datapack unload own --hard": "",
    "ingest list-source-runs": "SUCCESS",
    "migrate dataplatform2instance --platform mysql --instance east -F": "",
    "migrate instance2instance --platform mysql --old-instance east --new-instance west -F": "",
    "migrate urns-mapping --mapping-file mapping.yml -F": "",
    "migrate schema-field-case --platform hive -F": "",
    "migrate snowflake-semantic-views --direction dataset-to-sm -F": "",
    "delete references --urn urn:li:tag:gone -f": "",
    "delete by-registry --registry-id none:1 --hard -n": "",
    f"delete undo-by-filter --urn '{MOVED}' -f": "",
}


def test_each_command_does_its_work(server):
    for name, value in FILES.items():
        (server.folder / f"{name}.{'json' if name in ('records', 'pack') else 'yml'}").write_text(json.dumps(value))
    versions = enumerate((RAW, CLEAN))
    server.write(
        *((urn, "schemaMetadata", schema("id")) for urn in (RAW, CLEAN)),
        *(
            (urn, "versionProperties", {"versionSet": "urn:li:versionSet:(s,dataset)", "version": {}, "sortId": str(n)})
            for n, urn in versions
        ),
        (CLEAN, "upstreamLineage", upstreams(RAW, columns=[(column(RAW, "id"), column(CLEAN, "id"))])),
        (FOLDER, "containerProperties", {"name": "shop"}),
        (SALES, "domainProperties", {"name": "Sales"}),
        (RAW, "container", {"container": FOLDER}),
        (RAW, "globalTags", tags("gone")),
        described(RAW, "the first"),
        described(MOVED, "moved"),
        described(dataset("one", "oracle"), "mapped"),
    )
    commands = [command.replace("FOLDER", str(server.folder)).replace("URL", server.url) for command in COMMANDS]
    results = zip(COMMANDS.items(), server.datahub_commands(*commands), strict=True)
    assert [(command, text[-900:]) for (command, words), (code, text) in results if code or words not in text] == []
    raw = server.entity(RAW)["aspects"]
    assert [entry["tag"] for entry in raw["globalTags"]["tags"]] == ["urn:li:tag:bulk"]
    assert (raw["domains"]["domains"], raw["ownership"]["owners"][0]["owner"]) == ([SALES], ANA)
    assert raw["glossaryTerms"]["terms"][0]["urn"] == "urn:li:glossaryTerm:sale"
    written = (dataset("west.old", "mysql"), dataset("two", "oracle"), dataset("loaded"))
    assert [server.aspect(urn, "datasetProperties")["description"] for urn in written] == [
        "moved",
        "mapped",
        "from a file",
    ]
    assert [server.entity(urn)["removed"] for urn in (PRODUCT, MOVED)] == [True, False]
    assert dataset("packed") in {change["urn"] for change in server.changes()} and not server.exists(dataset("packed"))


def test_ingestion_can_mend_the_case_of_a_urn(server):
    server.write(described(mixed := dataset("Shop.Raw")))
    with DataHubGraph(DatahubClientConfig(server=server.url)) as graph:
        assert dataset_aliases_backfilled(graph)
        assert UrnAliasResolver(graph).find_match(dataset("SHOP.RAW")) == [mixed]


def test_the_gc_source_clears_away_what_is_old(server):
    request = {"task": "RUN_INGEST", "args": {}, "executorId": "default", "source": {"type": "CLI"}}
    requests = [f"urn:li:dataHubExecutionRequest:r{n}" for n in range(3)]
    run, created = "urn:li:dataProcessInstance:old", {"time": 1, "actor": ANA}
    server.write(
        *(
            (urn, "dataHubExecutionRequestInput", {**request, "requestedAt": n * 10**10})
            for n, urn in enumerate(requests)
        ),
        *((urn, "dataHubExecutionRequestResult", {"status": "SUCCESS"}) for urn in requests),
        (job("load"), "dataJobInfo", {"name": "load", "type": {"string": "COMMAND"}}),
        (run, "dataProcessInstanceProperties", {"name": "old", "created": created}),
        (run, "dataProcessInstanceRelationships", {"parentTemplate": job("load"), "upstreamInstances": []}),
        (RAW, "datasetUsageStatistics", {"timestampMillis": 1}),
        removed(CLEAN),
    )
    config = {
        "execution_request_cleanup": {"keep_history_min_count": 1, "batch_read_size": 2},
        "soft_deleted_entities_cleanup": {"retention_days": 0},
        "dataprocess_cleanup": {"hard_delete_entities": True, "keep_last_n": 0},
    }
    (server.folder / "gc.yml").write_text(json.dumps({"source": {"type": "datahub-gc", "config": config}}))
    server.datahub("ingest", "-c", "gc.yml", "--no-progress", "--strict-warnings")
    assert [urn for urn in (*requests, run, CLEAN) if server.exists(urn)] == requests[-1:]
    assert ok(server.get("/openapi/v2/timeseries/dataset/datasetUsageStatistics")) == {"results": []}
