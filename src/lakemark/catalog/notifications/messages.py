"""A notice in words, for one reader. What has been hidden from that reader since it was stored is left out."""

from collections.abc import Sequence

from msgspec import Struct

from lakemark.catalog.access.redaction import redacted
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.job_records import if_open
from lakemark.catalog.notifications.entities import meant_today
from lakemark.catalog.quality.check_names import names_of_checks
from lakemark.catalog.quality.checks import JOB, Check
from lakemark.model import codec, urns
from lakemark.model.column_paths import column_key
from lakemark.model.columns import SCHEMA
from lakemark.model.errors import clip
from lakemark.model.health import CheckKind, Status
from lakemark.model.notices import Cause, CauseKind, Notice
from lakemark.model.records import Node, State
from lakemark.store import jobs, log

_LISTED = 20
_CHECK_KINDS = {"incident": CheckKind.INCIDENT, "test": CheckKind.TEST, "dataProcessInstance": CheckKind.RUN}
_WORDS = {
    CauseKind.CHECK: "{subject} is failing",
    CauseKind.CRAWL: "The crawl of {subject} failed",
    CauseKind.DELETED: "{subject} was deleted",
    CauseKind.DROPPED: "{subject} was dropped",
    CauseKind.RETYPED: "{subject} was retyped",
    CauseKind.TAG_REMOVED: "{subject} lost the tag {tag}",
    CauseKind.TAG_ADDED: "{subject} got the tag {tag}",
}


class Line(Struct):
    kind: CauseKind
    urn: str
    text: str


class Affected(Struct):
    urn: str
    kind: str
    name: str


class Message(Struct):
    title: str
    # The first causes, and how many follow them.
    causes: list[Line]
    more_causes: int
    # The same for what they reach, other than what they happened to.
    affected: list[Affected]
    more_affected: int
    # Whether even more happened than those numbers say.
    truncated: bool


def nodes_shown(snapshot: Snapshot, found: Sequence[Notice]) -> dict[int, Node]:
    """By the ids in the notices, what the reader sees today."""
    ids = {id_ for one in found for some in (one.affected, *(cause.nodes for cause in one.causes)) for id_ in some}
    return snapshot.authorizer.visible_values(meant_today(unfiltered(snapshot), ids)) if ids else {}


def causes_shown(notice: Notice, shown: dict[int, Node]) -> list[Cause]:
    """None, if the reader no longer sees anything that made them its concern."""
    if not any(id_ in shown for id_ in notice.affected):
        return []
    return [
        cause
        for cause in notice.causes
        if all(id_ in shown for id_ in cause.nodes)
        # Nothing says any more what an erased check was about, and so who may see it.
        and not (cause.kind is CauseKind.CHECK and shown[cause.detail].state == State.HARD_DELETED)
    ]


def compose(snapshot: Snapshot, notice: Notice) -> Message | None:
    shown = nodes_shown(snapshot, [notice])
    if not (causes := causes_shown(notice, shown)):
        return None
    subjects = [shown[cause.subject] for cause in causes]
    named = {*(node.id for node in subjects), *(node.parent for node in subjects if node.kind == urns.COLUMN)}
    affected = list({shown[id_].id: shown[id_] for id_ in notice.affected if id_ in shown}.values())
    affected = [node for node in affected if node.id not in named]
    paths = {
        chain[-1].id: [clip(node.name, 100) for node in chain[1:] or chain]
        for chain in snapshot.ancestor_chains([*subjects[:_LISTED], *affected[:_LISTED]])
    }

    def sentence(cause: Cause, path: list[str]) -> str:
        return _WORDS[cause.kind].format(subject=".".join(path), tag=clip(shown[cause.nodes[-1]].name, 100))

    details, lines = _details(snapshot, causes[:_LISTED], shown), []
    for cause, subject in zip(causes[:_LISTED], subjects, strict=False):
        lines.append(Line(cause.kind, subject.urn, sentence(cause, paths[subject.id]) + details.get(cause, "")))
    title = sentence(causes[0], paths[subjects[0].id][-2 if subjects[0].kind == urns.COLUMN else -1 :])
    if len(causes) > 1 and {(one.kind, one.subject) for one in causes} == {(CauseKind.CHECK, causes[0].subject)}:
        title += f" {len(causes)} checks"
    elif len(causes) > 1:
        title += f", and {'over ' * notice.is_cut}{len(causes) - 1} more"
    listed = [Affected(node.urn, node.kind, ".".join(paths[node.id])) for node in affected[:_LISTED]]
    return Message(title, lines, len(causes) - len(lines), listed, len(affected) - len(listed), notice.is_cut)


def _details(snapshot: Snapshot, causes: list[Cause], shown: dict[int, Node]) -> dict[Cause, str]:
    """How each one's sentence goes on."""
    checks = {
        cause: Check(node, _CHECK_KINDS.get(node.kind, CheckKind.ASSERTION), Status.FAILING, None, shown[cause.subject])
        for cause in causes
        if cause.kind is CauseKind.CHECK and (node := shown[cause.detail])
    }
    names = names_of_checks(snapshot, checks.values()) if checks else {}
    found = {
        cause: ": its last run failed" if check.subject.kind == JOB and check.kind is CheckKind.RUN else f": {name}"
        for cause, check in checks.items()
        if (name := names.get(check.node.id))
    }
    types = {one: _types(snapshot, one) for one in {c.detail for c in causes if c.kind is CauseKind.RETYPED}}
    for cause in causes:
        if cause.kind is CauseKind.RETYPED:
            before, after = (one.get(column_key(shown[cause.subject].name)) for one in types[cause.detail])
            found[cause] = f" from {clip(before, 100)} to {clip(after, 100)}" if before and after else ""
        elif cause.kind is CauseKind.CRAWL:
            job = if_open(unfiltered(snapshot), snapshot.caller, jobs.by_id(unfiltered(snapshot), cause.detail))
            errors = job.state.get("errors") if job else None
            found[cause] = f": {clip(errors[0]['message'])}" if errors else ""
    return found


def _types(snapshot: Snapshot, revision: int) -> list[dict[str, str]]:
    """The columns' types before and after a change. They are read from the log, so a purge reaches them."""
    db = unfiltered(snapshot)
    change = log.by_revisions(db, [revision])[revision]
    before = log.by_revisions(db, [change.previous or 0]).get(change.previous or 0)
    values = [(change.node, SCHEMA, body) for body in (before.value if before else None, change.value)]
    schemas = (codec.decode(body or b"{}") for body in redacted(snapshot.authorizer, snapshot.registry, values))
    return [{column_key(f["fieldPath"]): f["nativeDataType"] for f in one.get("fields", ())} for one in schemas]
