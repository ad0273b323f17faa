"""Setting and removing structured properties."""

from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation, resource
from lakemark.catalog.core.snapshot import Transaction
from lakemark.catalog.governance import structured_properties
from lakemark.model.codec import Json
from lakemark.model.errors import Invalid
from lakemark.model.structured_properties import PROPERTIES as ASPECT


def property_value(given: Json) -> str | float:
    value: str | float | None = given.get("stringValue") if given.get("numberValue") is None else given["numberValue"]
    if value is None:
        raise Invalid("each value needs a stringValue or a numberValue")
    return value


def _change(transaction: Transaction, given: Json) -> Json:
    node = resource(transaction, given["assetUrn"])
    wanted: dict[str, list[str | float] | None] = dict.fromkeys(given.get("structuredPropertyUrns", ()))
    for one in given.get("structuredPropertyInputParams", ()):
        wanted[one["structuredPropertyUrn"]] = [property_value(value) for value in one["values"]]
    structured_properties.assign(transaction, node, wanted)
    return transaction.load_one(node, ASPECT).value(ASPECT) or {"properties": []}


PROPERTIES: Resolvers = {
    "Mutation.upsertStructuredProperties": mutation(_change),
    "Mutation.removeStructuredProperties": mutation(_change),
}
