import pytest

from tests.support import openlineage
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, schema, tags, upstreams
from tests.support.databases import SHOP, crawl, register, sqlite_file
from tests.support.in_process import open_site
from tests.support.secured import secured_site
from tests.support.statements import say

PLATFORM = "urn:li:dataPlatform:postgres"


def system_urn(instance):
    return f"urn:li:dataPlatformInstance:({PLATFORM},{instance})"


def ingest(site, instance, *names, columns=("id", "email")):
    """As a connector with that platform instance would. Gives the URNs of the schema and the tables."""
    folder, home = f"urn:li:container:{instance or 'plain'}", {"platform": PLATFORM}
    home |= {"instance": system_urn(instance)} if instance else {}
    tables = [dataset(f"{instance}.shop.public.{name}".lstrip("."), "postgres") for name in names]
    writes = [(folder, "containerProperties", {"name": "public"}), (folder, "dataPlatformInstance", home)]
    for table, name in zip(tables, names, strict=True):
        writes += [(table, "container", {"container": folder}), (table, "dataPlatformInstance", home)]
        writes += [described(table, name=name), (table, "schemaMetadata", schema(*columns))]
    say(site, instance or "plain", *writes)
    return folder, *tables


def pairs(site, **params):
    return [(one["keep"]["urn"], one["other"]["urn"]) for one in ok(site.get("/v1/duplicates", **params))["duplicates"]]


def merge(site, keep, other, **more):
    return site.post("/v1/merge", {"keep": keep, "other": other, **more})


def test_names_that_agree_without_the_instance_or_server_are_listed_after_their_schemas(site):
    for server in ("a", "b"):
        table = openlineage.table("shop.public.orders", "id", namespace=f"postgres://{server}:5432")
        openlineage.send(site, openlineage.event(1, server, outputs=[table], job=server))
    eu, eu_orders, _ = ingest(site, "eu", "orders", "only_here")
    us, us_orders, gone = ingest(site, "us", "orders", "only_here")
    site.write((gone, "status", {"removed": True}), described(dataset("shop.public.orders", "hive")))

    by_events = [dataset(f"{server}:5432.shop.public.orders", "postgres") for server in "ab"]
    assert pairs(site) == [(eu, us), *((eu_orders, other) for other in (*by_events, us_orders))]


def test_a_merge_does_not_disturb_the_cursor(site):
    ours, theirs = ingest(site, "eu", "a", "b", "c"), ingest(site, "", "a", "b", "c")
    first = ok(site.get("/v1/duplicates", limit=2))
    assert (first["total"], [one["tables"] for one in first["duplicates"]]) == (4, [3, None])
    ok(merge(site, ours[1], theirs[1]))
    assert pairs(site, cursor=first["cursor"]) == list(zip(ours[2:], theirs[2:], strict=True))
    assert site.get("/v1/duplicates", cursor="x").status_code == 400


def test_tables_of_different_sqlite_files_are_no_duplicates(tmp_path):
    with open_site(tmp_path / "data", crawl_folders=(tmp_path,)) as site:
        for name in ("shop", "crm"):
            crawl(site, register(site, sqlite_file(tmp_path / f"{name}.db", SHOP)))
        assert pairs(site) == []
        crawl(site, register(site, f"sqlite:///{tmp_path}/shop.db", name="again"))
        keep, other = pairs(site)[0]
        assert '"again" is still a source' in ok(merge(site, keep, other))["warnings"][0]


def test_a_merge_keeps_what_was_said_and_names_what_it_overruled(site):
    folder, keep = ingest(site, "eu", "orders", columns=("id", field("email", description="Where to write")))
    typed = field("id", nativeDataType="bigint")
    twin, other = ingest(site, "", "orders", columns=(typed, field("email", description="An address"), "fax"))
    site.write(
        (keep, "editableDatasetProperties", {"description": "Ours"}),
        (other, "editableDatasetProperties", {"description": "Theirs"}),
        (other, "globalTags", tags("gold")),
        (other, "ownership", owners("ana")),
        (dataset("mart"), "upstreamLineage", upstreams(other)),
    )
    head = site.head()
    tried = ok(merge(site, folder, twin, dry_run=True))
    assert site.head() == head
    assert tried == (merged := ok(merge(site, folder, twin)))
    assert {(one["of"], one["subject"], one["lost"], one["kept"]) for one in merged["overruled"]} == {
        ("public.orders", "description", "Theirs", "Ours"),
        ("public.orders.id", "type", "bigint", "text"),
        ("public.orders.email", "description", "An address", "Where to write"),
        ("public.orders.fax", "column", None, None),
    }
    assert (merged["tables"], pairs(site), site.entity(other)["urn"]) == (1, [], keep)
    assert (site.aspect(keep, "globalTags"), site.aspect(keep, "ownership")) == (tags("gold"), owners("ana"))
    assert site.depths(dataset("mart")) == {keep: 1}


@pytest.mark.parametrize(("other", "status"), [(1, 409), (0, 400), (2, 409), (3, 404), (4, 400)])
def test_what_cannot_be_merged_is_refused(lite, other, status):
    named = [*ingest(lite, "eu", "orders", "gone"), dataset("absent"), "no urn"]
    head = lite.write((named[2], "status", {"removed": True}))["revision"]
    assert (merge(lite, named[1], named[other]).status_code, lite.head()) == (status, head)


def test_a_limited_user_sees_only_open_pairs_and_merges_only_what_it_manages(tmp_path, database):
    with secured_site(tmp_path / "data", database=database) as admin:
        ours, theirs = ingest(admin, "eu", "orders", "salaries"), ingest(admin, "us", "orders", "salaries")
        ok(admin.post("/v1/tags", {"urn": column(theirs[2], "email"), "add": ["pii"]}))
        both = [system_urn("eu"), system_urn("us")]
        reader = admin.user("rita", *(("write", urn) for urn in both), ("read", theirs[2], "deny"))
        assert pairs(reader) == list(zip(ours[:2], theirs[:2], strict=True))
        assert pairs(admin.user("eve", ("manage", both[0]))) == []
        assert [merge(reader, ours[n], theirs[n]).status_code for n in range(3)] == [403, 403, 404]

        manager = admin.user("max", *(("manage", urn) for urn in both), ("read", "pii", "deny"))
        assert [merge(manager, ours[n], theirs[n]).status_code for n in range(3)] == [403, 200, 403]
