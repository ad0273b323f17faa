"""With every aspect filled in, each field of the schema has a value, save those that the manual lists."""

import re
from pathlib import Path

import graphql

from lakemark.api.datahub.graphql.executing import schema_of
from lakemark.model import urns
from lakemark.model.records import now_millis
from tests.support.api import ok, proposal
from tests.support.build import column, dataset
from tests.support.graphql import send

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "protocols" / "graphql.md"
# The entities that are filled in are called "full", and those that they refer to "x".
FULL, NAMED, USED = dataset("full"), dataset("x"), dataset("used")
# What a URN refers to, by the name of its field. Any other is a user's.
TARGETS = {
    "dataPlatform": "platform",
    "dataPlatformInstance": "instance",
    "dataset": "dataset foreignDataset asset destinationUrn entity",
    "tag": "tag",
    "glossaryTerm": "urn",
    "glossaryNode": "parentNode",
    "container": "container",
    "domain": "domains parentDomain",
    "document": "document",
    "ownershipType": "typeUrn",
    "structuredProperty": "propertyUrn",
    "dataType": "valueType",
    "businessAttribute": "businessAttributeUrn",
    "dataFlow": "flow",
    "form": "form",
    "lifecycleStageType": "lifecycleStage",
    "schemaField": "entity",
}
PLAIN = {"string": "x", "bytes": "x", "boolean": False, "json": {}}
ARGUMENTS = {
    "relationships": 'input: {types: ["OwnedBy"], direction: OUTGOING}',
    "lineage": "input: {direction: UPSTREAM}",
    "getTimeline": f'input: {{urn: "{FULL}"}}',
    "search": 'input: {type: DATASET, searchFlags: {fetchExtraFields: ["urn"]}}',
    "scrollAcrossEntities": "input: {count: 1}",
    "autoComplete": 'input: {type: DATASET, query: "x"}',
    "autoCompleteForMultiple": 'input: {query: "x"}',
    "searchAcrossLineage": f'input: {{urn: "{FULL}", direction: UPSTREAM}}',
    "scrollAcrossLineage": f'input: {{urn: "{FULL}", direction: UPSTREAM}}',
    "browseV2": f'input: {{path: ["{urns.DEFAULT_METALAKE}"]}}',
    "runs": "direction: INCOMING",
    "browse": 'input: {type: DATASET, path: ["prod"]}',
    "browsePaths": f'input: {{type: DATASET, urn: "{FULL}"}}',
    "listDataProductAssets": 'urn: "urn:li:dataProduct:full", input: {}',
    "entities": f'urns: ["{FULL}"]',
    "entityExists": f'urn: "{FULL}"',
    "entity": f'urn: "{FULL}"',
}


class Samples:
    def __init__(self, registry, kinds):
        self.registry, self.schema, self.kinds = registry, registry.schema, kinds

    def urn(self, kind, name="x"):
        if kind in ("dataset", "schemaField"):
            return dataset(name) if kind == "dataset" else column(dataset(name), "x")
        key = self.schema.records[self.registry.entities[kind].key.record]
        parts = (self.values(part, field.type)[0] for part, field in key.items())
        return urns.make(kind, *(name if part == "x" else part for part in parts))

    def values(self, name, type_):
        """The alternatives: a union has one for each member."""
        if isinstance(type_, dict):
            ((shape, inner),) = type_.items()
            if shape == "union":
                return [{key: self.values(name, member)[0]} for key, member in inner.items()]
            items = self.values(name, inner)
            if shape == "map":
                return [dict.fromkeys(("message", "allowedTypes"), items[0])]
            return [items + [self.urn(kind) for kind in self.kinds if inner == "urn"]]
        if type_ in self.schema.records:
            own = {key: self.values(key, one.type) for key, one in self.schema.records[type_].items()}
            most = max(map(len, own.values()), default=1)
            return [{key: found[at % len(found)] for key, found in own.items()} for at in range(most)]
        if type_ == "urn":
            return [self.urn(kind) for kind, names in TARGETS.items() if name in names.split()] or [
                self.urn("corpuser")
            ]
        # These hold URNs as plain strings.
        if type_ == "string" and name in ("values", "typeQualifier"):
            return [self.urn("entityType")]
        return [self.schema.enums[type_][0] if type_ in self.schema.enums else PLAIN.get(type_, 1)]

    def rounds(self, urn):
        """Batches of writes that, between them, use every alternative."""
        entity = self.registry.entity_of(urn)
        aspects = (a for a in entity.aspects.values() if a is not entity.key and a.record.startswith("com.linkedin."))
        own = {aspect.name: self.values("", aspect.record) for aspect in aspects}
        for at in range(max(map(len, own.values()))):
            agreeing = self.agreeing(entity.name)
            yield [(urn, name, values[at] | agreeing.get(name, {})) for name, values in own.items() if at < len(values)]

    def agreeing(self, kind):
        """By aspect, the fields that must agree with something else."""
        source = {"type": "x", "ingestionSource": "urn:li:dataHubIngestionSource:full"}
        return {
            "domains": {"domains": ["urn:li:domain:x"], "domainAssociations": None},
            "versionProperties": {"versionSet": f"urn:li:versionSet:(x,{kind})"},
            "propertyDefinition": {"version": "20300101000000"},
            "dataHubExecutionRequestInput": {"source": source},
        }


def is_entity(type_):
    return graphql.is_interface_type(type_) or bool(getattr(type_, "interfaces", None))


def selected(name, field, above):
    type_ = graphql.get_named_type(field.type)
    if any(graphql.is_required_argument(argument) for argument in field.args.values()):
        name += f"({ARGUMENTS.get(name, 'input: {}')})"
    if graphql.is_leaf_type(type_):
        return name
    return f"{name} {{ {'__typename' if is_entity(type_) or above.count(type_) > 1 else everything(type_, above)} }}"


def everything(type_, above=()):
    if graphql.is_union_type(type_):
        parts = (
            f"... on {member} {{ {everything(member, above)} }}" for member in type_.types if not is_entity(member)
        )
    else:
        parts = (selected(name, field, (*above, type_)) for name, field in type_.fields.items())
    return " ".join(["__typename", *parts])


def valued(value):
    """The (type, field) pairs that hold something."""
    for item in value if isinstance(value, list) else ():
        yield from valued(item)
    for name, item in value.items() if isinstance(value, dict) else ():
        if item not in (None, []):
            yield value["__typename"], name
            yield from valued(item)


def fill_in_the_rest(site):
    """What the samples cannot give: values that must be recent, of one type, or the result of a change."""
    usage = {"timestampMillis": now_millis(), "totalSqlQueries": 1, "uniqueUserCount": 1, "topSqlQueries": ["x"]}
    usage |= {"userCounts": [{"user": "urn:li:corpuser:x", "count": 1, "userEmail": "x"}]}
    usage |= {"fieldCounts": [{"fieldPath": "x", "count": 1}]}
    site.action("aspects", "ingestProposal", proposal=proposal(USED, "datasetUsageStatistics", usage, run="r"))
    site.write(
        (USED, "browsePaths", {"paths": ["/prod", "/prod/a"]}),
        ("urn:li:domain:top", "domainProperties", {"name": "Top"}),
    )
    ok(site.post("/v1/users", {"name": "ana"}))
    token = 'type: PERSONAL, actorUrn: "urn:li:corpuser:ana", duration: ONE_DAY, name: "x", description: "x"'
    prompt = '{title: "x", type: STRUCTURED_PROPERTY, structuredPropertyParams: {urn: "urn:li:structuredProperty:x"}}'
    reply = send(
        site,
        f"""mutation {{ createAccessToken(input: {{{token}}}) {{ __typename accessToken metadata {{ __typename }} }}
        createDocument(input: {{id: "child", contents: {{text: "x"}}, state: PUBLISHED}})
        updateDocumentContents(input: {{urn: "urn:li:document:child", title: "y"}})
        createGlossaryTerm(input: {{name: "Top"}}) createGlossaryNode(input: {{name: "Top"}})
        createForm(input: {{id: "asked", name: "x", prompts: [{prompt}]}}) {{ __typename }}
        batchAssignForm(input: {{formUrn: "urn:li:form:asked", entityUrns: ["{USED}"]}}) }}""",
    )
    assert "errors" not in reply, reply["errors"]
    return valued(reply["data"]["createAccessToken"])


def test_the_manual_lists_the_fields_that_are_always_null(lite):
    registry = lite.services.store.registry
    schema, _ = schema_of(registry)
    roots, seen = schema.query_type.fields, set()
    by_kind = {
        name: field for name, field in roots.items() if graphql.is_object_type(field.type) and [*field.args] == ["urn"]
    }
    samples = Samples(registry, [registry.entity(name).name for name in by_kind])

    def look(selection):
        reply = send(lite, f"{{ __typename {selection} }}")
        assert "errors" not in reply, reply["errors"]
        seen.update(valued(reply["data"]))

    for kind, (name, field) in zip(samples.kinds, by_kind.items(), strict=True):
        for writes in samples.rounds(urn := samples.urn(kind, "full")):
            lite.write(*writes)
            look(f'{name}(urn: "{urn}") {{ {everything(field.type)} }}')
    lite.write(*next(samples.rounds("urn:li:globalSettings:0")))
    seen.update(fill_in_the_rest(lite))
    look(f'form(urn: "urn:li:form:asked") {{ {everything(schema.type_map["Form"])} }}')
    document = everything(schema.type_map["Document"])
    look(f'document(urn: "urn:li:document:child") {{ {document} }}')
    look(f'dataset(urn: "{USED}") {{ {everything(schema.type_map["Dataset"])} }}')
    look(f'dataset(urn: "{NAMED}") {{ {everything(schema.type_map["Dataset"])} }}')
    look('entity(urn: "urn:li:notebook:(x,x)") { __typename ... on OtherEntity { name } }')
    look(" ".join(selected(name, field, ()) for name, field in roots.items() if name not in by_kind))

    def label(type_name, name):
        """A field that every entity has counts once."""
        is_shared = is_entity(schema.type_map[type_name]) and name in schema.type_map["Entity"].fields
        return f"{'Entity' if is_shared else type_name}.{name}"

    types = (t for t in schema.type_map.values() if graphql.is_object_type(t) and t is not schema.mutation_type)
    declared = {label(t.name, name) for t in types if not t.name.startswith("__") for name in t.fields}
    section = MANUAL.read_text().partition("## Fields that are always null")[2].partition("\n## ")[0]
    assert declared - {label(*pair) for pair in seen} == set(re.findall(r"`(\w+\.\w+)`", section))
