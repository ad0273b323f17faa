"""A catalog's static credentials, for engines that ask for them apart. This is a reveal, like loading the catalog."""

from lakemark.api.call import Call
from lakemark.api.gravitino.catalogs import Opened
from lakemark.api.gravitino.objects import locate
from lakemark.api.gravitino.routing import OBJECT, on, reading
from lakemark.api.gravitino.scopes import Scope
from lakemark.model.access import Right
from lakemark.model.codec import Json

_JDBC = "jdbc-user-password"
_PROPERTIES = {
    _JDBC: ("jdbc-user", "jdbc-password"),
    "s3-secret-key": ("s3-access-key-id", "s3-secret-access-key"),
    "oss-secret-key": ("oss-access-key-id", "oss-secret-access-key"),
    "azure-account-key": ("azure-storage-account-name", "azure-storage-account-key"),
}


@on("GET", OBJECT + "/credentials")
async def credentials(call: Call) -> Json:
    def work(scope: Scope) -> Opened:
        target = locate(scope, call.segment("type"), call.segment("full_name"), ("catalog", "fileset"))
        scope.snapshot.authorizer.require(target.chain[0], Right.REVEAL, "see the credentials of")
        return Opened.of(scope, target.chain[0].segment or "")

    opened = await reading(call, 1, work)
    known = opened.document["properties"]
    providers = {_JDBC, *map(str.strip, known.get("credential-providers", "").split(","))}
    offered = {type_: names for type_, names in _PROPERTIES.items() if type_ in providers and known.keys() >= {*names}}
    values = await opened.reveal(call, [name for names in offered.values() for name in names])
    return {
        "credentials": [
            {"credentialType": type_, "expireTimeInMs": 0, "credentialInfo": {name: values[name] for name in names}}
            for type_, names in offered.items()
        ]
    }
