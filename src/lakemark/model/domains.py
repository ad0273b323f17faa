"""Keeping the two lists of the `domains` aspect in step.

`domains` is what Lakemark reads. `domainAssociations` repeats it with who said so and why, and is stored only where it
adds something.
"""

from lakemark.model.codec import Json
from lakemark.model.errors import InvalidValue

DOMAINS, ASSOCIATIONS = "domains", "domainAssociations"


def _is_propagated(entry: Json) -> bool:
    return str(entry.get("attribution", {}).get("sourceDetail", {}).get("propagated")).lower() == "true"


def _direct(entries: list[Json]) -> list[str]:
    return list(dict.fromkeys(entry["domain"] for entry in entries if not _is_propagated(entry)))


def with_associations(value: Json) -> Json:
    """With an association for each domain, and for no other unless it is propagated."""
    listed = dict.fromkeys(value.get(DOMAINS, ()))
    kept = [entry for entry in value.get(ASSOCIATIONS, ()) if entry["domain"] in listed or _is_propagated(entry)]
    known = set(_direct(kept))
    return {**value, ASSOCIATIONS: kept + [{"domain": urn} for urn in listed if urn not in known]}


def in_step(sent: Json, before: Json, by_person: bool, is_patch: bool) -> Json:
    """What to store. The list that the writer changed decides the other. A person starts from what was read."""
    listed, entries, shown = sent[DOMAINS], sent.get(ASSOCIATIONS), with_associations(before)
    if entries is None:
        sent = {**sent, ASSOCIATIONS: [entry for entry in before.get(ASSOCIATIONS, ()) if entry["domain"] in listed]}
    elif set(_direct(entries)) != set(listed):
        is_unchanged = entries == shown[ASSOCIATIONS] and (by_person or is_patch or not entries)
        if not is_unchanged and listed in ([], before.get(DOMAINS)):
            sent = {**sent, DOMAINS: _direct(entries)}
        # With no domains listed, this could be a repeat of the associations as well as the removal of them all.
        elif not (is_unchanged and (listed or is_patch)):
            raise InvalidValue(
                f"{DOMAINS} and {ASSOCIATIONS} name different domains; leave out {ASSOCIATIONS}, or make them agree"
            )
    value = with_associations(sent)
    if before and value == shown:
        return before
    if all(len(entry) == 1 for entry in value[ASSOCIATIONS]):
        del value[ASSOCIATIONS]
    return value
