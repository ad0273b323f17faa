"""What one door refuses, no other stores."""

import pytest

from tests.support.api import ok
from tests.support.graphql import refusal
from tests.support.parity import ASPECT_WRITERS, TABLE

TIER = "urn:li:structuredProperty:tier"
DEFINITION = {
    "qualifiedName": "tier",
    "valueType": "urn:li:dataType:datahub.string",
    "entityTypes": ["urn:li:entityType:datahub.dataset"],
    "allowedValues": [{"value": {"string": "gold"}}, {"value": {"string": "silver"}}],
}
UPSERT = """mutation($input: UpsertStructuredPropertiesInput!) {
  upsertStructuredProperties(input: $input) { properties { structuredProperty { urn } } }
}"""


def assert_refused(admin, send, cause):
    head, response = admin.head(), send()
    assert response.status_code in (400, 422), response.text
    assert cause in response.text
    assert admin.head() == head


@pytest.fixture
def domains(admin):
    """Truedat's ids of the domain `a`, and of `b` inside it."""
    a = ok(admin.post("/api/domains", {"domain": {"name": "a"}}))["data"]["id"]
    return a, ok(admin.post("/api/domains", {"domain": {"name": "b", "parent_id": a}}))["data"]["id"]


@pytest.mark.parametrize("door", [*ASPECT_WRITERS, "truedat"])
def test_a_cycle_of_domains_is_refused(admin, domains, door):
    a, b = domains
    if door == "truedat":
        body = {"domain": {"parent_id": b}}
        assert_refused(admin, lambda: admin.request("PUT", f"/api/domains/{a}", json=body), "parent_id")
    else:
        value = {"name": "a", "parentDomain": "urn:li:domain:b"}
        assert_refused(
            admin, lambda: ASPECT_WRITERS[door](admin, "urn:li:domain:a", "domainProperties", value), "cycle"
        )


def test_a_cycle_of_domains_is_refused_within_one_batch(admin):
    def inside(name, parent):
        return f"urn:li:domain:{name}", "domainProperties", {"name": name, "parentDomain": f"urn:li:domain:{parent}"}

    assert_refused(admin, lambda: admin.try_write(inside("a", "b"), inside("b", "a")), "cycle")


@pytest.mark.parametrize("door", ASPECT_WRITERS)
def test_a_structured_property_takes_only_what_its_definition_allows(admin, door):
    def assign(*values):
        value = {"properties": [{"propertyUrn": TIER, "values": list(values)}]}
        return ASPECT_WRITERS[door](admin, TABLE, "structuredProperties", value)

    admin.write((TIER, "propertyDefinition", DEFINITION))
    for values in ([{"string": "tin"}], [{"double": 1.0}], [{"string": "gold"}, {"string": "silver"}]):
        assert_refused(admin, lambda values=values: assign(*values), TIER)
    ok(assign({"string": "gold"}))
    assert admin.aspect(TABLE, "structuredProperties")["properties"][0]["values"] == [{"string": "gold"}]


def test_graphql_refuses_the_same_values(admin):
    admin.write((TIER, "propertyDefinition", DEFINITION))
    gold, silver = {"stringValue": "gold"}, {"stringValue": "silver"}
    for values in ([{"stringValue": "tin"}], [{"numberValue": 1.0}], [gold, silver]):
        given = {
            "assetUrn": TABLE,
            "structuredPropertyInputParams": [{"structuredPropertyUrn": TIER, "values": values}],
        }
        code, message = refusal(admin, UPSERT, input=given)
        assert code == 400
        assert TIER in message
