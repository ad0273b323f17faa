import json

from markdown_it import MarkdownIt

from lakemark.cli.gate import markdown
from lakemark.model import limits
from lakemark.model.verdicts import Dependent, JudgedChange, Verdict
from tests.catalog.lineage.test_gate import COLUMNS, MART, RAW, changes, fill, typed
from tests.cli.test_csv_load import FIELDS, STRUCTURES, load
from tests.support.api import proposal
from tests.support.build import upstreams


def test_fail_on_chooses_what_fails_and_an_empty_file_never_passes(server):
    fill(server)

    def gate(columns, *flags, code):
        records = [proposal(RAW, "schemaMetadata", typed(columns))] if columns else []
        (server.folder / "next.json").write_text(json.dumps(records))
        return server.lakemark("load", "next.json", "--dry-run", *flags, code=code)

    comment = gate(COLUMNS | {"id": "text"}, "--format", "markdown", code=7).stdout
    assert comment.startswith("### Lakemark: 1 breaking change and 0 harmless\n\nOwners to ask: `ana`\n")
    assert "from `integer` to `text`; it has 1 dependent." in comment
    unused = {"id": "integer", "mail": "varchar(80)"}
    assert "spare; nothing depends on it" in gate(unused, code=7).stdout
    assert json.loads(gate(unused, "--fail-on", "breaking", "--json", code=0).stdout)["verdict"]["drops"] == 1
    gate(COLUMNS | {"id": "bigint"}, "--fail-on", "any", code=7)
    assert "next.json has no records" in gate({}, "--fail-on", "never", code=3).stderr
    server.lakemark("load", "next.json", "--fail-on", "any", code=2)


def test_csv_files_are_judged_and_fail_only_when_told_to(server):
    load(server, "--create-system")
    (table,) = server.found("Orders", kind="dataset")
    server.write((MART, "upstreamLineage", upstreams(table)))
    fields = FIELDS.replace("z;int", "z;text").replace("db/t;a;text;yes\n", "")
    report = json.loads(load(server, "--dry-run", "--json", fields=fields).stdout)
    assert changes(report["verdict"]) == [("z", "retyped", True), ("a", "dropped", True)]
    renamed = load(server, "--dry-run", "--fail-on", "breaking", structures=STRUCTURES.replace(";t;", ";u;"), code=7)
    assert "Would rename the dataset shop.db.t to u; it has 1 dependent." in renamed.stdout
    headers = {"fields": "external_id;field_name;type\n", "relations": "parent_external_id;child_external_id\n"}
    gone = load(server, "--dry-run", structures=STRUCTURES.rpartition("db/t")[0], **headers)
    assert "Would drop the dataset shop.db.t; it has 1 dependent." in gone.stdout
    empty = load(server, "--dry-run", structures=STRUCTURES.partition("\n")[0], **headers, code=3)
    assert "no rows" in empty.stderr


def test_a_comment_keeps_peoples_text_as_text_within_its_length():
    text = "`` @all <img src=x> [a](http://b) #1\n\n# **c** \\`"
    reader = Dependent("u", "dataset", text, ["default", text], 1, [f"urn:li:corpuser:{text}"])
    change = JudgedChange("u", "dataset", text, "renamed", text, text, False, True, [reader] * 50, 70, reader.owners)
    comment = markdown(Verdict(1, 5000, 0, 5000, [change] * 1000))
    assert limits.COMMENT_CHARS - 2000 < len(comment) <= limits.COMMENT_CHARS
    assert comment.endswith(f"And {5000 - comment.count('Would rename'):,} more changes.")
    parts = [part for block in MarkdownIt().parse(comment) for part in block.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert not set("".join(part.content for part in parts if part.type == "text")) & set("@<[#*`")
