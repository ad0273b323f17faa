import pytest

from tests.support.api import ok
from tests.support.build import column, dataset, described, schema
from tests.support.gravitino import Lake, names
from tests.support.server import Server, wait_until
from tests.support.truedat import FIELDS, RELATIONS, STRUCTURES, System

ORDERS = "db/sales/orders"


@pytest.fixture
def system(site):
    return System(site)


def children(version):
    return [child["name"] for child in version["children"]]


def test_the_power_bi_sample(site, public_data):
    system, folder = System(site, "Power BI"), public_data / "truedat" / "metadata"
    assert system.load_folder(folder) == {"added": 73}
    rows, head = system.search(), site.head()
    assert (len(rows), sum(bool(row["path"]) for row in rows), system.versions()) == (73, 72, {})
    tables = {
        row["name"]: len(system.version(row["external_id"])["data_fields"]) for row in rows if row["type"] == "Table"
    }
    assert tables == {"Calidad": 16, "Métricas": 42, "Responsables": 9, "LastRefresh": 1}
    assert (system.load_folder(folder), site.head()) == ({"unchanged": 73}, head)
    lake, report = Lake(site, stocked=False), "Dashboard Gobierno y Calidad v1"
    assert names(lake.get("catalogs/Power BI/schemas")) == ["default", report]
    assert len(lake.get(f"catalogs/Power BI/schemas/{report}/tables/Métricas")["table"]["columns"]) == 42
    system.load_folder(folder / "relation_type")
    root = system.version(next(row["external_id"] for row in rows if row["type"] == "Report"))
    assert (len(root["children"]), [one["relation_type"]["name"] for one in root["relations"]["children"]]) == (
        3,
        ["relation_type_1"],
    )


def test_the_samples_of_field_ids(system, public_data):
    folder = public_data / "truedat" / "metadata"
    system.load_folder(folder / "field_external_id")
    assert set(system.rows()) == {"parent_external_id", "parent_external_id/Field1", "field_with_external_id"}
    assert system.load_folder(folder / "field_external_id_deleted") == {"added": 3, "deleted": 3}
    assert set(system.rows()) == {"parent_external_id_1", "parent_external_id_1/Field3", "field_with_external_id_1"}


@pytest.mark.parametrize("path", [None, "/api/data_structures/metadata"])
def test_the_samples_of_grafts(site, public_data, path):
    system, folder = System(site, "test1"), public_data / "truedat" / "td2520"
    system.load((folder / "structures1.csv").read_bytes(), None, None)
    for number, child in ((2, "td-2520.child1"), (3, "td-2520.child2")):
        files = {part: (folder / f"{part}{number}.csv").read_bytes() for part in ("structures", "relations")}
        response = system.upload(path, **files, external_id=child, parent_external_id="td-2520.root")
        assert response.status_code == (200 if path else 202)
    root = system.version("td-2520.root")
    assert (children(root), root["version"]) == (["Child1", "Child2"], 2)
    for parent, status in (("absent", 404), ("td-2520.fieldchild2", 422)):
        assert (
            system.upload(
                "/api/data_structures/metadata", **files, external_id=child, parent_external_id=parent
            ).status_code
            == status
        )


def test_versions_follow_truedat_s_rules(system):
    system.load()
    touched = system.rows()["db"]["updated_at"]
    system.load(fields=FIELDS.replace("email;text", "email;varchar"))
    assert system.versions() == {ORDERS: 1, f"{ORDERS}/email": 1}
    assert system.rows()["db"]["updated_at"] > touched
    assert system.load(fields=FIELDS.replace("email;text", "phone;text")) == {
        "added": 1,
        "changed": 1,
        "unchanged": 5,
        "deleted": 1,
    }
    assert [children(system.version(ORDERS, n)) for n in (0, 2)] == [["id", "email"], ["id", "phone"]]
    assert system.version(ORDERS, 1)["data_fields"][1]["metadata"]["type"] == "varchar"
    system.load(STRUCTURES.replace(";orders;", ";purchases;"))
    assert system.versions() == {ORDERS: 3, f"{ORDERS}/email": 2, "db/sales": 1}
    assert [one["deleted_at"] is None for one in system.version(ORDERS)["versions"]] == [False, False, False, True]
    head = system.site.head()
    header, *lines = STRUCTURES.replace(";orders;", ";purchases;").splitlines()
    system.load("\n".join([header, *reversed(lines)]), relations=RELATIONS + "db;db/sales\n")
    assert system.site.head() == head


def test_what_a_group_loses_is_soft_deleted_and_comes_back_as_itself(system):
    system.load(STRUCTURES + "other;other;Table;h;\n")
    before = system.rows()
    assert system.load("external_id;name;type;group\ndb;shop;Database;g\n", None, None) == {"changed": 1, "deleted": 6}
    assert (set(system.rows()), system.version(f"{ORDERS}/id")["deleted_at"] is not None) == ({"db", "other"}, True)
    assert system.load("external_id;name;type;group\n", None, None) == {}
    system.load()
    assert {id_: row["id"] for id_, row in system.rows().items()} == {id_: row["id"] for id_, row in before.items()}
    assert system.versions() == {"db": 2}
    assert ok(system.site.get("/api/systems/crm/groups"))["data"] == ["g", "h"]
    ok(system.site.request("DELETE", "/api/systems/crm/groups/g"))
    assert set(system.rows()) == {"other"}


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"structures": STRUCTURES + "x;x;;g;\n"}, ("structures.csv", 6, '"type" is empty')),
        ({"structures": STRUCTURES + "db;again;Table;g;\n"}, ("structures.csv", 6, "duplicate db")),
        ({"fields": FIELDS + "db/sales/people;id;text;\n"}, ("fields.csv", 5, "duplicate db/sales/people/id")),
        ({"fields": FIELDS + "absent;id;text;\n"}, ("fields.csv", 5, '"absent" is not in')),
        ({"relations": RELATIONS + "db;db\n"}, ("relations.csv", 5, "reflexive")),
        ({"relations": RELATIONS + "db;absent\n"}, ("relations.csv", 5, '"absent" is not in')),
        ({"relations": RELATIONS + f"{ORDERS};db\n"}, ("structures.csv", 2, "cycle")),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_loaded(lite, files, fault):
    system = System(lite)
    head = lite.head()
    job = system.ended(system.upload(**{"structures": STRUCTURES, "fields": FIELDS, "relations": RELATIONS, **files}))
    first = job["errors"][0]
    assert (job["status"], first["file"], first["line"], lite.head()) == ("failed", *fault[:2], head)
    assert fault[2] in first["message"]


def test_a_missing_file_column_or_system_is_refused_at_once(lite):
    system = System(lite)
    assert system.upload(fields=FIELDS).json() == {"errors": {"data_structures": ["can't be blank"]}}
    response = system.upload(structures="external_id;name;type\na;a;Table\n")
    assert (response.status_code, "group" in response.text) == (422, True)
    assert system.upload("/api/systems/absent/metadata", structures=STRUCTURES).status_code == 404
    assert list((lite.settings.data / "uploads").iterdir()) == []


def test_mutable_metadata_is_replaced_merged_and_left_alone(system):
    def patch(op, values, id_=ORDERS):
        body = {
            "op": op,
            "values": [
                {"external_id": ORDERS, "mutable_metadata": values},
                {"external_id": id_, "mutable_metadata": values},
            ],
        }
        return system.ended(system.site.request("PATCH", system.path, json=body))

    def mutable():
        return system.rows()[ORDERS]["mutable_metadata"]

    system.load()
    patch("replace", {"a": {"x": 1}, "b": 1})
    patch("merge", {"a": {"y": 2}, "c": None})
    assert mutable() == {"a": {"y": 2}, "b": 1, "c": None}
    (error,) = patch("replace", {}, "ns://absent")["errors"]
    system.load()
    assert ("ns://absent" in error["message"], mutable()["b"], system.versions()) == (True, 1, {})
    with_column = STRUCTURES.replace("description", "description;mm:rows").replace("order\n", "order;5\n")
    system.load(with_column, op="merge")
    assert set(mutable()) == {"a", "b", "c", "rows"}
    system.load(with_column)
    assert mutable() == {"rows": "5"}
    patch("replace", {})
    assert mutable() is None


def test_the_json_variant_keeps_types_and_odd_shapes(system):
    def row(id_, type_, name=None, **more):
        return {"external_id": id_, "name": name or id_, "group": "g", "type": type_, **more}

    field = {"class": "field"}
    rows = [row("f", "Folder"), row("g", "Folder"), row("t", "File", metadata={"size": 5}), row("t2", "File", "t")]
    rows += [
        row("a", "Field", **field),
        row("a2", "Field", "a", **field),
        row("b", "Field", **field),
        row("lone", "Field", **field),
    ]
    pairs = [("f", "t"), ("g", "t"), ("f", "t2"), ("t", "a"), ("t", "a2"), ("a", "b")]
    body = {
        "data_structures": rows,
        "data_structure_relations": [{"parent_external_id": p, "child_external_id": c} for p, c in pairs],
    }
    assert system.ended(system.site.post(system.path, body))["counts"]["added"] == 8
    head, found = system.site.head(), system.rows()
    assert ([found[id_]["name"] for id_ in ("t", "t2", "a", "a2", "b")], found["t"]["metadata"]) == (
        list("ttaab"),
        {"size": 5},
    )
    assert [parent["name"] for parent in system.version("t")["parents"]] == ["f", "g"]
    assert [children(system.version(id_)) for id_ in ("g", "t", "a")] == [["t"], ["a", "a"], ["b"]]
    assert (system.ended(system.site.post(system.path, body))["counts"]["unchanged"], system.site.head()) == (8, head)
    for bad in ({**body, "domain": "absent"}, {"data_structures": [row("x", " ")]}, {}):
        assert system.site.post(system.path, bad).status_code == 422


def test_a_field_that_keeps_its_id_keeps_its_tag_through_a_rename(system):
    fields = f"external_id;field_name;type;field_external_id\n{ORDERS};email;text;c1\n"
    system.load(fields=fields)
    ok(system.site.post("/v1/tags", {"urn": system.site.found("email", kind="schemaField")[0], "add": ["pii"]}))
    id_ = system.id_of("c1")
    system.load(fields=fields.replace("email", "mail"))
    row = system.rows()["c1"]
    assert (row["id"], row["name"], row["tags"], row["version"]) == (id_, "mail", ["pii"], 1)


def exported(system):
    """The parents of each structure, by external id."""
    rows = ok(system.site.get("/v1/structures", system=system.name))["structures"]
    return {row["external_id"]: [parent["external_id"] for parent in row["parents"]] for row in rows}


@pytest.mark.parametrize("parents", [["a", "b"], ["b", "a"]])
def test_the_first_default_relation_gives_the_parent_in_the_tree(lite, parents):
    system = System(lite)
    structures = "external_id;name;type;group\n" + "".join(f"{id_};{id_};Folder;g\n" for id_ in "abct")
    relations = "parent_external_id;child_external_id;relation_type_name\nc;t;copy\n"
    relations += "".join(f"{parent};t;\n" for parent in parents * 2)
    system.load(structures, None, relations)
    assert (system.rows()["t"]["path"], exported(system)["t"]) == (parents[:1], [*parents, "c"])
    assert [parent["name"] for parent in system.version("t")["parents"]] == parents
    head = lite.head()
    assert (system.load(structures, None, relations), lite.head()) == ({"unchanged": 4}, head)


@pytest.mark.parametrize(
    ("old", "new", "listed"), [("a", "b", "ab"), ("b", "a", "ab"), ("a", "b", "b")], ids=["down", "up", "unlisted"]
)
def test_a_field_that_moves_leaves_its_old_table(system, old, new, listed):
    def load(tables, holder):
        structures = "external_id;name;type;group\n" + "".join(f"{id_};{id_};Table;{id_}\n" for id_ in tables)
        fields = "external_id;field_name;type;field_external_id\n" + "".join(f"{id_};id;int;\n" for id_ in tables)
        return system.load(structures, f"{fields}{holder};email;text;c1\n", None)

    load("ab", old)
    load(listed, new)
    expected = {"a": [], "b": [], "a/id": ["a"], "b/id": ["b"], "c1": [new]}
    assert (exported(system), set(system.rows()), children(system.version(old))) == (expected, set(expected), ["id"])
    head = system.site.head()
    assert (set(load(listed, new)), system.site.head()) == ({"unchanged"}, head)


def test_fields_of_one_name_can_change_places(system):
    def load(first, second):
        header = "external_id;field_name;type;field_external_id\n"
        system.load(fields=f"{header}{ORDERS};x;int;{first}\ndb/sales/people;x;int;{second}\n")

    load("c1", "c2")
    load("c2", "c1")
    found = exported(system)
    assert (len(found), found["c1"], found["c2"]) == (6, ["db/sales/people"], [ORDERS])


def test_a_field_that_becomes_a_table_is_no_longer_a_column(system):
    system.load()
    system.load(f"external_id;name;type;group\n{ORDERS}/email;email;Table;h\n", None, None)
    assert (len(exported(system)), children(system.version(ORDERS))) == (7, ["id"])


def test_a_load_meets_what_a_connector_has_ingested(site):
    table = dataset("shop.sales.orders", "postgres")
    site.write(described(table, "Ingested"), (table, "schemaMetadata", schema("id", "extra")))
    system = System(site, platform="postgres", platform_instance="")
    assert system.rows()[column(table, "extra")]["class"] == "field"
    system.load()
    assert (len(site.found(kind="dataset")), site.entity(table)["path"]) == (
        2,
        ["default", "crm", "shop", "sales", "orders"],
    )
    assert children(system.version(ORDERS)) == ["id", "email", "extra"]


def test_domains_fill_only_what_has_none(system):
    ids = [
        ok(system.site.post("/api/domains", {"domain": {"name": name}}))["data"]["id"] for name in ("Risks", "Sales")
    ]
    system.load(domain="Risks")
    ok(
        system.site.request(
            "PATCH",
            f"/api/data_structures/{system.id_of('db/sales')}",
            json={"data_structure": {"domain_ids": ids[1:]}},
        )
    )
    system.load(
        STRUCTURES + "new;new;Table;g;\n",
        relations=RELATIONS + "db/sales;new\n",
        domain="Risks",
        inherit_domains="true",
    )
    assert system.matching({"domain_ids": ids[1]}) == ["db/sales", "new"]
    assert system.rows()[f"{ORDERS}/id"]["domain"] == {"id": ids[0], "external_id": "Risks", "name": "Risks"}


def test_a_connector_s_job_is_told_how_its_loads_ended(system):
    site = system.site
    config = {"db": {"user": "etl", "password": "hunter2"}}
    source = ok(site.post("/api/sources", {"source": {"external_id": "pg", "type": "postgres", "config": config}}))[
        "data"
    ]
    assert (source["config"]["db"]["password"], "hunter2" in str(site.changes())) == ("******", False)
    job = ok(site.post("/api/sources/pg/jobs", {"job": {"type": "catalog"}}))["data"]
    ok(site.post(f"/api/jobs/{job['external_id']}/events", {"event": {"type": "STARTED", "message": "m"}}))
    system.load(job_id=str(job["id"]), source="pg")
    system.ended(system.upload(structures=STRUCTURES + "x;;;;\n", job_id=str(job["id"])))
    events = ok(site.get(f"/api/jobs/{job['external_id']}"))["data"]["_embedded"]["events"]
    assert [event["type"] for event in events] == ["STARTED", "SUCCEEDED", "FAILED"]
    assert ("(7 structures upserted)" in events[1]["message"], system.rows()["db"]["source_id"]) == (True, source["id"])


@pytest.mark.slow
def test_a_killed_server_resumes_its_jobs_in_order(tmp_path, database):
    tables = 400
    structures = "external_id;name;type;group\n" + "".join(f"t{n};t{n};Table;g\n" for n in range(tables))
    fields = "external_id;field_name;type\n" + "".join(f"t{n};c{c};text\n" for n in range(tables) for c in range(19))
    with Server(tmp_path, database=database) as server:
        system = System(server)
        first = system.upload(structures=structures, fields=fields)
        second = system.upload(structures=structures.replace("t0;t0", "t0;zero"), fields=fields)
        wait_until(lambda: ok(server.get(first.headers["location"]))["progress"])
        server.kill()
        server.start()
        counts = [system.ended(response)["counts"] for response in (first, second)]
        assert [(one["added"], one["changed"]) for one in counts] == [(20 * tables, 0), (0, 1)]
        assert (server.search(kind="dataset,schemaField")["total"], system.version("t0")["version"]) == (20 * tables, 1)
