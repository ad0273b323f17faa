from tests.support.api import ok
from tests.support.build import STAMP, column, dataset, described, owners, removed, schema

TABLE = dataset("shop.orders")
ROLE = {"name": "Privacy officer", "created": STAMP, "lastModified": STAMP}
DAVID = ("urn:li:corpuser:dkim", "corpUserInfo", {"active": True, "displayName": "David Kim"})


def called(site, name):
    return sorted(hit["urn"] for hit in ok(site.get("/v1/names", name=name))["matches"])


def test_a_name_is_found_among_hundreds_that_share_its_words(lite):
    crowd = [dataset(f"sales.sales{n}.orders") for n in range(150)]
    wanted = [dataset(f"{place}.sales.orders") for place in ("a", "z" * 50)]
    lite.write(*((urn, "schemaMetadata", schema("id", "orders")) for urn in (wanted[0], *crowd, wanted[1])))
    assert called(lite, "Sales.Orders") == wanted
    assert called(lite, "sales149.orders.id") == [column(crowd[-1], "id")]
    assert len(called(lite, "id")) == 100


def test_odd_names_display_names_and_removed_entities_are_found(lite):
    odd = {name: dataset(f"odd.{name}") for name in ("NOT", "-x", "a:b", "health:ill", "***", "größe")}
    board = "urn:li:dashboard:(looker,weekly_42)"
    lite.write(*map(described, odd.values()), described(TABLE, name="All sales"), described(dataset("old.gone")))
    lite.write(removed(dataset("old.gone")), (board, "status", {"removed": False}))
    lite.write((TABLE, "schemaMetadata", schema("a.b.c")))
    assert {name: called(lite, name) for name in odd} == {name: [urn] for name, urn in odd.items()}
    assert called(lite, "all sales") == called(lite, "shop.orders") == [TABLE]
    assert called(lite, "b.c") == called(lite, "orders.a.b.c") == [column(TABLE, "a.b.c")]
    assert (called(lite, "gone"), called(lite, "weekly_42"), called(lite, "")) == ([dataset("old.gone")], [board], [])


def change(site, **body):
    return {one["name"]: one["roles"] for one in ok(site.post("/v1/owners", {"urn": TABLE, **body}))["owners"]}


def test_owners_are_added_and_removed_by_role(site):
    site.write(DAVID, ("urn:li:ownershipType:dpo", "ownershipTypeInfo", ROLE), (TABLE, "ownership", owners("ana")))
    change(site, add=["dkim"], role="Data steward")
    assert change(site, add=["David Kim"], role="privacy officer")["David Kim"] == ["Data steward", "Privacy officer"]
    assert change(site, remove=["dkim"], role="steward")["David Kim"] == ["Privacy officer"]
    assert change(site, add=["ana"], remove=["ana", "David Kim"], role="business")["ana"][-1] == "Business owner"
    assert change(site, remove=["ana", "David Kim"]) == {}


def test_an_unknown_owner_is_refused_with_the_near_match(lite):
    lite.write(DAVID, described(TABLE), (TABLE, "schemaMetadata", schema("id")))
    head = lite.head()
    for name in ("david kim", "Davd Kim", "dkin", "david", "urn:li:corpuser:dkin"):
        reply = lite.post("/v1/owners", {"urn": TABLE, "add": ["dkim", name]})
        assert (reply.status_code, '"David Kim"' in reply.json()["detail"]) == (404, True)
    for body in ({"role": "boss"}, {"urn": column(TABLE, "id")}, {"add": [TABLE]}, {"add": [" "], "create": True}):
        assert lite.post("/v1/owners", {"urn": TABLE, "add": ["dkim"], **body}).status_code == 400
    assert lite.head() == head
    assert change(lite, add=["dkin"], create=True) == {"dkin": ["Technical owner"]}
