"""An edit indexes only the documents that it changes, and the index still equals one that is built anew."""

import random

import pytest

from lakemark.jobs.followers import outdated
from lakemark.jobs.followers.index_feed import Feed
from lakemark.jobs.followers.outdated import Outdated
from lakemark.search import documents
from lakemark.store import nodes
from tests.support.api import ok
from tests.support.build import STAMP, column, dataset, field, schema, tags, terms, upstreams

TABLE, VIEW, MODEL = dataset("shop.orders"), dataset("shop.view"), dataset("shop.orders", "dbt")
NAMES = ["id", "total", "a,b", "größe", "address", "address.zip", 'say "hi"']


class Mirror:
    """An index that keeps its documents, and is written only when the test says."""

    def __init__(self, site):
        self.site, self.held, self.revision = site, {}, 0
        self.feed = Feed(site.services.store, site.services.catalog.index.documents, None)

    def follow(self, last=None):
        """Gives the URNs that were indexed."""
        last = last or self.site.head()
        revised = self.site.services.store.snapshot(
            lambda db: self._revised(db, self.feed.outdated(db, self.revision + 1, last))
        )
        self.held = {
            id_: one
            for id_, one in self.held.items()
            if id_ not in revised.entities and one.owner not in revised.tables
        }
        assert self.held.keys().isdisjoint(one.id for one in revised.documents)
        self.held |= {one.id: one for one in revised.documents}
        self.revision = last
        return {one.urn for one in revised.documents}

    def anew(self):
        def read(db):
            return self._revised(db, Outdated.wholly(nodes.ids_after(db, 0, 1000))).documents

        return self.site.services.store.snapshot(read)

    def _revised(self, db, found):
        return self.feed.revised(db, sorted(found.families), found)


def searchable(found):
    """Without the order of values, and how often a keyword or a label's word is repeated."""
    return {
        one.urn: (
            *map(set, (one.keywords, one.exact, one.above, one.weak, one.column_stems.split())),
            *(sorted(one.text), one.numbers, one.rank),
            {name: set(values) for name, values in (*one.worded.items(), *one.facets.items())},
        )
        for one in found
    }


@pytest.fixture
def all_wide(monkeypatch):
    for module in (documents, outdated):
        monkeypatch.setattr(module, "WIDE_TABLE", 3)


def test_one_column_s_edit_indexes_no_other_column(lite, all_wide):
    mirror, value = Mirror(lite), schema(*NAMES)
    lite.write((TABLE, "schemaMetadata", value))
    mirror.follow()
    value["fields"][2]["nativeDataType"] = "int"
    lite.write((TABLE, "schemaMetadata", value))
    assert mirror.follow() == {column(TABLE, "a%2Cb")}
    entries = []
    for name, also in (("id", {TABLE, "urn:li:tag:pii"}), ("total", set())):
        entries.append({"fieldPath": name, "globalTags": tags("pii")})
        lite.write((TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": entries}))
        assert mirror.follow() == {column(TABLE, name), *also}
    value["fields"][0]["description"] = "The key"
    lite.write((TABLE, "schemaMetadata", value))
    assert mirror.follow() == {TABLE, column(TABLE, "id")}


def random_entry(rng, name):
    attribution = {**STAMP, "time": rng.choice([1, 2, 70_000, 200_000])}
    choices = {
        "description": rng.choice(["red", "green"]),
        "globalTags": {"tags": [{"tag": f"urn:li:tag:{rng.choice('xy')}", "attribution": attribution}]},
        "glossaryTerms": terms(rng.choice("st")),
    }
    return {"fieldPath": name, **{key: value for key, value in choices.items() if rng.random() < 0.4}}


@pytest.mark.parametrize("seed", range(6))
def test_following_random_edits_equals_building_anew(lite, all_wide, seed):
    rng, mirror = random.Random(seed), Mirror(lite)
    fields, edits = {name: field(name) for name in NAMES}, {}
    lineage = upstreams(TABLE, columns=[(column(TABLE, name), column(VIEW, name)) for name in NAMES[:2]])
    lite.write((TABLE, "schemaMetadata", schema(*NAMES)), (VIEW, "schemaMetadata", schema(*NAMES[:2])))
    lite.write((VIEW, "upstreamLineage", lineage))
    ok(lite.post("/v1/tags", {"urn": column(TABLE, "id"), "add": ["x"], "propagate": True}))
    if seed % 2:
        lite.write(
            (MODEL, "schemaMetadata", schema(*NAMES)), (MODEL, "siblings", {"siblings": [TABLE], "primary": True})
        )
    mirror.follow()
    for _ in range(40):
        name, step = rng.choice(NAMES), rng.randrange(6)
        if step == 0:
            fields.pop(name, None)
        elif step <= 2:
            fields[name] = field(name, nativeDataType=rng.choice(["int", "text"])) | random_entry(rng, name)
        if step <= 2:
            lite.write((rng.choice([TABLE, MODEL]) if seed % 2 else TABLE, "schemaMetadata", schema(*fields.values())))
        elif step <= 4:
            edits[name] = random_entry(rng, name)
            lite.write((TABLE, "editableSchemaMetadata", {"editableSchemaFieldInfo": [*edits.values()]}))
        else:
            lite.write(
                (column(rng.choice([TABLE, VIEW]), "id"), "globalTags", tags(*rng.sample("xy", rng.randrange(2))))
            )
        if rng.random() < 0.7:
            # An index can hold values that are newer than the stretch that it has followed.
            mirror.follow(rng.randint(mirror.revision, lite.head()))
        else:
            mirror.follow()
            assert searchable(mirror.held.values()) == searchable(mirror.anew())
