import pytest

from lakemark.sources.sql.lineage import trace
from lakemark.sources.sql.values import Table

TABLES = {
    "a": "id email",
    "b": "aid phone",
    "t": "doc",
    "x": "id p",
    "y": "id q",
    "User": "email Email",
    "Orders": "one",
    "orders": "two",
    "Users": "email",
    "users": "nick",
}


def find(parts):
    return Table(parts[-1], TABLES[parts[-1]].split() if parts[-1] in TABLES else None)


def spelt(sources):
    return " ".join(sorted(f"{table}.{column}" for table, column in sources))


def traced(sql, dialect="postgres", names=None):
    """Each column's sources, then after a bar those that are only read."""
    found = trace(sql, dialect, find, names)
    assert found.untraced == {}
    return ", ".join(map(spelt, found.columns.values())) + f" | {spelt(found.indirect)}" * bool(found.indirect)


@pytest.mark.parametrize(
    ("sql", "sources"),
    [
        ('select email, "Email" from "User"', "User.email, User.Email"),
        ("select EMAIL from A", "a.email"),
        ('select one, two from "Orders", orders', "Orders.one, orders.two"),
        ("select l.phone from a, lateral (select phone from b where b.aid = a.id) l", "b.phone | a.id b.aid"),
        ("select (select a.email || b.phone from b limit 1) v from a", "a.email b.phone"),
        ("select to_jsonb(b) j, row_to_json(b.*) r, count(*) n from b", "b.aid b.phone, b.aid b.phone, "),
        ("select email from a except select phone from b", "a.email | b.phone"),
        ("select email from a intersect select phone from b", "a.email b.phone"),
        ("select id, email from a union all (select aid, 'x' from b) order by 1", "a.id b.aid, a.email"),
        ("select * from x join y using (id)", "x.id, x.p, y.q | y.id"),
        ("select id from x natural full join y", "x.id y.id"),
        ("select j.email from ((a join b on a.id = b.aid) left join t on true) j", "a.email | a.id b.aid"),
        ("select email from a where exists (select 1 from b where aid = id) order by 1", "a.email | a.id b.aid"),
        ("select count(*) n from a group by email having max(id) > 1", " | a.email a.id"),
        ("select rank() over w r from a window w as (order by email)", "a.email"),
        (
            "select e.k, u.v from t, lateral jsonb_each(t.doc) e(k, w), a, unnest(a.id, a.email) u(i, v)",
            "t.doc, a.email | a.id",
        ),
        ("select g from a, generate_series(1, a.id) g", "a.id"),
        ("select m from (select email, id from a) s(n, m)", "a.id | a.email"),
        ("with a as (select phone email from b) select email from a", "b.phone"),
        (
            "with recursive r(u, v) as (select id, email from a union select v, u from r) select u from r",
            "a.email a.id",
        ),
        ("select v.c from a, lateral (values (a.email), (a.id)) v(c)", "a.email a.id"),
        ("select s.a.email from s.a", "a.email"),
        ("select k, z + 1 n from elsewhere where w", "elsewhere.k, elsewhere.z | elsewhere.w"),
    ],
)
def test_postgresql(sql, sources):
    assert traced(sql) == sources


@pytest.mark.parametrize(
    ("dialect", "sql", "names", "sources"),
    [
        ("mysql", "select `Users`.`email`, `users`.`NICK` from `Users` join `users`", None, "Users.email, users.nick"),
        ("mysql", "select j.v from t, json_table(t.doc, '$[*]' columns (v int path '$.a')) j", None, "t.doc"),
        ("sqlite", "select j.value, key from t, json_each(t.doc) j", None, "t.doc, t.doc"),
        ("sqlite", "select * from x join y on x.id = y.id", ["id", "p", "id:1", "q"], "x.id, x.p, y.id, y.q"),
        ("sqlite", "select * from b, x join y using (id)", None, "b.aid, b.phone, x.id, x.p, y.q | y.id"),
        ("sqlite", 'select "text" v, rowid from a', None, ", "),
        (
            "sqlite",
            "select a.id, j.*, email from a, json_each(email) j",
            list("pqrs"),
            "a.id, a.email, a.email, a.email",
        ),
        ("bigquery", "select * except (id) replace (id as email) from a", None, "a.id"),
        ("bigquery", "select v.city, doc.n from t, unnest(doc) v", None, "t.doc, t.doc"),
        (
            "snowflake",
            "select f.value:a v, v || 'x' w from \"t\", lateral flatten(input => doc) f",
            None,
            "t.doc, t.doc",
        ),
        ("spark", "select v from t lateral view explode(doc) e as v", None, "t.doc"),
        ("duckdb", "select p, id from x union all by name select id, q p from y", None, "x.p y.q, x.id y.id"),
        ("postgres", "select * from here union all select * from there", ["k"], "here.k there.k"),
        ("postgres", "with s as (select * from a) select id from s", None, "a.id"),
        ("postgres", "with s as (select distinct * from a) select id from s", None, "a.id | a.email"),
        ("postgres", "select (a).*, (b).phone from a, b", list("pqr"), "a.id, a.email, b.phone | b.aid"),
        ("snowflake", "select $2 u, s.$1 v from (select * from identifier('\"a\"')) s", None, "a.email, a.id"),
        ("snowflake", "select identifier('id'), * ilike '%mail' from table('\"a\"')", None, "a.id, a.email"),
        ("tsql", "with r as (select id from a union all select id from r) select * from r", None, "a.id"),
        ("bigquery", "select r.* from (select array_agg(a limit 1)[offset(0)] r from a)", None, "a.id, a.email"),
        ("bigquery", "select s.i from (select struct(id as i, email) s from a)", None, "a.id | a.email"),
        ("bigquery", "select id, doc.* from a, t", None, "a.id | t.doc"),
        ("bigquery", "create temp function f(z int64) as (z); select f(id) v from a; -- end", None, "a.id"),
        ("bigquery", "select v from ml.predict(model m, table a)", None, "a.email a.id"),
        ("duckdb", "select #1 u, email.upper() v, [z for z in id] w from a", None, "a.id, a.email, a.id"),
        ("duckdb", "select * exclude (y.id) from x, y", None, "x.id, x.p, y.q | y.id"),
        ("duckdb", "select n from a, (select email n)", None, "a.email"),
        ("duckdb", "select id from (unpivot a on email)", None, "a.id | a.email"),
        ("spark", "select explode(doc) as (k, v) from t", None, "t.doc, t.doc"),
    ],
)
def test_other_dialects(dialect, sql, names, sources):
    assert traced(sql, dialect, names) == sources


@pytest.mark.parametrize(
    ("sql", "sources", "why"),
    [
        ("select email from a where id !!! ( from", "a.email a.id", "cannot be parsed"),
        ("select mail from a", "a.email a.id", 'no table has the column "mail"'),
        ("select v from report()", "", "the function report"),
        ("select v from crosstab('select email from a where id > 1') c(v)", "a.email a.id", "the function crosstab"),
        ("select v from a pivot (sum(id) for email in ('x'))", "a.email a.id", "PIVOT"),
        ("select v from read_parquet('x')", "", "the function read_parquet"),
        ("select #3 from a", "a.email a.id", "position 3"),
        ("create temp table z as select id from a; select id from z", "a.id", "several queries"),
        (f"select {'struct_pack(k := ' * 20}id{').k' * 20} from a", "a.id", "too intricate"),
        ("select rank() over u from a window u as (w order by id), w as (u)", "a.id", "too intricate"),
    ],
)
def test_what_cannot_be_traced_is_named_and_keeps_every_possible_source(sql, sources, why):
    found = trace(sql, "duckdb", find, ["v"])
    assert (spelt(found.columns["v"]), why in found.untraced["v"]) == (sources, True)


def test_a_union_of_many_branches_is_traced():
    assert traced(" union all ".join(["select email from a"] * 1500)) == "a.email"
