"""Small commits share a segment of the embedded index, which holds each document once and as it is now."""

import random

from lakemark.search.embedded import recent
from tests.support.build import dataset, schema


def segments(site):
    return site.services.catalog.index.current._snapshot.searcher.num_segments


def test_edits_one_by_one_add_one_segment(lite):
    lite.write((dataset("wide"), "schemaMetadata", schema(*(f"c{n}" for n in range(1000)))))
    lite.search()
    before = segments(lite)
    for n in range(6):
        lite.write((dataset(f"t{n}"), "schemaMetadata", schema("id")))
        assert lite.search(kind="dataset")["total"] == n + 2
        assert segments(lite) == before + 1


def test_what_is_carried_along_is_never_doubled_lost_or_stale(lite, monkeypatch):
    monkeypatch.setattr(recent, "_MOST_CHARS", 9000)
    rng, columns = random.Random(1), {}
    for turn in range(60):
        for table in rng.sample(range(8), rng.choice([1, 1, 2, 5])):
            columns[table] = [f"c{table}_{n}" for n in rng.sample(range(6), rng.randint(0, 4))]
            lite.write((dataset(f"t{table}"), "schemaMetadata", schema(*columns[table])))
        assert lite.search(kind="dataset")["total"] == len(columns), turn
        expected = sorted(name for own in columns.values() for name in own)
        assert sorted(lite.names("*", kind="schemaField", limit=100)) == expected, turn
