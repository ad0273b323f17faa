"""Finding by what tags, terms, owners, domains and ancestors are called now."""

from contextlib import nullcontext

import pytest

from tests.support.build import column, dataset, described, field, owners, schema, tags, terms
from tests.support.in_process import open_site
from tests.support.opensearch import shared_opensearch
from tests.support.secured import METALAKE, secured_site
from tests.support.server import Server

ORDERS, OTHER, ODD = dataset("orders"), dataset("x.orders"), dataset("p.d.t-1", "bigquery")
FOLDER, TERM, DOMAIN = "urn:li:container:c1", "urn:li:glossaryTerm:t1", "urn:li:domain:d1"
GROUP = "urn:li:corpGroup:g1"


def named(urn, name):
    aspect, value = {
        "container": ("containerProperties", {"name": name}),
        "domain": ("domainProperties", {"name": name}),
        "glossaryTerm": ("glossaryTermInfo", {"name": name, "definition": "", "termSource": "INTERNAL"}),
        "corpuser": ("corpUserInfo", {"displayName": name, "active": True}),
        "corpGroup": ("corpGroupInfo", {"displayName": name, "admins": [], "members": [], "groups": []}),
        "dataPlatform": ("dataPlatformInfo", {"name": name, "type": "OTHERS", "datasetNameDelimiter": "."}),
    }[urn.split(":")[2]]
    return urn, aspect, value


@pytest.fixture(
    params=[nullcontext, pytest.param(shared_opensearch, marks=pytest.mark.heavy)], ids=["embedded", "opensearch"]
)
def site(request, tmp_path):
    with request.param() as search, open_site(tmp_path, search=search, search_wait=60) as opened:
        opened.write(
            *(described(urn) for urn in (ORDERS, OTHER, ODD)),
            (ORDERS, "schemaMetadata", schema("id")),
            (ORDERS, "container", {"container": FOLDER}),
            (ORDERS, "globalTags", tags("dbt:daily", "pii")),
            (OTHER, "globalTags", tags("non_pii")),
            (ORDERS, "glossaryTerms", terms("t1", "Finance.Revenue")),
            (ORDERS, "domains", {"domains": [DOMAIN]}),
            (ORDERS, "ownership", {"owners": [*owners("ic", "zoe")["owners"], {"owner": GROUP, "type": "DATAOWNER"}]}),
        )
        yield opened


def tables(site, text):
    return site.found(text, kind="dataset")


def strictly(site, text, entity="dataset"):
    found = site.action("entities", "search", input=text, entity=entity, start=0, count=10)
    return [one["entity"] for one in found["entities"]]


def test_a_label_finds_its_carriers_by_its_name_of_today(site):
    labels = {TERM: "term", DOMAIN: "domain", "urn:li:corpuser:ic": "owner", GROUP: "owner"}
    for urn, qualifier in labels.items():
        site.write(named(urn, "Ian Chen"))
        queries = (f'{qualifier}:"Ian Chen"', f"{qualifier}:chen", f"{qualifier}:ch*", "ian chen", '"ian chen"')
        assert [tables(site, text) for text in queries] == [[ORDERS]] * 5, urn
        assert tables(site, "orders -chen") == [OTHER]
        site.write(named(urn, "Marketing"))
        assert [tables(site, text) for text in queries] == [[]] * 5, urn
        assert tables(site, f"{qualifier}:marketing") == tables(site, f"{qualifier}:{urn}") == [ORDERS]
    assert tables(site, "owner:ic") == strictly(site, "glossaryTerms:t1") == [ORDERS]


def test_a_renamed_tag_answers_to_its_new_name_and_its_urn(site):
    rename = {"updates": [{"@type": "rename", "newName": "personal"}]}
    site.write(("urn:li:tag:pii", "tagProperties", {"name": "pii"}), (OTHER, "globalTags", tags()))
    assert site.request("PUT", "/api/metalakes/default/tags/pii", json=rename).status_code == 200
    assert [tables(site, text) for text in ("tag:personal", "personal", "tag:urn:li:tag:pii")] == [[ORDERS]] * 3
    assert strictly(site, "personal") == [ORDERS]
    assert site.found("tag:pii") == site.found("pii") == strictly(site, "pii") == []


def test_a_tag_s_name_can_have_a_colon_and_a_whole_name_is_preferred(site):
    assert site.found("tag:dbt:daily") == site.found("tag:pii") == [ORDERS, column(ORDERS, "id")]
    assert tables(site, "tag:non") == [OTHER]
    assert tables(site, "-tag:*") == [ODD]


def test_an_ancestor_s_name_finds_and_ranks_but_not_for_scripts(site):
    site.write(described(OTHER, "Of the many kinds that there are, " * 6 + "not those of sales"))
    for ancestor in (FOLDER, "urn:li:dataPlatform:bigquery"):
        site.write(named(ancestor, "sales"))
    assert (site.found("sales orders"), site.search("sales orders")["relaxed"]) == ([ORDERS, OTHER], None)
    assert set(tables(site, "sales")) == {ORDERS, OTHER, ODD}
    assert (strictly(site, "sales"), strictly(site, "zoe")) == ([OTHER], [])
    site.write(named(FOLDER, "archive"))
    assert (site.found("sales orders"), site.found("archive orders")) == ([OTHER], [ORDERS])


def test_of_two_tables_of_one_name_a_short_description_outranks_an_ancestor_s_name(site):
    """A table that no source has named is ranked by the last part of its path, so both are called "orders"."""
    site.write(described(OTHER, "Of the many kinds that there are, not those of sales"), named(FOLDER, "sales"))
    assert site.found("sales orders") == [OTHER, ORDERS]


def test_what_is_only_named_is_found_while_it_is_in_use(site):
    wanted = {"daily": "tag:dbt:daily", "revenue": "glossaryTerm:Finance.Revenue", "zoe": "corpuser:zoe"}
    for text, urn in wanted.items():
        assert set(site.found(text)) == {f"urn:li:{urn}", ORDERS}
    assert len(site.found(kind="tag")) == 3
    assert strictly(site, "*", "tag") == []
    site.write((ORDERS, "globalTags", tags()))
    assert (site.found("daily"), site.found(kind="tag")) == ([], ["urn:li:tag:non_pii"])


@pytest.mark.heavy
@pytest.mark.parametrize("is_exact", [True, False])
def test_values_escaped_by_datahub_s_query_builder(site, is_exact):
    from datahub.utilities.search_utils import ElasticsearchQueryBuilder, LogicalOperator, SearchField

    site.write(described(ODD, customProperties={"path": 'a\\"(b)*'}))
    for name, value, wanted in (
        ("platform.keyword", "urn:li:dataPlatform:bigquery", ODD),
        ("urn", ODD, ODD),
        ("customProperties", 'path=a\\"(b)*', ODD),
        ("tags", "urn:li:tag:dbt:daily", ORDERS),
    ):
        query = ElasticsearchQueryBuilder(LogicalOperator.AND).add_field_match(SearchField(name), value, is_exact)
        assert strictly(site, query.build()) == [wanted], query.build()
        query = ElasticsearchQueryBuilder().add_field_not_match(SearchField(name), value, is_exact)
        assert set(strictly(site, query.build())) == {ORDERS, OTHER, ODD} - {wanted}


def test_hidden_labels_and_ancestors_match_nothing(tmp_path):
    with secured_site(tmp_path) as admin:
        admin.write(
            ("urn:li:tag:merger", "tagProperties", {"name": "merger"}),
            (ORDERS, "globalTags", tags("merger")),
            named(FOLDER, "layoffs"),
            (OTHER, "container", {"container": FOLDER}),
            (OTHER, "ownership", owners("zoe")),
            (OTHER, "schemaMetadata", schema(field("id", globalTags=tags("severance")))),
        )
        grants = [{"privilege": "read", "urn": urn, "effect": "deny"} for urn in (FOLDER, "urn:li:tag:merger")]
        bob = admin.user("bob", ("read", METALAKE))
        admin.request("POST", "/v1/roles", json={"name": "r", "grants": grants, "users": ["bob"]}).raise_for_status()
        assert bob.found("orders") == [ORDERS]
        by_tag = ("merger", "tag:merger", "tags:merger", "tag:urn:li:tag:merger", "tags:urn:li:tag:mer*")
        for text in (*by_tag, "layoffs", "zoe", "severance"):
            assert (bool(admin.found(text)), bob.found(text)) == (True, []), text


@pytest.mark.slow
def test_on_the_demo_a_tag_in_a_query_finds_what_the_filter_does(tmp_path):
    with Server(tmp_path, "--demo") as demo:
        found = demo.found("tag:pii", limit=100)
        assert set(found) == set(demo.found(tag="pii", limit=100))
        assert sum(urn.startswith("urn:li:schemaField:") for urn in found) >= 10
