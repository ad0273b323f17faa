"""Several sources and people describe one table."""

import random
from itertools import count

import pytest

from lakemark.model import codec
from lakemark.model.records import Caller
from lakemark.model.writes import Proposal
from tests.support.api import ok, proposal
from tests.support.build import STAMP, column, dataset, described, field, owners, removed, schema, tags, upstreams
from tests.support.secured import secured_site
from tests.support.statements import say
from tests.support.stored_data import findings, run_sql

TABLE, RAW = dataset("shop.orders"), dataset("shop.raw")
SOURCES = ["database:a", "database:b", "file:c", "file:d", "event:e"]
WORDS, STRUCTURE = ["event", "database", "file"], ["event", "file", "database"]
NAMES = ["p", "q", "r", "s"]


class Model:
    """The rules for one kind of value. People's edits map a member to whether it is there."""

    def __init__(self):
        self.said, self.changed, self.people, self._turns = {}, {}, {}, count()

    def state(self, source, value):
        if self.said.get(source) != value:
            self.said[source], self.changed[source] = value, next(self._turns)

    def best(self, ranks):
        stating = [source for source, value in self.said.items() if value]
        source = max(stating, key=lambda one: (ranks.index(one.split(":")[0]), self.changed[one]), default=None)
        return self.said.get(source)

    def edited(self, members):
        return {one for one in {*members, *self.people} if self.people.get(one, True)}

    def toggle(self, member, is_there):
        if is_there and not any(member in value for value in self.said.values()):
            del self.people[member]
        else:
            self.people[member] = not is_there


class Members(Model):
    def __init__(self, aspect, build, read):
        super().__init__()
        self.aspect, self.build, self.read = aspect, build, read

    def random(self, rng):
        return sorted(rng.sample(NAMES, rng.randrange(4)))

    def expected(self):
        return self.edited(one for value in self.said.values() for one in value)

    def edit(self, rng):
        member, now = rng.choice(NAMES), self.expected()
        self.toggle(member, member in now)
        return sorted(now ^ {member})


class Columns(Members):
    def random(self, rng):
        return sorted(rng.sample(NAMES, rng.randrange(1, 4)))

    def state(self, source, value):
        super().state(source, value)
        overruled = {"database": NAMES, "file": value, "event": []}[source.split(":")[0]]
        self.people = {name: is_there for name, is_there in self.people.items() if name not in overruled}

    def expected(self):
        return self.edited(self.best(STRUCTURE) or ())


class Description(Model):
    aspect = "datasetProperties"

    def build(self, text):
        return {"description": text}

    def read(self, value):
        return value.get("description") or None

    def random(self, rng):
        return rng.choice(["", *NAMES])

    def expected(self):
        return self.people.get("text") or self.best(WORDS)

    def edit(self, rng):
        self.people["text"] = f"typed {next(self._turns)}"
        return self.people["text"]


def models():
    def lineage(names):
        return upstreams(RAW, columns=[(column(RAW, name), column(TABLE, "p")) for name in names])

    def fed_by(value):
        return {up[-2] for entry in value.get("fineGrainedLineages", ()) for up in entry["upstreams"]}

    return [
        Members("globalTags", lambda names: tags(*names), lambda v: {e["tag"][-1] for e in v.get("tags", ())}),
        Members("ownership", lambda names: owners(*names), lambda v: {e["owner"][-1] for e in v.get("owners", ())}),
        Members("upstreamLineage", lineage, fed_by),
        Columns(
            "schemaMetadata", lambda names: schema(*names), lambda v: {f["fieldPath"] for f in v.get("fields", ())}
        ),
        Description(),
    ]


def state(site, source, aspect, value):
    statement = Proposal(TABLE, aspect, codec.encode(value), source=source)
    return site.run(site.services.catalog.writes.apply(Caller.unlimited("etl"), [statement])).changed


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_sources_and_people_gives_what_the_rules_say(site, seed):
    rng, kinds = random.Random(seed), models()
    for _ in range(250):
        model, source, roll = rng.choice(kinds), rng.choice(SOURCES), rng.random()
        if roll < 0.25:
            site.write((TABLE, model.aspect, model.build(model.edit(rng))))
        else:
            is_repeat = roll < 0.55 and source in model.said
            value, before, head = model.said[source] if is_repeat else model.random(rng), model.expected(), site.head()
            model.state(source, value)
            state(site, source, model.aspect, model.build(value))
            if is_repeat and not isinstance(model, Columns):
                assert model.expected() == before
            if is_repeat and model.expected() == before and not isinstance(model, Columns):
                assert site.head() == head
        assert model.read(site.aspect(TABLE, model.aspect) or {}) == model.expected()
    assert findings(site.settings) == []


def tag_names(site, urn=TABLE):
    return {one["name"] for one in ok(site.get("/v1/tags", urn=urn))["tags"]}


def test_one_source_s_value_reads_back_as_sent_and_is_stored_once(lite):
    say(lite, "a", (TABLE, "schemaMetadata", schema("b", "a")), (TABLE, "globalTags", tags("y", "x")))
    say(lite, "a", (TABLE, "globalTags", tags("x", "y")))
    assert (lite.aspect(TABLE, "schemaMetadata"), lite.aspect(TABLE, "globalTags")) == (
        schema("b", "a"),
        tags("x", "y"),
    )
    say(lite, "b", (TABLE, "globalTags", tags("z")))
    say(lite, "b", (TABLE, "globalTags", None))
    assert (lite.aspect(TABLE, "globalTags"), lite.sql("SELECT * FROM statements")) == (tags("x", "y"), [])


def test_two_spellings_of_a_type_are_no_change_and_a_new_type_is(lite):
    def typed(native):
        return TABLE, "schemaMetadata", schema(field("id", nativeDataType=native))

    say(lite, "a", typed("VARCHAR(45)"))
    assert [
        say(lite, source, typed(native))["changed"]
        for source, native in [("b", "character varying(45)"), ("a", "VARCHAR(45)")]
    ] == [0, 0]
    say(lite, "b", typed("text"))
    say(lite, "a", typed("VARCHAR(45)"))
    assert lite.aspect(TABLE, "schemaMetadata")["fields"][0]["nativeDataType"] == "text"


def test_a_file_s_descriptions_outlast_the_database_s_next_word(lite):
    say(lite, "sheet", (TABLE, "schemaMetadata", schema(field("ID", description="The key"), "typo")), curated=True)
    say(lite, "db", (TABLE, "schemaMetadata", schema(field("id", description="pk"), field("n", description="Count"))))
    fields = lite.aspect(TABLE, "schemaMetadata")["fields"]
    assert [(one["fieldPath"], one["description"]) for one in fields] == [("id", "The key"), ("n", "Count")]


def test_a_pipeline_is_known_by_its_name_or_else_by_its_connector(lite):
    def ingest(names, **system):
        body = {"proposal": proposal(TABLE, "globalTags", tags(*names), systemMetadata=system)}
        ok(lite.post("/aspects?action=ingestProposal", body, headers={"X-DataHub-Client-Mode": "INGESTION"}))

    ingest(["a"], runId="postgres-2026_01_31-10_00_00-abc")
    ingest(["b"], runId="dbt-2026_01_31-10_00_00-abc")
    ingest(["c"], runId="postgres-2026_02_01-10_00_00-abc", pipelineName="nightly")
    ingest(["d"], runId="postgres-2026_02_01-10_00_00-xyz")
    assert tag_names(lite) == {"b", "c", "d"}


def test_a_repeat_with_new_stamps_is_no_change(lite):
    def lineage(time):
        return (
            TABLE,
            "upstreamLineage",
            {"upstreams": [{"dataset": RAW, "type": "VIEW", "auditStamp": STAMP | {"time": time}}]},
        )

    assert [say(lite, source, lineage(time))["changed"] for time, source in enumerate("aaba")] == [1, 0, 0, 0]


def test_an_ingestion_patches_only_its_own_statement(lite):
    say(lite, "a", (TABLE, "globalTags", tags("x")))
    changes = [
        {"op": "add", "path": "/tags/urn:li:tag:y", "value": tags("y")["tags"][0]},
        {"op": "remove", "path": "/tags/urn:li:tag:x"},
    ]
    lite.write({"urn": TABLE, "aspect": "globalTags", "op": "patch", "value": changes, "source": "b"}, ingestion=True)
    assert tag_names(lite) == {"x", "y"}
    say(lite, "a", (TABLE, "globalTags", tags()))
    assert tag_names(lite) == {"y"}


def test_the_database_brings_back_what_a_person_soft_deleted_and_outvotes_a_file(lite):
    say(lite, "db", removed(TABLE, False))
    lite.write(removed(TABLE))
    say(lite, "db", removed(TABLE, False))
    say(lite, "sheet", removed(TABLE), curated=True)
    assert not lite.entity(TABLE)["removed"]


def test_a_hard_delete_forgets_every_statement(lite):
    say(lite, "a", (TABLE, "globalTags", tags("x", "y")))
    lite.write((TABLE, "globalTags", tags("x")))
    lite.delete(TABLE)
    say(lite, "a", (TABLE, "globalTags", tags("x", "y")))
    assert tag_names(lite) == {"x", "y"}


def test_a_rollback_takes_back_one_source_s_run_and_leaves_the_others(lite):
    say(lite, "a", (TABLE, "globalTags", tags("x")))
    say(lite, "b", (TABLE, "globalTags", tags("y")), run="first")
    say(lite, "b", (TABLE, "globalTags", tags("z")), run="second")
    lite.action("runs", "rollback", runId="second", dryRun=False)
    assert (tag_names(lite), findings(lite.settings)) == ({"x", "y"}, [])
    say(lite, "b", (TABLE, "globalTags", tags("y", "z")))
    say(lite, "b", (TABLE, "globalTags", tags("z")))
    assert tag_names(lite) == {"x", "z"}


def test_a_purge_also_forgets_the_text_that_a_person_replaced(lite):
    say(lite, "a", described(TABLE, "the password is hunter2"))
    lite.write(described(TABLE, "Orders"))
    ok(lite.post("/v1/purge", {"urn": TABLE, "keep_current": True}))
    assert b"hunter2" not in b"".join(value for (value,) in lite.sql("SELECT value FROM statements"))
    assert findings(lite.settings) == []


def test_a_value_with_no_recorded_source_is_kept_until_a_source_has_repeated_it(lite):
    edits = {"editableSchemaFieldInfo": [{"fieldPath": "id", "description": "Typed by a person"}]}
    lite.write((TABLE, "globalTags", tags("x", "y")), (TABLE, "editableSchemaMetadata", edits))
    run_sql(lite.settings, "UPDATE aspects SET source = NULL")
    sent = {"editableSchemaFieldInfo": [{"fieldPath": "id", "description": "From dbt"}]}
    say(lite, "a", (TABLE, "globalTags", tags("x")), (TABLE, "editableSchemaMetadata", sent))
    assert (tag_names(lite), lite.aspect(TABLE, "editableSchemaMetadata")) == ({"x", "y"}, edits)
    say(lite, "a", (TABLE, "globalTags", tags()))
    assert tag_names(lite) == {"y"}


def test_verify_finds_a_value_that_its_statements_do_not_give(lite):
    say(lite, "a", (TABLE, "globalTags", tags("x")))
    say(lite, "b", (TABLE, "globalTags", tags("y")))
    run_sql(lite.settings, "DELETE FROM statements WHERE source LIKE '%b'")
    assert findings(lite.settings) == [
        f"values: {TABLE}, globalTags: the value is not what its sources' statements give"
    ]


def test_a_reader_s_repeat_does_not_pin_a_value(tmp_path):
    with secured_site(tmp_path) as admin:
        say(admin, "a", (TABLE, "globalTags", tags("x")))
        say(admin.user("bob", ("read", TABLE)), "b", (TABLE, "globalTags", tags("x")))
        say(admin, "a", (TABLE, "globalTags", tags()))
        assert tag_names(admin) == set()


@pytest.fixture
def tagged(site):
    """A tag flows from `email` in the raw table to the other one."""
    say(site, "db", (RAW, "schemaMetadata", schema("id", "email")), (TABLE, "schemaMetadata", schema("who")))
    lineage = upstreams(RAW, columns=[(column(RAW, "email"), column(TABLE, "who"))])
    say(site, "dbt", (TABLE, "upstreamLineage", lineage), curated=True)
    say(site, "sheet", (RAW, "schemaMetadata", schema(field("email", description="Where to write"))), curated=True)
    ok(site.post("/v1/tags", {"urn": column(RAW, "email"), "add": ["pii"], "propagate": True}))
    return site


def test_a_column_in_the_place_of_a_tagged_one_is_taken_for_it(tagged):
    say(tagged, "db", (RAW, "schemaMetadata", schema("id", "mail")))
    assert [tag_names(tagged, urn) for urn in (column(RAW, "mail"), column(TABLE, "who"))] == [{"pii"}] * 2
    renamed = tagged.entity(column(RAW, "email"))
    assert (renamed["urn"], renamed["aspects"]["suspectedRename"]) == (column(RAW, "mail"), {"formerPath": "email"})
    assert tagged.aspect(RAW, "schemaMetadata")["fields"][1]["description"] == "Where to write"
    assert (sorted(tagged.names(kind="schemaField")), findings(tagged.settings)) == (["id", "mail", "who"], [])


def test_a_column_that_gets_its_name_back_keeps_its_tags(tagged):
    for name in ("mail", "address", "email"):
        say(tagged, "db", (RAW, "schemaMetadata", schema("id", name)))
        assert [tag_names(tagged, urn) for urn in (column(RAW, name), column(TABLE, "who"))] == [{"pii"}] * 2
    assert (tagged.entity(column(RAW, "mail"))["urn"], findings(tagged.settings)) == (column(RAW, "email"), [])


def test_a_new_column_with_a_renamed_one_s_old_name_starts_clean(tagged):
    say(tagged, "db", (RAW, "schemaMetadata", schema("id", "mail")))
    say(tagged, "db", (RAW, "schemaMetadata", schema("id", "mail", "email")))
    assert [tag_names(tagged, column(RAW, name)) for name in ("mail", "email")] == [{"pii"}, set()]
    assert findings(tagged.settings) == []


def test_a_column_of_another_type_is_not_taken_for_a_rename(tagged):
    say(tagged, "db", (RAW, "schemaMetadata", schema("id", field("age", nativeDataType="int"))))
    assert tag_names(tagged, column(RAW, "age")) == set()


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_a_table_that_a_run_deletes_is_taken_for_the_one_that_it_made_with_the_same_columns(tagged, in_one_batch):
    new = dataset("shop.source")
    writes = [
        (new, "schemaMetadata", schema("id", "email")),
        (dataset("shop.other"), "schemaMetadata", schema("n")),
        removed(RAW),
    ]
    for batch in [writes] if in_one_batch else [writes[:2], writes[2:]]:
        say(tagged, "db", *batch, run="tonight")
    assert [tag_names(tagged, urn) for urn in (column(new, "email"), column(TABLE, "who"))] == [{"pii"}] * 2
    renamed = tagged.entity(RAW)
    assert (renamed["urn"], renamed["removed"], findings(tagged.settings)) == (new, False, [])


def test_an_edge_from_a_renamed_column_stays_until_its_source_knows_the_new_name(tagged):
    say(tagged, "db", (RAW, "schemaMetadata", schema("id", "mail")))
    blind = TABLE, "upstreamLineage", upstreams(RAW)
    assert [say(tagged, "dbt", blind, curated=True)["changed"] for _ in range(2)] == [1, 0]
    assert tag_names(tagged, column(TABLE, "who")) == {"pii"}
    lineage = upstreams(RAW, columns=[(column(RAW, "mail"), column(TABLE, "who"))])
    say(tagged, "dbt", (TABLE, "upstreamLineage", lineage), curated=True)
    assert tagged.aspect(TABLE, "upstreamLineage") == lineage
    say(tagged, "dbt", blind, curated=True)
    assert tag_names(tagged, column(TABLE, "who")) == set()
