"""What can be allowed and denied. A right is a bit, so that all that flows down a branch of the tree is one number."""

from typing import Literal, NamedTuple

from lakemark.model.errors import Invalid, clip

READ, WRITE, MANAGE, REVEAL, CONFIDENTIAL = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 4
# To see systems or containers without what they hold.
SEE_SYSTEM, SEE_CONTAINER = 1 << 5, 1 << 6
CREATE_SYSTEM, CREATE_CONTAINER, CREATE_ASSET, CREATE_TAG, CREATE_POLICY = (1 << n for n in range(7, 12))
APPLY_TAG, APPLY_POLICY, MANAGE_USERS, MANAGE_GROUPS, CREATE_ROLE = (1 << n for n in range(12, 17))
# Never granted: it follows from the others.
SEEN = 1 << 17
RIGHT_BITS = 18
EVERY_RIGHT = (1 << RIGHT_BITS) - 1

_READING = READ | SEE_SYSTEM | SEE_CONTAINER
_CHANGING = WRITE | CREATE_SYSTEM | CREATE_CONTAINER | CREATE_ASSET | CREATE_TAG | CREATE_POLICY
_CHANGING |= APPLY_TAG | APPLY_POLICY
_MANAGING = MANAGE | MANAGE_USERS | MANAGE_GROUPS | CREATE_ROLE
OWNER = _READING | _CHANGING | _MANAGING | REVEAL

# "only" is for tags: it denies everybody who has no role with that grant, and by itself allows nothing.
Effect = Literal["allow", "deny", "only"]


class Privilege(NamedTuple):
    allows: int
    denies: int


def _each(names: str, allows: int, denies: int | None = None) -> dict[str, Privilege]:
    return dict.fromkeys(names.split(), Privilege(allows, allows if denies is None else denies))


OWN_PRIVILEGES = {
    "read": Privilege(_READING, READ),
    "write": Privilege(_READING | _CHANGING, _CHANGING),
    "manage": Privilege(_READING | _CHANGING | _MANAGING, _MANAGING),
    "reveal": Privilege(REVEAL, REVEAL),
    "confidential": Privilege(CONFIDENTIAL, CONFIDENTIAL),
}
GRAVITINO_PRIVILEGES = {
    **_each("use_catalog", SEE_SYSTEM, READ),
    **_each("use_schema", SEE_SYSTEM | SEE_CONTAINER, READ),
    **_each("select_table select_view read_fileset consume_topic use_model execute_function", _READING, READ),
    **_each(
        "modify_table write_fileset produce_topic link_model_version create_model_version modify_function",
        _READING | WRITE,
        WRITE,
    ),
    **_each("create_catalog", CREATE_SYSTEM),
    **_each("create_schema", CREATE_CONTAINER),
    **_each(
        "create_table create_view create_fileset create_topic register_model create_model register_function",
        CREATE_ASSET,
    ),
    **_each("create_tag", CREATE_TAG),
    **_each("apply_tag", APPLY_TAG),
    **_each("create_policy", CREATE_POLICY),
    **_each("apply_policy", APPLY_POLICY),
    **_each("manage_users", MANAGE_USERS),
    **_each("manage_groups", MANAGE_GROUPS),
    **_each("create_role", CREATE_ROLE),
    **_each("manage_grants", MANAGE),
    # Lakemark runs none of Gravitino's jobs.
    **_each("register_job_template use_job_template run_job", 0),
}
PRIVILEGES = OWN_PRIVILEGES | GRAVITINO_PRIVILEGES
TAG_PRIVILEGES = ("read", "write")

# The words that metadata is written in. Everybody who is logged in sees them, unless denied.
VOCABULARY = frozenset(
    {"tag", "policy", "glossaryTerm", "glossaryNode", "domain", "corpuser", "corpGroup", "ownershipType", "form"}
    | {"structuredProperty", "dataType", "entityType", "businessAttribute", "lifecycleStageType"}
)
# These have no place in the tree, and are about things that have: they are as open as those are.
DEPENDENT_KINDS = frozenset(
    {"query", "assertion", "incident", "dataProcessInstance", "dataContract", "erModelRelationship", "odfAnnotation"}
)
SYSTEM_KINDS = ("dataPlatform", "dataPlatformInstance")


def privilege_named(name: str) -> Privilege:
    if name not in PRIVILEGES:
        raise Invalid(f'there is no privilege "{clip(name)}"; use {", ".join(OWN_PRIVILEGES)}, or one of Gravitino\'s')
    return PRIVILEGES[name]


class Holder(NamedTuple):
    """Whom a role is given to. The name need not be an account's: an identity provider has its own."""

    kind: Literal["user", "group"]
    name: str

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.name}"

    @classmethod
    def of(cls, key: str) -> "Holder":
        kind, _, name = key.partition(":")
        return cls("group" if kind == "group" else "user", name)
