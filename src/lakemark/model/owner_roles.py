"""The roles in which somebody owns an entity."""

# DataHub has a URN for each of the types in its enum: this, and the type in lower case.
SYSTEM_ROLE_PREFIX = "urn:li:ownershipType:__system__"


def role_label(type_: str, type_urn: str | None) -> str | None:
    """In words, or the URN of a role that is an entity. A role's URN says more than the older `type` does."""
    if type_urn and not type_urn.startswith(SYSTEM_ROLE_PREFIX):
        return type_urn
    stated = ((type_urn or "").removeprefix(SYSTEM_ROLE_PREFIX).upper(), type_)
    known = next((one for one in stated if one not in ("", "NONE", "CUSTOM")), "")
    return known.replace("DATAOWNER", "DATA_OWNER").replace("_", " ").capitalize() or None
