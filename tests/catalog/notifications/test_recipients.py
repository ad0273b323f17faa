"""Who is told, and that nobody hears of what they may not see."""

from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.notifications.recipients import LoginMode, rights_of, stored_login_mode
from tests.support.api import ok
from tests.support.build import column, dataset, described, field, owners, removed, schema, tags, upstreams
from tests.support.notices import look, news, told, watch
from tests.support.quality import checked
from tests.support.secured import METALAKE

RAW, MIDDLE, MART = map(dataset, ("raw", "middle", "mart"))
HIVE = "urn:li:dataPlatform:hive"
READ = ("read", METALAKE)


def chain(admin):
    admin.write(
        described(RAW), (MIDDLE, "upstreamLineage", upstreams(RAW)), (MART, "upstreamLineage", upstreams(MIDDLE))
    )


def test_the_nearest_owners_are_told_and_a_group_through_its_members(admin):
    ana, bo, cy, di = (admin.user(n, READ, groups=["team"] if n == "bo" else []) for n in ("ana", "bo", "cy", "di"))
    team = {"owners": [{"owner": "urn:li:corpGroup:team", "type": "DATAOWNER"}]}
    admin.write(described(RAW), described(MART), (HIVE, "ownership", owners("ana")), (MART, "ownership", team))
    admin.write(("urn:li:corpuser:cy", "groupMembership", {"groups": ["urn:li:corpGroup:team"]}))
    for table, counts in ((MART, [0, 1, 1, 0]), (RAW, [1, 0, 0, 0])):
        admin.write(*checked(str(counts[0]), table, "FAILURE"))
        look(admin)
        assert [len(told(one)) for one in (ana, bo, cy, di)] == counts


def test_a_hidden_table_is_not_named_and_ends_a_path(admin):
    chain(admin)
    people = [
        admin.user(f"u{n}", READ, *(("read", t, "deny") for t in hidden))
        for n, hidden in enumerate([(), [RAW], [MIDDLE]])
    ]
    for person in people:
        watch(person, MART)
    assert people[1].post("/v1/watches", {"urn": RAW}).status_code == 404
    admin.write(*checked("unique", RAW, "FAILURE"))
    look(admin)
    assert [len(told(person)) for person in people] == [1, 0, 0]
    admin.write(removed(RAW))
    look(admin)
    assert [len(told(person)) for person in people] == [1, 0, 0]
    admin.write(removed(RAW, False), *checked("again", RAW, "FAILURE"), *checked("own", MART, "FAILURE"))
    look(admin)
    assert ok(people[1].get("/v1/inbox"))["messages"][0]["title"] == "mart is failing"


def test_a_hidden_column_stays_hidden_when_it_fails_changes_or_goes(admin):
    def columns(type_):
        return RAW, "schemaMetadata", schema("id", field("salary", nativeDataType=type_, globalTags=tags("pii")))

    admin.write(columns("text"), (MART, "upstreamLineage", upstreams(RAW)))
    ana = admin.user("ana", READ, ("read", "pii", "deny"))
    look(admin)
    for person in (ana, admin):
        watch(person, RAW, MART)
    for writes in (
        checked("positive", RAW, "FAILURE", field=column(RAW, "salary")),
        [columns("int")],
        [(RAW, "schemaMetadata", schema("id"))],
    ):
        admin.write(*writes)
        assert (len(news(admin)), told(ana)) == (1, [])


def test_what_has_been_hidden_since_leaves_the_inbox_and_its_count(admin):
    chain(admin)
    ana = admin.user("ana", READ)
    watch(ana, MART)
    admin.write(*checked("first", RAW, "FAILURE"), *checked("second", MIDDLE, "FAILURE"))
    look(admin)
    admin.role("no-raw", ("read", RAW, "deny"), users=["ana"])
    page = ok(ana.get("/v1/inbox"))
    assert (page["unread"], page["messages"][0]["title"], "raw" in str(page)) == (1, "middle is failing", False)
    admin.role("no-middle", ("read", MIDDLE, "deny"), users=["ana"])
    assert told(ana) == []


def test_a_new_account_inherits_nothing_from_a_deleted_one(admin):
    chain(admin)
    watch(admin.user("ana", READ), MART)
    admin.write(*checked("unique", RAW, "FAILURE"))
    look(admin)
    ok(admin.request("DELETE", "/v1/users/ana"))
    ana = admin.user("ana")
    admin.role("again", READ, users=["ana"])
    assert (told(ana), ok(ana.get("/v1/watches"))["watches"]) == ([], [])


def test_whoever_might_be_in_a_group_is_denied_what_that_is(admin):
    chain(admin)
    admin.role("readers", READ, users=["ana", "bo"])
    admin.role("contractors", ("read", RAW, "deny"), groups=["contractors"])
    admin.user("bo", password="a long enough password")
    store = admin.site.services.store

    def seen(name, mode):
        def read(db):
            caller = rights_of(db, mode, f"urn:li:corpuser:{name}")
            return caller and set(Snapshot(db, store.registry, caller).by_urns([RAW, MART]))

        return store.snapshot(read)

    assert [seen(name, LoginMode.PROVIDER) for name in ("ana", "bo", "cy")] == [{MART}, {RAW, MART}, set()]
    assert seen("ana", LoginMode.ACCOUNTS) is None
    assert store.snapshot(stored_login_mode) is LoginMode.ACCOUNTS
