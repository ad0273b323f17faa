"""Linking versions to their set, and unlinking them."""

from lakemark.api.datahub.graphql.mapping import Resolvers
from lakemark.api.datahub.graphql.mutations import mutation
from lakemark.catalog.assets import versions
from lakemark.catalog.core.snapshot import Transaction
from lakemark.model import urns
from lakemark.model.codec import Json


def _link(transaction: Transaction, given: Json) -> str:
    time, actor = given.get("sourceTimestamp"), urns.make("corpuser", given.get("sourceCreator") or "unknown")
    node, created = (
        transaction.existing(given["linkedEntity"]),
        None if time is None else {"time": time, "actor": actor},
    )
    versions.link(transaction, node, given["versionSet"], given["version"], given.get("comment"), created)
    return str(given["versionSet"])


def _unlink(transaction: Transaction, given: Json) -> str:
    versions.unlink(transaction, transaction.existing(given["unlinkedEntity"]), given["versionSet"])
    return str(given["versionSet"])


VERSIONS: Resolvers = {"Mutation.linkAssetVersion": mutation(_link), "Mutation.unlinkAssetVersion": mutation(_unlink)}
