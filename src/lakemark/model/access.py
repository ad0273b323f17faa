"""What can be allowed and denied."""

from enum import IntFlag, auto
from typing import Literal, NamedTuple

from lakemark.model.errors import Invalid, clip


class Right(IntFlag):
    """What a caller may do with a node. Rights are never stored: grants store the names of privileges."""

    NONE = 0
    READ = auto()
    WRITE = auto()
    MANAGE = auto()
    REVEAL = auto()
    CONFIDENTIAL = auto()
    # To see systems or containers without what they hold.
    SEE_SYSTEM = auto()
    SEE_CONTAINER = auto()
    CREATE_SYSTEM = auto()
    CREATE_CONTAINER = auto()
    CREATE_ASSET = auto()
    CREATE_TAG = auto()
    CREATE_POLICY = auto()
    APPLY_TAG = auto()
    APPLY_POLICY = auto()
    MANAGE_USERS = auto()
    MANAGE_GROUPS = auto()
    CREATE_ROLE = auto()
    # Never granted: it follows from the others.
    VISIBLE = auto()


EVERY_RIGHT = ~Right.NONE

_READING = Right.READ | Right.SEE_SYSTEM | Right.SEE_CONTAINER
_CHANGING = Right.WRITE | Right.CREATE_SYSTEM | Right.CREATE_CONTAINER | Right.CREATE_ASSET | Right.CREATE_TAG
_CHANGING |= Right.CREATE_POLICY | Right.APPLY_TAG | Right.APPLY_POLICY
_MANAGING = Right.MANAGE | Right.MANAGE_USERS | Right.MANAGE_GROUPS | Right.CREATE_ROLE
OWNER = _READING | _CHANGING | _MANAGING | Right.REVEAL

# "only" is for tags: it denies everybody who has no role with that grant, and by itself allows nothing.
Effect = Literal["allow", "deny", "only"]


class Privilege(NamedTuple):
    allows: Right
    denies: Right


def _each(names: str, allows: Right, denies: Right | None = None) -> dict[str, Privilege]:
    return dict.fromkeys(names.split(), Privilege(allows, allows if denies is None else denies))


OWN_PRIVILEGES = {
    "read": Privilege(_READING, Right.READ),
    "write": Privilege(_READING | _CHANGING, _CHANGING),
    "manage": Privilege(_READING | _CHANGING | _MANAGING, _MANAGING),
    "reveal": Privilege(Right.REVEAL, Right.REVEAL),
    "confidential": Privilege(Right.CONFIDENTIAL, Right.CONFIDENTIAL),
}
GRAVITINO_PRIVILEGES = {
    **_each("use_catalog", Right.SEE_SYSTEM, Right.READ),
    **_each("use_schema", Right.SEE_SYSTEM | Right.SEE_CONTAINER, Right.READ),
    **_each("select_table select_view read_fileset consume_topic use_model execute_function", _READING, Right.READ),
    **_each(
        "modify_table write_fileset produce_topic link_model_version create_model_version modify_function",
        _READING | Right.WRITE,
        Right.WRITE,
    ),
    **_each("create_catalog", Right.CREATE_SYSTEM),
    **_each("create_schema", Right.CREATE_CONTAINER),
    **_each(
        "create_table create_view create_fileset create_topic register_model create_model register_function",
        Right.CREATE_ASSET,
    ),
    **_each("create_tag", Right.CREATE_TAG),
    **_each("apply_tag", Right.APPLY_TAG),
    **_each("create_policy", Right.CREATE_POLICY),
    **_each("apply_policy", Right.APPLY_POLICY),
    **_each("manage_users", Right.MANAGE_USERS),
    **_each("manage_groups", Right.MANAGE_GROUPS),
    **_each("create_role", Right.CREATE_ROLE),
    **_each("manage_grants", Right.MANAGE),
    # Lakemark runs none of Gravitino's jobs.
    **_each("register_job_template use_job_template run_job", Right.NONE),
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
OWNER_KINDS = ("corpuser", "corpGroup")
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
