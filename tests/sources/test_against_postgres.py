"""View lineage against what PostgreSQL itself computes and records."""

import random

import pytest

from tests.support.api import ok
from tests.support.databases import column_urn, crawl, load_script, postgres_rows, register, table_urn

TABLES = ["a", '"A"', "b"]
COLUMNS = ["v", '"V"', '"w x"']


class Grammar:
    """Every query has one row, whatever the tables' texts are, and the columns `id` and those of `COLUMNS`."""

    def __init__(self, rng):
        self.rng, self.aliases = rng, (f"t{n}" if n % 3 else f'"T{n - 1}"' for n in range(2, 10_000))

    def value(self, seen, depth):
        alias, name = self.rng.choice(seen), self.rng.choice(COLUMNS)
        inner, table = next(self.aliases), self.rng.choice(TABLES)
        forms = [
            lambda: f"{alias}.{name}",
            lambda: "'fixed'::text",
            lambda: f"to_jsonb({alias})::text",
            lambda: f"row_to_json({alias}.*)::text",
            lambda: f"max({alias}.{name}) OVER ()",
            lambda: f"({self.value(seen, depth - 1)} || {self.value(seen, depth - 1)})",
            lambda: f"CASE WHEN {alias}.{name} LIKE 'new%' THEN 'yes' ELSE {self.value(seen, depth - 1)} END",
            lambda: (
                f"(SELECT {self.value([*seen, inner], depth - 1)} FROM {table} {inner} WHERE {inner}.id = {alias}.id)"
            ),
            lambda: f"(SELECT string_agg({inner}.e, '') FROM unnest(ARRAY[{alias}.{name}]) {inner}(e))",
        ]
        return self.rng.choice(forms if depth > 0 else forms[:4])()

    def item(self, seen, depth):
        alias, names = next(self.aliases), ", ".join(["id", *self.rng.sample(COLUMNS, 3)])
        forms = [
            lambda: f"{self.rng.choice(TABLES)} {alias}",
            lambda: f"{self.rng.choice(TABLES)} {alias}({names})",
            lambda: f"({self.query([], depth - 1)}) {alias}({names})",
            lambda: f"LATERAL ({self.query(seen, depth - 1)}) {alias}",
        ]
        if seen:
            arrays = ", ".join(f"ARRAY[{self.rng.choice(seen)}.{name}]" for name in COLUMNS)
            forms.append(lambda: f"unnest(ARRAY[1], {arrays}) {alias}({names})")
        return alias, self.rng.choice(forms if depth > 0 else forms[:2])()

    def query(self, outer, depth):
        seen, items = list(outer), []
        for _ in range(self.rng.randint(1, 2)):
            alias, item = self.item(seen, depth)
            items.append(f"{item} ON {alias}.id = {seen[-1]}.id" if items else item)
            seen.append(alias)
        listed = ", ".join(f"{self.value(seen, depth)} AS {name}" for name in COLUMNS)
        select = f"SELECT {seen[-1]}.id, {listed} FROM {' JOIN '.join(items)}"
        other, cte = (lambda: self.query(outer, depth - 1)), next(self.aliases)
        forms = [
            lambda: select,
            lambda: f"SELECT {seen[-1]}.* FROM {' JOIN '.join(items)}",
            lambda: f"WITH {cte} AS ({select}) SELECT * FROM {cte}",
            lambda: f"({select}) EXCEPT (SELECT 2, v, v, v FROM ({other()}) {cte})",
            lambda: (
                "SELECT id, "
                + ", ".join(f"string_agg({name}, '' ORDER BY {name}) AS {name}" for name in COLUMNS)
                + f" FROM (({select}) UNION ALL ({other()})) {cte} GROUP BY id"
            ),
        ]
        return self.rng.choice(forms if depth > 0 else forms[:3])()


@pytest.mark.parametrize("seed", range(2))
def test_each_column_whose_values_follow_a_source_s_has_an_edge_from_it(lite, new_postgres, seed):
    url, grammar, views = new_postgres(), Grammar(random.Random(seed)), [f"view{n}" for n in range(60)]
    sources = [(table, name) for table in TABLES for name in COLUMNS]
    # Compiling these queries would take minutes.
    postgres_rows(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET jit = off")
    for table in TABLES:
        postgres_rows(url, f"CREATE TABLE {table} (id int, {', '.join(f'{name} text' for name in COLUMNS)})")
        postgres_rows(url, f"INSERT INTO {table} VALUES (1, 'old', 'old', 'old')")
    postgres_rows(url, "; ".join(f"CREATE VIEW {view}(c0, c1, c2, c3) AS {grammar.query([], 2)}" for view in views))
    assert crawl(lite, register(lite, url, name="db", instance=""))["report"]["warnings"] == []

    def cells():
        rows = postgres_rows(url, " UNION ALL ".join(f"SELECT '{view}', * FROM {view}" for view in views))
        return {(view, f"c{at}"): cell for view, *row in rows for at, cell in enumerate(row)}

    def urn(table, name):
        return column_urn(table_urn(f"{url.rpartition('/')[2]}.public.{table.strip(chr(34))}"), name.strip('"'))

    before, follows, edges = cells(), 0, 0
    for table, name in sources:
        postgres_rows(url, f"UPDATE {table} SET {name} = 'new'")
        changed = {urn(*cell) for cell, value in cells().items() if value != before[cell]}
        postgres_rows(url, f"UPDATE {table} SET {name} = 'old'")
        found = set(lite.depths(urn(table, name), "downstream"))
        assert changed - found == set()
        follows, edges = follows + len(changed), edges + len(found)
    # An edge from everything to everything would pass too.
    assert 100 < follows <= edges < 1.2 * follows


@pytest.mark.parametrize("script", ["pagila.sql", "adventureworks.sql"])
def test_a_column_s_impact_has_every_view_that_postgresql_knows_to_depend_on_it(
    lite, new_postgres, public_data, script
):
    url = load_script(new_postgres(), public_data / "schemas" / script)
    crawl(lite, register(lite, url, name="db", instance=""))
    rows = postgres_rows(
        url,
        "SELECT t.relnamespace::regnamespace || '.' || t.relname, a.attname, array_agg(DISTINCT v.relname::text)"
        " FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid AND d.classid = 'pg_rewrite'::regclass"
        " JOIN pg_class v ON v.oid = r.ev_class JOIN pg_class t ON t.oid = d.refobjid AND t.oid <> v.oid"
        " JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid"
        " WHERE v.relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema') GROUP BY 1, 2",
    )
    assert len(rows) > 40
    for table, name, views in rows:
        impact = ok(lite.get("/v1/impact", urn=column_urn(table_urn(f"{url.rpartition('/')[2]}.{table}"), name)))
        found = {one["path"][3] for one in impact["dependents"] if one["depth"] == 1 and one["certain"]}
        assert found == set(views), (table, name)
