from tests.fuzz.stories.native import writes
from tests.support.build import dataset

HITS = "{ total searchResults { entity { urn type } } facets { field aggregations { value count } } }"
FILTERS = [{"and": [{"field": "platform", "values": ["hive"], "condition": "CONTAIN", "negated": False}]}]
DATASET = """query One($urn: String!, $count: Int) { dataset(urn: $urn) {
  properties { name description customProperties { key value } } tags { tags { tag { urn } } }
  schemaMetadata { fields { fieldPath type } } ownership { owners { owner { ... on CorpUser { urn } } } }
  lineage(input: {direction: UPSTREAM, count: $count}) { total relationships { entity { urn } } } } }"""


def operations(send, name):
    urn, tag = dataset(name), f"urn:li:tag:{name}"

    def ask(field, type_, input_, selection="", kind="query"):
        query = f"{kind}($input: {type_}Input!) {{ {field}(input: $input) {selection} }}"
        send("POST", "/api/graphql", {"query": query, "variables": {"input": input_}})

    def change(field, type_, selection="", **input_):
        ask(field, type_, input_, selection, "mutation")

    ana = {"urn": "urn:li:corpuser:ana", "aspect": "status", "value": {"removed": False}}
    send("POST", "/v1/write", {"writes": [*writes(name), ana]})
    on_column = {"resourceUrn": urn, "subResourceType": "DATASET_FIELD", "subResource": "id"}
    change("createTag", "CreateTag", id=name, name=name, description="A tag")
    change("batchAddTags", "BatchAddTags", tagUrns=[tag], resources=[on_column, {"resourceUrn": urn}])
    change("removeTag", "TagAssociation", tagUrn=tag, **on_column)
    change("addOwners", "AddOwners", owners=[{"ownerUrn": ana["urn"], "type": "DATA_STEWARD"}], resourceUrn=urn)
    change("updateDescription", "DescriptionUpdate", description="The key", **on_column)
    change("updateDeprecation", "UpdateDeprecation", urn=urn, deprecated=True, note="Old", decommissionTime=5)
    page = {"types": ["DATASET"], "query": name, "count": 5, "orFilters": FILTERS}
    flags = {"includeSoftDeleted": True, "maxAggValues": 5, "fetchExtraFields": ["name"]}
    order = {"sortCriteria": [{"field": "name", "sortOrder": "ASCENDING"}]}
    search = {**page, "searchFlags": flags, "sortInput": order}
    ask("searchAcrossEntities", "SearchAcrossEntities", {**search, "start": 0}, HITS)
    ask("scrollAcrossEntities", "ScrollAcrossEntities", {**search, "scrollId": None}, HITS)
    near = [{"and": [{"field": "degree", "values": ["1", "3+"]}]}]
    lineage = {**page, "urn": urn, "direction": "UPSTREAM", "orFilters": near}
    ask("searchAcrossLineage", "SearchAcrossLineage", {**lineage, "start": 0}, HITS)
    ask("scrollAcrossLineage", "ScrollAcrossLineage", {**lineage, "scrollId": None}, HITS)
    ask("autoComplete", "AutoComplete", {"type": "DATASET", "query": name, "limit": 5}, "{ suggestions }")
    ask("browseV2", "BrowseV2", {**page, "path": ["urn:li:dataPlatform:hive"], "start": 0}, "{ groups { name count } }")
    ask("listQueries", "ListQueries", {"start": 0, "count": 5, "datasetUrn": urn}, "{ total }")
    send("POST", "/api/graphql", {"query": DATASET, "operationName": "One", "variables": {"urn": urn, "count": 5}})


def governing(send, name):
    urn, user = dataset(name), f"urn:li:corpuser:{name}"

    def call(field, type_, selection="", kind="mutation", **input_):
        query = f"{kind}($input: {type_}Input!) {{ {field}(input: $input) {selection} }}"
        send("POST", "/api/graphql", {"query": query, "variables": {"input": input_}})

    send("POST", "/v1/write", {"writes": writes(name)})
    call("createDomain", "CreateDomain", id=name, name=name)
    call("createDocument", "CreateDocument", id=name, contents={"text": "Hello"}, relatedAssets=[urn])
    call("addLink", "AddLink", resourceUrn=urn, linkUrl="https://example.com", label="Wiki")
    call("raiseIncident", "RaiseIncident", type="OPERATIONAL", resourceUrn=urn, assigneeUrns=[user])
    call("createForm", "CreateForm", "{ urn }", id=name, name=name)
    call("batchAssignForm", "BatchAssignForm", formUrn=f"urn:li:form:{name}", entityUrns=[urn])
    call("browse", "Browse", "{ total }", "query", type="DATASET", path=["prod"])
    send(
        "POST",
        "/signUp",
        {"userUrn": user, "fullName": "Ana", "email": "ana@example.com", "password": "a long password"},
    )


STORIES = [operations, governing]
