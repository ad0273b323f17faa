from tests.fuzz.stories.native import writes
from tests.support.build import column, dataset


def pages(send, name):
    table, start = dataset(name), send.seen
    send("POST", "/v1/write", {"writes": writes(name)})
    send("POST", "/v1/tags", {"urn": table, "add": [f"{name}-tag"], "propagate": True})
    for view in ("entity", "history", "browse", "impact", "lineage", "lineage/columns"):
        send("GET", f"/ui/{view}", urn=table)
    for form in ("incident", "expect", "deprecate"):
        send("GET", f"/ui/quality/{form}", urn=table)
    send("GET", "/ui/lineage/path", urn=column(table, "id"))
    send("GET", "/ui/lineage/path", urn=column(table, "id"), side="downstream", start=1, count=5)
    send("GET", "/ui/lineage/columns", urn=table, find="i", start=0, count=5)
    send("GET", "/ui/diff", **{"from": start})
    send("GET", "/ui/search", q=name, tag=f"{name}-tag")
    for path in ("/ui/tags", "/ui/glossary", "/ui/domains", "/ui/sources", "/ui/review", "/ui/edits"):
        send("GET", path)
    send.rewrite()


STORIES = [pages]
