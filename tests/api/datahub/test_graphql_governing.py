"""Domains, the glossary, data products, links, documents, forms and stages, through GraphQL."""

import pytest

from tests.support.build import column, dataset, described, schema
from tests.support.graphql import ask, call, refused
from tests.support.secured import METALAKE, secured_site

TABLE, OTHER = dataset("shop.orders"), dataset("shop.eu.people")
STAMP = {"time": 1, "actor": "urn:li:corpuser:ana"}


@pytest.fixture
def shop(site):
    site.write(described(TABLE, "Orders"), described(OTHER, "People"))
    return site


@pytest.fixture
def admin(tmp_path):
    with secured_site(tmp_path / "data") as opened:
        opened.write(described(TABLE), described(OTHER))
        yield opened


def urns_in(items):
    return [one["urn"] for one in items]


def test_domains_are_created_listed_moved_and_deleted(shop):
    def listed(**given):
        return urns_in(call(shop, "listDomains", "{ domains { urn } }", input=given)["domains"])

    sales = call(shop, "createDomain", input={"id": "s 1", "name": "Sales"})
    north = call(shop, "createDomain", input={"name": "North", "parentDomain": sales})
    assert (sales, listed(), listed(parentDomain=sales)) == ("urn:li:domain:s 1", [sales], [north])
    assert refused(shop, "createDomain", input={"id": "s 1", "name": "Other"}) == 409
    assert refused(shop, "createDomain", input={"name": "sales"}) == 409
    assert refused(shop, "moveDomain", input={"resourceUrn": sales, "parentDomain": north}) == 400
    assert refused(shop, "deleteDomain", urn=sales) == 409
    assert refused(shop, "deleteDomain", urn=TABLE) == 400
    call(shop, "moveDomain", input={"resourceUrn": north})
    call(shop, "updateName", input={"urn": north, "name": "West"})
    assert (listed(), listed(query="wes")) == ([sales, north], [north])
    call(shop, "setDomain", entityUrn=TABLE, domainUrn=sales)
    call(shop, "deleteDomain", urn=sales)
    assert listed() == [north]
    assert call(shop, "dataset", "{ description domain { domain { urn } } }", urn=TABLE) == {
        "description": "Orders",
        "domain": None,
    }


def test_the_glossary_is_built_and_taken_apart(shop):
    def top():
        return urns_in(call(shop, "getRootGlossaryTerms", "{ terms { urn } }", input={})["terms"])

    group = call(shop, "createGlossaryNode", input={"name": "People"})
    email = call(shop, "createGlossaryTerm", input={"id": "email", "name": "E-mail", "parentNode": group})
    contact = call(shop, "createGlossaryTerm", input={"name": "Contact", "description": "A way to reach one"})
    assert (email, top()) == ("urn:li:glossaryTerm:email", [contact])
    related = {"urn": email, "termUrns": [contact], "relationshipType": "isA"}
    call(shop, "addRelatedTerms", input=related)
    assert shop.aspect(email, "glossaryRelatedTerms") == {"isRelatedTerms": [contact]}
    assert refused(shop, "addRelatedTerms", input={**related, "termUrns": [email]}) == 400
    call(shop, "removeRelatedTerms", input=related)
    assert shop.aspect(email, "glossaryRelatedTerms") == {"isRelatedTerms": []}
    call(shop, "updateParentNode", input={"resourceUrn": contact, "parentNode": group})
    assert top() == []
    call(shop, "deleteGlossaryEntity", urn=group)
    assert top() == [contact, email]


def test_an_asset_moves_between_data_products(shop):
    def held(urn):
        found = call(shop, "listDataProductAssets", "{ searchResults { entity { urn } } }", urn=urn, input={})
        return {hit["entity"]["urn"] for hit in found["searchResults"]}

    first, second = (
        call(shop, "createDataProduct", "{ urn }", input={"properties": {"name": name}})["urn"] for name in "ab"
    )
    assert held(first) == set()
    call(shop, "batchSetDataProduct", input={"dataProductUrn": first, "resourceUrns": [TABLE, OTHER]})
    call(shop, "batchSetDataProduct", input={"dataProductUrn": second, "resourceUrns": [TABLE]})
    assert (held(first), held(second)) == ({OTHER}, {TABLE})
    call(shop, "batchAddToDataProducts", input={"dataProductUrns": [first], "resourceUrns": [TABLE]})
    call(shop, "batchRemoveFromDataProducts", input={"dataProductUrns": [first], "resourceUrns": [OTHER]})
    assert (held(first), held(second)) == ({TABLE}, {TABLE})
    changed = call(
        shop, "updateDataProduct", "{ properties { name description } }", urn=first, input={"description": "x"}
    )
    assert changed == {"properties": {"name": "a", "description": "x"}}
    call(shop, "deleteDataProduct", urn=first)
    assert not shop.exists(first)


def test_links_are_known_by_url_and_label(shop):
    def labels():
        return [one["description"] for one in shop.aspect(TABLE, "institutionalMemory")["elements"]]

    link = {"resourceUrn": TABLE, "linkUrl": "https://example.com", "label": "Wiki"}
    call(shop, "addLink", input=link)
    assert refused(shop, "addLink", input=link) == 409
    call(shop, "upsertLink", input={**link, "settings": {"showInAssetPreview": True}})
    call(shop, "addLink", input={**link, "label": "Runbook"})
    renaming = {**link, "currentUrl": link["linkUrl"], "currentLabel": "Wiki", "label": "Guide"}
    call(shop, "updateLink", input=renaming)
    assert (labels(), refused(shop, "updateLink", input=renaming)) == (["Guide", "Runbook"], 404)
    call(shop, "removeLink", input={**link, "label": "Guide"})
    assert labels() == ["Runbook"]


def new_document(site, id_, **more):
    return call(site, "createDocument", input={"id": id_, "contents": {"text": "How to"}, **more})


def documents(site, **given):
    found = call(site, "searchDocuments", "{ total documents { urn } }", input=given)
    assert found["total"] == len(found["documents"])
    return set(urns_in(found["documents"]))


def test_documents_are_written_nested_found_and_deleted(shop):
    top = new_document(shop, "top", subType="FAQ")
    child = new_document(shop, "child", parentDocument=top, relatedAssets=[TABLE], title="Refunds")
    aside = new_document(shop, "aside", relatedAssets=[TABLE], settings={"showInGlobalContext": False})
    assert shop.aspect(top, "documentSettings")["showInGlobalContext"] is True
    assert documents(shop) == documents(shop, sourceType="NATIVE") == {top, child}
    assert documents(shop, rootOnly=True) == documents(shop, types=["FAQ"]) == {top}
    assert documents(shop, parentDocuments=[top]) == documents(shop, query="refunds") == {child}
    about = "{ all: relatedDocuments { total } top: relatedDocuments(input: {rootOnly: true}) { documents { urn } } }"
    assert call(shop, "dataset", about, urn=TABLE) == {"all": {"total": 2}, "top": {"documents": [{"urn": aside}]}}
    assert refused(shop, "moveDocument", input={"urn": top, "parentDocument": child}) == 400
    assert refused(shop, "createDocument", input={"id": "top", "contents": {"text": ""}}) == 409
    call(shop, "updateDocumentContents", input={"urn": child, "contents": {"text": "Ask"}})
    call(shop, "updateDocumentStatus", input={"urn": child, "state": "PUBLISHED"})
    read = call(
        shop, "document", "{ info { title } parentDocuments { count } changeHistory { changeType } }", urn=child
    )
    assert (read["info"], read["parentDocuments"]) == ({"title": "Refunds"}, {"count": 1})
    assert [one["changeType"] for one in read["changeHistory"]] == ["STATE_CHANGED", "TEXT_CHANGED", "CREATED"]
    call(shop, "updateDocumentSubType", input={"urn": top})
    call(shop, "deleteDocument", urn=child)
    assert (documents(shop), documents(shop, types=["FAQ"])) == ({top}, set())


def test_a_limited_user_neither_sees_nor_loses_what_is_hidden(admin):
    draft = new_document(admin, "draft")
    guide = new_document(admin, "guide", state="PUBLISHED", relatedAssets=[TABLE, OTHER])
    product = call(admin, "createDataProduct", "{ urn }", input={"properties": {"name": "Shop"}})["urn"]
    call(admin, "batchSetDataProduct", input={"dataProductUrn": product, "resourceUrns": [TABLE, OTHER]})
    ana = admin.user("ana", ("write", METALAKE), ("read", OTHER, "deny"))
    own = new_document(ana, "own")
    assert (documents(ana), documents(admin)) == ({guide, own}, {guide, draft})
    assert call(ana, "listDataProductAssets", "{ total }", urn=product, input={}) == {"total": 1}
    folder = call(
        ana, "browse", "{ total groups { name } }", input={"type": "DATASET", "path": ["prod", "hive", "shop"]}
    )
    assert folder == {"total": 1, "groups": []}
    call(ana, "updateDocumentRelatedEntities", input={"urn": guide, "relatedAssets": []})
    call(ana, "batchSetDataProduct", input={"resourceUrns": [TABLE]})
    assert admin.aspect(guide, "documentInfo")["relatedAssets"] == [{"asset": OTHER}]
    assert [one["destinationUrn"] for one in admin.aspect(product, "dataProductProperties")["assets"]] == [OTHER]
    assert refused(ana, "addLink", input={"resourceUrn": OTHER, "linkUrl": "x", "label": "x"}) == 404
    bob = admin.user("bob", ("read", METALAKE))
    assert refused(bob, "deleteDocument", urn=guide) == 403
    assert refused(bob, "createDomain", input={"name": "Mine"}) == 403
    assert refused(bob, "batchSetDataProduct", input={"dataProductUrn": product, "resourceUrns": [TABLE]}) == 403
    assert refused(bob, "raiseIncident", input={"type": "SQL", "resourceUrn": TABLE}) == 403


def test_browse_goes_through_stated_and_derived_folders(shop):
    def folder(*path):
        selection = "{ total entities { urn } groups { name count } metadata { totalNumEntities } }"
        found = call(shop, "browse", selection, input={"type": "DATASET", "path": path})
        return urns_in(found["entities"]), {one["name"]: one["count"] for one in found["groups"]}

    assert (folder(), folder("prod", "hive", "shop")) == (([], {"prod": 2}), ([TABLE], {"eu": 1}))
    shop.write((TABLE, "browsePaths", {"paths": ["/prod/a", "/prod/b"]}))
    assert (folder(), folder("prod", "a")) == (([], {"prod": 2}), ([TABLE], {}))


def test_a_form_is_assigned_by_name_and_by_filter_and_leaves_nothing_behind(shop):
    def asked(urn):
        held = call(shop, "dataset", "{ forms { incompleteForms { incompletePrompts { id } } } }", urn=urn)["forms"]
        return [[one["id"] for one in form["incompletePrompts"]] for form in held["incompleteForms"]] if held else []

    params = {"urn": "urn:li:structuredProperty:days"}
    prompt = {"id": "p", "title": "How long?", "type": "STRUCTURED_PROPERTY", "structuredPropertyParams": params}
    assert refused(shop, "createForm", "{ urn }", input={"name": "Twice", "prompts": [prompt, prompt]}) == 400
    form = call(shop, "createForm", "{ urn }", input={"name": "Retention", "prompts": [prompt]})["urn"]
    call(shop, "batchAssignForm", input={"formUrn": form, "entityUrns": [TABLE, TABLE]})
    call(shop, "createDynamicFormAssignment", input={"formUrn": form, "orFilters": [{"and": []}]})
    assert (asked(TABLE), asked(OTHER)) == ([["p"]], [])
    hive = [{"and": [{"field": "platform.keyword", "values": ["urn:li:dataPlatform:hive"]}]}]
    call(shop, "createDynamicFormAssignment", input={"formUrn": form, "orFilters": hive})
    call(shop, "batchRemoveForm", input={"formUrn": form, "entityUrns": [TABLE]})
    assert (asked(TABLE), asked(OTHER)) == ([], [["p"]])
    changed = call(shop, "updateForm", "{ info { prompts { id } } }", input={"urn": form, "promptsToRemove": ["p"]})
    assert changed == {"info": {"prompts": []}}
    call(shop, "deleteForm", input={"urn": form})
    assert (asked(OTHER), shop.exists(form)) == ([], False)


def test_a_form_is_answered_and_then_verified(shop):
    days = "urn:li:structuredProperty:days"
    kinds = [f"urn:li:entityType:datahub.{kind}" for kind in ("dataset", "schemaField")]
    definition = {"qualifiedName": "days", "valueType": "urn:li:dataType:datahub.number", "entityTypes": kinds}
    shop.write((days, "propertyDefinition", definition), (TABLE, "schemaMetadata", schema("a", "b")))
    types = {"table": "STRUCTURED_PROPERTY", "columns": "FIELDS_STRUCTURED_PROPERTY"}
    asking = {"title": "How long?", "required": True, "structuredPropertyParams": {"urn": days}}
    prompts = [{"id": id_, "type": type_, **asking} for id_, type_ in types.items()]
    form = call(shop, "createForm", "{ urn }", input={"name": "Keep", "type": "VERIFICATION", "prompts": prompts})[
        "urn"
    ]
    call(shop, "batchAssignForm", input={"formUrn": form, "entityUrns": [TABLE]})
    values = {"structuredPropertyUrn": days, "values": [{"numberValue": 30}]}
    for id_, path in (("table", None), ("columns", "a"), ("columns", "b")):
        assert refused(shop, "verifyForm", input={"formUrn": form, "entityUrn": TABLE}) == 409
        answer = {"formUrn": form, "promptId": id_, "type": types[id_], "structuredPropertyParams": values}
        assert refused(shop, "submitFormPrompt", urn=OTHER, input=answer) == 404
        call(shop, "submitFormPrompt", urn=TABLE, input={**answer, "fieldPath": path})
    call(shop, "verifyForm", input={"formUrn": form, "entityUrn": TABLE})
    assert [one["form"] for one in shop.aspect(TABLE, "forms")["verifications"]] == [form]
    assert shop.aspect(column(TABLE, "b"), "structuredProperties")["properties"][0]["values"] == [{"double": 30}]


def test_a_stage_says_what_may_enter_it(shop):
    def stage(name, **more):
        info = {"name": name, "settings": {"hideInSearch": True}, "created": STAMP, "lastModified": STAMP, **more}
        shop.write((f"urn:li:lifecycleStageType:{name}", "lifecycleStageTypeInfo", info))
        return f"urn:li:lifecycleStageType:{name}"

    draft = stage("draft", transitionPolicy={"allowedPreviousStages": ["urn:li:lifecycleStageType:__NONE__"]})
    final, charts = (
        stage("final", transitionPolicy={"allowedPreviousStages": [draft]}),
        stage("c", entityTypes=["chart"]),
    )
    assert urns_in(ask(shop, "{ listLifecycleStages { urn } }")) == [draft, final, charts]
    assert refused(shop, "setLifecycleStage", urn=TABLE, lifecycleStageUrn=final) == 409
    assert refused(shop, "setLifecycleStage", urn=TABLE, lifecycleStageUrn=charts) == 400
    for next_ in (draft, final):
        call(shop, "setLifecycleStage", urn=TABLE, lifecycleStageUrn=next_)
    status = call(shop, "dataset", "{ status { lifecycleStage { name } } }", urn=TABLE)["status"]
    assert status == {"lifecycleStage": {"name": "final"}}
    call(shop, "setLifecycleStage", urn=TABLE)
    assert "lifecycleStage" not in shop.aspect(TABLE, "status")
