from tests.support.openlineage import changed, event, source, table


def events(send, name):
    raw = table(f"{name}.raw", "id", "email", description="As it came")
    made = table(f"{name}.clean", "id", "email", derived={"email": [source(f"{name}.raw", "email")]})
    for minute, state in enumerate(("START", "COMPLETE")):
        send("POST", "/api/v1/lineage", event(minute, name, state, [raw], [made], f"{name}.load"))
    send.rewrite()
    send("POST", "/api/lineage", event(5, f"{name}-again", "COMPLETE", [raw], [made], f"{name}.load"))
    facets = {
        "symlinks": {"identifiers": [{"namespace": "hive://metastore", "name": f"d.{name}", "type": "TABLE"}]},
        "tags": {"tags": [{"key": "gold", "value": "true", "field": "id"}]},
        "ownership": {"owners": [{"name": "team:data", "type": "MAINTAINER"}]},
    }
    moved = table(name, "id", namespace="s3://lake", **facets, **changed("RENAME", f"{name}-old", "s3://lake"))
    send("POST", "/api/v1/lineage/batch", [event(6, f"{name}-last", "COMPLETE", [made], [moved], f"{name}.load")])


STORIES = [events]
