"""Random trees, grants and tags. Every name is a word of its own, so a leak shows wherever it is."""

import json
import random
import re
from collections import Counter

import pytest

from lakemark.catalog.access import search_filter
from tests.support.api import encoded, ok
from tests.support.build import column, dataset, owners, schema, tags, upstreams
from tests.support.graphql import ask
from tests.support.secured import METALAKE, secured_site

WORD = re.compile(r"zq[a-z][0-9]+x")
TAGS = ("red", "green", "blue")
USERS = ("ana", "bo", "cy")
GROUPS = {"ana": ["crew"], "bo": ["crew"], "cy": []}


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.parent, self.word, self.tags, self.owner = {METALAKE: None}, {}, {}, {}
        self.confidential, self.upstream, self.roles = set(), {}, []
        for _ in range(2):
            word = self._word("s")
            system = self._add(f"urn:li:dataPlatformInstance:(urn:li:dataPlatform:hive,{word})", word, METALAKE)
            places = [system]
            for _ in range(3):
                word = self._word("c")
                places.append(self._add(f"urn:li:container:{word}", word, self.random.choice(places)))
            for _ in range(5):
                word = self._word("t")
                table = self._add(dataset(word), word, self.random.choice(places))
                for _ in range(3):
                    word = self._word("f")
                    self._add(column(table, word), word, table)
        for kind, count in (("dataset", 10), ("schemaField", 12)):
            for _ in range(count):
                down, up = self.random.sample(self.of(kind), 2)
                self.upstream.setdefault(down, set()).add(up)
        self.shake()
        for number in range(4):
            holders = self.random.sample([*USERS, "crew"], 2)
            self.roles.append((f"role{number}", holders, [self._grant() for _ in range(3)]))

    def _word(self, letter):
        return f"zq{letter}{len(self.parent)}x"

    def _add(self, urn, word, parent):
        self.parent[urn], self.word[urn] = parent, word
        return urn

    def _grant(self):
        pick = self.random.choice
        if self.random.random() < 0.3:
            return "read", pick(TAGS), pick(["allow", "deny", "only"])
        place = pick([METALAKE, *self.of("dataPlatformInstance"), *self.of("container"), pick(list(self.word))])
        if self.random.random() < 0.15:
            return "confidential", place, "allow"
        return ("read", place, "allow") if self.random.random() < 0.8 else ("read", pick(list(self.word)), "deny")

    def of(self, kind):
        return [urn for urn in self.word if urn.split(":")[2] == kind]

    def shake(self):
        """New tags, owners and confidential marks, and a moved table."""
        self.tags = {urn: self.random.choice(TAGS) for urn in self.random.sample(list(self.word), 7)}
        self.owner = {urn: self.random.choice(USERS) for urn in self.random.sample(self.of("dataset"), 2)}
        self.confidential = set(self.random.sample(self.of("dataset") + self.of("container"), 1))
        table = self.random.choice(self.of("dataset"))
        system = self.chain(table)[-2]
        self.parent[table] = self.random.choice([c for c in self.of("container") if system in self.chain(c)])

    def chain(self, urn):
        return [urn, *self.chain(self.parent[urn])] if urn else []

    def writes(self):
        for urn, word in self.word.items():
            kind, own_tags = urn.split(":")[2], tags(*filter(None, [self.tags.get(urn)]))
            if kind == "schemaField":
                continue
            yield urn, "globalTags", own_tags
            yield urn, f"{kind}Properties", {"name": word}
            if kind == "dataPlatformInstance":
                continue
            yield urn, "dataPlatformInstance", {"platform": "urn:li:dataPlatform:hive", "instance": self.chain(urn)[-2]}
            yield urn, "confidentiality", {"confidential": urn in self.confidential}
            if self.parent[urn].startswith("urn:li:container"):
                yield urn, "container", {"container": self.parent[urn]}
            if kind == "dataset":
                columns = [one for one in self.of("schemaField") if self.parent[one] == urn]
                value = schema(*(self.word[one] for one in columns))
                for entry, one in zip(value["fields"], columns, strict=True):
                    entry.update({"globalTags": tags(self.tags[one])} if one in self.tags else {})
                    entry["description"] = f"about {self.word[one]}"
                pairs = [(up, one) for one in columns for up in sorted(self.upstream.get(one, ()))]
                yield urn, "schemaMetadata", {**value, "primaryKeys": [self.word[columns[0]]]}
                yield urn, "upstreamLineage", upstreams(*sorted(self.upstream.get(urn, ())), columns=pairs)
                yield urn, "ownership", owners(*filter(None, [self.owner.get(urn)]))

    def seen_by(self, user):
        own = [g for _, holders, grants in self.roles if {user, *GROUPS[user]} & {*holders} for g in grants]
        kept_out = {g[1] for *_, grants in self.roles for g in grants if g[2] == "only" and g not in own}

        def applies(urn, privilege, effect):
            return any((privilege, target, effect) in own for target in (urn, self.tags.get(urn)))

        def is_blocked(urn):
            chain = self.chain(urn)
            if any(applies(one, "read", "deny") or self.tags.get(one) in kept_out for one in chain):
                return True
            return bool(self.confidential & {*chain}) and not any(applies(u, "confidential", "allow") for u in chain)

        def is_granted(urn):
            return applies(urn, "read", "allow") or self.owner.get(urn) == user

        clear = [urn for urn in self.word if not is_blocked(urn)]
        readable = {urn for urn in clear if any(map(is_granted, self.chain(urn)))}
        ends = [urn for urn in clear if is_granted(urn) or applies(urn, "confidential", "allow")]
        return readable | {one for urn in ends for one in self.chain(urn) if one in clear}

    def upstream_of(self, urn, seen):
        found, level = set(), {urn}
        while level := {up for one in level for up in self.upstream.get(one, ()) if up in seen} - found:
            found |= level
        return found - {urn}


def words_in(value):
    return set(WORD.findall(json.dumps(value)))


def check_reads(world, caller, seen):
    allowed = {world.word[urn] for urn in seen}
    for urn in world.word:
        paths = [f"/v1/entity?urn={encoded(urn)}", f"/v1/tags?urn={encoded(urn)}"]
        for response in (caller.request("GET", path) for path in paths):
            assert response.status_code == (200 if urn in seen else 404), urn
            assert urn not in seen or words_in(response.json()) <= allowed
    for urn in world.of("dataset"):
        expected = {world.word[one] for one in seen if world.parent[one] == urn}
        for path in (f"/aspects/{encoded(urn)}?aspect=schemaMetadata&version=0", f"/entitiesV2/{encoded(urn)}"):
            response = caller.request("GET", path)
            assert words_in(response.json()) - {world.word[urn]} <= (allowed if urn in seen else set())
            assert urn not in seen or expected <= words_in(response.json())
        timeline = caller.get(f"/openapi/v2/timeline/v1/{encoded(urn)}", categories="TECHNICAL_SCHEMA", startTime=0)
        assert words_in(timeline.json()) - {world.word[urn]} <= allowed


def check_searches(world, caller, seen):
    kinds = "dataPlatformInstance,container,dataset,schemaField"
    result = caller.search(kind=kinds, limit=1000, facet="kind,container,fieldPaths,upstreams,platformInstance")
    assert {hit["urn"] for hit in result["hits"]} == seen and result["total"] == len(seen)
    assert {one["value"]: one["count"] for one in result["facets"]["kind"]} == Counter(u.split(":")[2] for u in seen)
    assert words_in(result) == {world.word[urn] for urn in seen}
    for urn in world.word.keys() - seen:
        for query in (f'"{world.word[urn]}"', f"column:{world.word[urn]}", f"upstreams:*{world.word[urn]}*"):
            assert caller.search(query)["total"] == 0, query
        assert caller.search(filter=f"upstreams={urn}")["total"] == 0
    tables = seen & {*world.of("dataset")}
    listed = caller.action("entities", "listUrns", entity="dataset", start=0, count=100)
    assert ({*listed["entities"]}, listed["total"]) == (tables, len(tables))
    query = """{ searchAcrossEntities(input: {query: "*", types: [DATASET], count: 100}) { total searchResults {
        entity { urn ... on Dataset { schemaMetadata { fields { fieldPath } } container { urn }
        relationships(input: {types: ["DownstreamOf"], direction: OUTGOING}) { total relationships { entity { urn } } }
    } } } } }"""
    found = ask(caller, query)
    assert {hit["entity"]["urn"] for hit in found["searchResults"]} == tables and found["total"] == len(tables)
    for entity in (hit["entity"] for hit in found["searchResults"]):
        assert entity["relationships"]["total"] == len(world.upstream.get(entity["urn"], set()) & seen)
    assert words_in(found) <= {world.word[urn] for urn in seen}


def check_lineage(world, caller, seen):
    for urn in world.upstream.keys() & seen:
        assert caller.depths(urn).keys() == world.upstream_of(urn, seen)
    edges = ok(caller.post("/openapi/v3/relationship/scroll?count=1000", {}))
    assert words_in(edges) <= {world.word[urn] for urn in seen}


def check_other_doors(world, caller, seen):
    allowed = {world.word[urn] for urn in seen}
    rows = ok(caller.post("/api/data_structures/search", {"size": 1000}))["data"]
    assert {row["external_id"] for row in rows} == seen - {*world.of("dataPlatformInstance")}
    # A path names a confidential container when the caller is cleared only for something in it.
    assert words_in(rows) <= allowed | {world.word[urn] for urn in world.confidential}
    for row in rows[:5]:
        version = ok(caller.get(f"/api/data_structures/{row['id']}/versions/latest"))
        assert words_in(version) <= allowed | {world.word[urn] for urn in world.confidential}
    objects = ok(caller.get("/odf/api/v1/metadata/search", query="from Table"))
    for one in objects:
        assert len(one["columns"]) == sum(world.word.get(world.parent[urn]) == one["name"] for urn in seen)
    assert {one["name"] for one in objects} == {world.word[urn] for urn in seen & {*world.of("dataset")}}
    reached, base = set(), "/api/metalakes/default/catalogs"
    for catalog in caller.get(base).json().get("identifiers", ()):
        reached.add(catalog["name"])
        for schema_ in ok(caller.get(f"{base}/{catalog['name']}/schemas"))["identifiers"]:
            reached |= words_in(schema_["name"])
            tables = f"{base}/{catalog['name']}/schemas/{schema_['name']}/tables"
            for table in ok(caller.get(tables))["identifiers"]:
                reached |= words_in(ok(caller.get(f"{tables}/{table['name']}")))
    assert (
        {world.word[u] for u in seen if "container" not in u and {*world.chain(u)[:-1]} <= seen} <= reached <= allowed
    )


def check_changes(world, caller, seen):
    changes = caller.changes()
    assert {change["urn"] for change in changes} & world.word.keys() == seen - {*world.of("schemaField")}
    assert words_in(changes) <= {world.word[urn] for urn in seen}
    for topic in ("MetadataChangeLog_Versioned_v1", "PlatformEvent_v1"):
        events = ok(caller.get("/openapi/v1/events/poll", topic=topic, offsetId=0, limit=10_000, pollTimeoutSeconds=0))
        assert words_in(events) <= {world.word[urn] for urn in seen}


def run(admin, seed):
    world = World(seed)
    admin.write(*world.writes())
    callers = {name: admin.user(name, groups=GROUPS[name]) for name in USERS}
    for name, holders, grants in world.roles:
        admin.role(name, *grants, users=[h for h in holders if h != "crew"], groups=[h for h in holders if h == "crew"])
    sizes = set()
    for _ in range(2):
        for name, caller in callers.items():
            seen = world.seen_by(name)
            sizes.add(len(seen))
            for check in (check_reads, check_searches, check_lineage, check_other_doors, check_changes):
                check(world, caller, seen)
        world.shake()
        admin.write(*world.writes())
    assert sizes - {0, len(world.word)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 5))
def test_every_door_shows_what_the_rules_allow(admin, seed):
    run(admin, seed)


@pytest.mark.parametrize("few_hits", [1, 200])
def test_the_same_where_a_search_lists_its_candidates_first(admin, monkeypatch, few_hits):
    monkeypatch.setattr(search_filter, "_FEW_PERMISSION_ENTRIES", 0)
    monkeypatch.setattr(search_filter, "_FEW_WITH_COLUMNS", 0)
    monkeypatch.setattr(search_filter, "_FEW_HITS", few_hits)
    run(admin, few_hits)


def test_the_same_on_each_database(admin_on_each):
    run(admin_on_each, 100)


def test_the_same_on_opensearch(tmp_path, opensearch):
    with secured_site(tmp_path, search=opensearch) as admin:
        run(admin, 0)
