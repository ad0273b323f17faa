"""A long value that was replaced takes little room, and every reader of the past still gets it whole."""

import json

from hypothesis import given
from hypothesis import strategies as st

from lakemark.model.records import iso_time, now_millis
from lakemark.server.verification import verify
from lakemark.store import deltas
from tests.support.api import encoded, ok, proposal
from tests.support.build import column, dataset, field, schema, tags

WIDE = dataset("wide")
BASE = json.dumps(schema(*(f"größe_{n}" for n in range(400))), ensure_ascii=False).encode()


def retyped(count):
    """With another type for the first columns."""
    return schema(*(field(f"größe_{n}", nativeDataType="int" if n < count else "text") for n in range(300)))


@given(st.lists(st.tuples(st.integers(0, len(BASE)), st.integers(0, 2000), st.binary(max_size=600)), max_size=5))
def test_a_delta_gives_back_the_exact_bytes(edits):
    value = BASE
    for at, removed, added in edits:
        value = value[:at] + added + value[at + removed :]
    delta = deltas.make(value, BASE, 7)
    assert (deltas.is_delta(delta), deltas.base_of(delta), deltas.apply(delta, BASE)) == (True, 7, value)


def test_a_value_that_shares_little_stays_whole():
    assert deltas.make(BASE.upper(), BASE, 7) is None


def test_every_version_reads_whole_and_the_log_holds_about_one(site, monkeypatch):
    monkeypatch.setattr(deltas, "LONGEST_CHAIN", 8)
    values = [retyped(count) for count in range(12)]
    revisions = [site.write((WIDE, "schemaMetadata", value))["revision"] for value in values[:9]]
    site.write(*((WIDE, "schemaMetadata", value) for value in values[9:]))
    lengths = site.sql("SELECT length(value) FROM changes WHERE aspect = 'schemaMetadata' ORDER BY revision")
    assert [version for version, (length,) in enumerate(lengths, 1) if length > 1000] == [8, 12]
    changes = [one for one in site.changes() if one["aspect"] == "schemaMetadata"]
    assert [one["value"] for one in changes] == values
    assert [site.entity(WIDE, as_of=at)["aspects"]["schemaMetadata"] for at in revisions] == values[:9]
    second = ok(site.get(f"/aspects/{encoded(WIDE)}", aspect="schemaMetadata", version=2))["aspect"]
    assert [*second.values()] == [values[1]]
    steps = ok(site.get("/v1/history", urn=WIDE))["steps"]
    assert "größe_0" in json.dumps(steps, ensure_ascii=False)
    site.search()
    assert not verify(site.settings).findings


def test_a_rollback_brings_back_a_value_from_its_delta(site):
    for run, count in (("first", 0), ("second", 1), ("second", 2)):
        site.action("aspects", "ingestProposal", proposal=proposal(WIDE, "schemaMetadata", retyped(count), run=run))
    site.action("runs", "rollback", runId="second", dryRun=False)
    assert site.aspect(WIDE, "schemaMetadata") == retyped(0)


def test_a_purge_takes_the_old_deltas_and_leaves_the_later_ones_readable(site):
    for count in range(3):
        site.write((WIDE, "schemaMetadata", retyped(count)))
    moment = now_millis() + 1
    while now_millis() <= moment:
        pass
    kept = site.write((WIDE, "schemaMetadata", retyped(3)))["revision"]
    site.write((WIDE, "schemaMetadata", retyped(4)))
    ok(site.post("/v1/purge", {"before": iso_time(moment)}))
    assert (
        site.sql("SELECT length(value), whole_size FROM changes WHERE aspect = 'schemaMetadata' AND version < 3")
        == [(0, None)] * 2
    )
    assert [site.entity(WIDE, as_of=at)["aspects"]["schemaMetadata"] for at in (kept - 1, kept)] == [
        retyped(2),
        retyped(3),
    ]


def test_tagging_columns_one_by_one_keeps_every_tag_and_its_edge(site):
    site.write((WIDE, "schemaMetadata", retyped(0)))
    for n in range(60):
        ok(site.post("/v1/tags", {"urn": column(WIDE, f"größe_{n}"), "add": ["pii"]}))
    ok(site.post("/v1/tags", {"urn": column(WIDE, "größe_7"), "remove": ["pii"]}))
    site.write((WIDE, "schemaMetadata", schema(field("größe_0"), field("größe_7", globalTags=tags("pii")))))
    assert set(site.found(tag="pii")) == {column(WIDE, "größe_0"), column(WIDE, "größe_7")}
    assert not verify(site.settings).findings
