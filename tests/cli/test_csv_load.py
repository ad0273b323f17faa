import json

import pytest
from typer.testing import CliRunner

from lakemark.cli.main import app
from tests.support.api import ok
from tests.support.build import column, dataset, schema, upstreams

STRUCTURES = "external_id;name;group;type;description\ndb;db;g;Database;\ndb/t;t;g;Table;Orders\n"
FIELDS = "external_id;field_name;type;nullable\ndb/t;z;int;no\ndb/t;a;text;yes\n"
RELATIONS = "parent_external_id;child_external_id\ndb;db/t\n"


def load(server, *flags, structures=STRUCTURES, fields=FIELDS, relations=RELATIONS, system="shop", code=0):
    for name, content in (("s.csv", structures), ("f.csv", fields), ("r.csv", relations)):
        (server.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    files = ("s.csv", "--fields", "f.csv", "--relations", "r.csv")
    return server.lakemark("load", "--system", system, *files, *flags, code=code)


def stored(server, system="shop"):
    return {one["external_id"]: one for one in ok(server.get("/v1/structures", system=system))["structures"]}


def export_and_load(server, system):
    """The counts of loading a system's export back into it."""
    server.lakemark("export-csv", "--system", system, "--csv", "out")
    files = ("out/structures.csv", "--relations", "out/relations.csv")
    return json.loads(server.lakemark("load", "--system", system, *files, "--json").stdout)["counts"]


@pytest.mark.slow
def test_a_load_creates_its_system_only_when_told_to(server):
    system = "Tienda/año 100%"
    assert "--create-system" in load(server, system=system, code=1).stderr
    assert "4 added" in load(server, "--create-system", "--dry-run", system=system).stdout
    server.lakemark("export-csv", "--system", system, "--csv", "out", code=1)
    assert (server.head(), (server.folder / "out").exists()) == (0, False)
    assert "4 added, 0 changed" in load(server, "--create-system", system=system).stdout
    assert stored(server, system)["db/t/a"]["metadata"] == {"type": "text", "nullable": True}
    assert "4 unchanged" in load(server, "--create-system", system=system).stdout


def test_a_dry_run_lists_the_changes_and_stores_none(server):
    load(server, "--create-system")
    head, before = server.head(), stored(server)
    edits = {"structures": STRUCTURES.replace("Orders", "Sales"), "fields": FIELDS.replace(";z;", ";y;")}
    output = load(server, "--dry-run", **edits).stdout
    assert "Would be added:\n  db/t/y\n" in output
    assert "Would be deleted:\n  db/t/z\n" in output
    assert "  db/t\n" in output.partition("Would be changed:")[2]
    assert (server.head(), stored(server)) == (head, before)


@pytest.mark.slow
def test_bad_files_are_named_and_nothing_is_stored(server):
    load(server, "--create-system")
    head = server.head()
    bad = {"structures": STRUCTURES + "\nx;x;g;;\n", "fields": FIELDS + "db/t;;int;\n"}
    message = load(server, **bad, code=3).stderr
    assert 's.csv line 5: "type" is empty' in message
    assert 'f.csv line 4: "field_name" is empty' in message
    assert json.loads(load(server, "--json", **bad, code=3).stdout)["errors"][0]["line"] == 5
    assert (
        'r.csv line 1: the header lacks "child_external_id"'
        in load(server, relations="parent_external_id\n", code=3).stderr
    )
    assert "cannot read absent.csv" in server.lakemark("load", "--system", "shop", "absent.csv", code=3).stderr
    western = STRUCTURES.replace("Orders", "Año").encode("cp1252")
    assert "s.csv line 3: the text is not valid utf-8" in load(server, structures=western, code=3).stderr
    assert server.head() == head
    load(server, "--encoding", "cp1252", structures=western)
    assert stored(server)["db/t"]["description"] == "Año"


def test_a_bom_blank_lines_and_a_quoted_line_break_load_as_the_clean_file(server):
    clean = STRUCTURES.replace("Orders", '"One\nTwo"')
    load(server, "--create-system", structures=clean)
    head = server.head()
    load(server, structures="\ufeff" + clean.replace("\ndb", "\r\n\r\ndb"), fields="\ufeff" + FIELDS + "\n;;;\n")
    assert (server.head(), stored(server)["db/t"]["description"]) == (head, "One\nTwo")


@pytest.mark.slow
def test_a_load_without_a_domain_keeps_the_assigned_one(server):
    ok(server.post("/api/domains", {"domain": {"name": "Sales", "external_id": "sales"}}))
    assert 'of that name has "sales"' in load(server, "--create-system", "--domain", "Sales", code=1).stderr
    load(server, "--create-system", "--domain", "sales")
    load(server, structures=STRUCTURES.replace("Orders", "Sales"))
    rows = ok(server.post("/api/data_structures/search", {}))["data"]
    assert {row["domain"]["external_id"] for row in rows} == {"sales"}
    assert stored(server)["db/t"]["description"] == "Sales"


@pytest.mark.slow
def test_merge_keeps_the_mutable_keys_that_a_file_leaves_out(server):
    load(server, "--create-system", structures=STRUCTURES.replace("description", "mm:a"))
    load(server, "--merge", structures=STRUCTURES.replace("description", "mm:b"))
    assert stored(server)["db/t"]["mutable_metadata"] == {"a": "Orders", "b": "Orders"}


@pytest.mark.slow
def test_odd_names_and_values_survive_export_and_load(server):
    name = 'a.b\\"c'
    more = {"n": 1.5, "x.y": [None, True], "blank": "", "quoted": "'=1", "nullable": "perhaps"}
    cell = json.dumps(more).replace('"', '""')
    header = "external_id;name;group;type;description;lakemark:m;mm:rows"
    structures = f'{header}\ndb;=db;g;Database\ndb/t;{name};g;Table;-C:\\new;"{cell}";-1\n'
    load(server, "--create-system", structures=structures, fields=FIELDS + f"db/t;{name};text;\n")
    head, before = server.head(), stored(server)
    table = before["db/t"]
    assert (table["name"], table["description"], table["metadata"]) == (name, "-C:\\new", more)
    assert [one["name"] for one in before.values() if one["class"] == "field"] == ["z", "a", name]
    assert (export_and_load(server, "shop")["unchanged"], server.head(), stored(server)) == (5, head, before)


def test_truedats_sample_loads_and_its_export_changes_nothing(server, public_data):
    folder = public_data / "truedat" / "metadata"
    parts = {part: (folder / f"{part}.csv").read_bytes() for part in ("structures", "fields", "relations")}
    assert "73 added" in load(server, "--create-system", system="Power BI", **parts).stdout
    head = server.head()
    assert (export_and_load(server, "Power BI")["unchanged"], server.head()) == (73, head)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("s.CSV", "lakemark load --system NAME s.CSV"),
        ("a.json --merge", "need --system"),
        ("--system s s.csv f.csv", "--fields and --relations"),
        ("--system s s.csv --run r", "it is for DataHub JSON files"),
    ],
)
def test_a_mixed_up_command_line_says_what_to_type(arguments, advice):
    result = CliRunner().invoke(app, ["load", *arguments.split()])
    assert result.exit_code == 2
    assert advice in " ".join(result.output.replace("│", " ").split())


def test_a_load_prints_the_tags_that_it_takes_off_columns(server):
    load(server, "--create-system")
    source, mart = server.found("a", kind="schemaField")[0], dataset("mart")
    lineage = upstreams(columns=[(source, column(mart, "a"))])
    server.write((mart, "schemaMetadata", schema("a")), (mart, "upstreamLineage", lineage))
    ok(server.post("/v1/tags", {"urn": source, "add": ["pii"], "propagate": True}))
    output = load(server, fields=FIELDS.replace("db/t;a;text;yes\n", "")).stderr
    assert 'warning: the tag "pii" left mart.a, because' in output
