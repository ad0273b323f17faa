"""What a load job and a mutable-metadata job are told, and what they report."""

from msgspec import Struct, field

from lakemark.model.codec import Json
from lakemark.model.structures import Fault, RelationRow, StructureRow
from lakemark.model.verdicts import Verdict

LOAD, PATCH = "load", "patch"
# The spooled file of a request that came as JSON. A CSV is spooled under the name of its part.
BODY = "body"
_EXAMPLES, _WARNINGS = 20, 100


class JobSettings(Struct, omit_defaults=True):
    # The user's name for each CSV, by part. With none, the upload is JSON.
    labels: dict[str, str] = {}
    encoding: str = "utf-8"
    merge: bool = False
    dry_run: bool = False
    # URNs.
    domain: str | None = None
    source: str | None = None
    inherit_domains: bool = False
    # The external ids of the upload's one root, and of the stored structure that it goes under.
    root: str | None = None
    graft_onto: str | None = None
    # The system that every row's `system` column must name, where the route names none.
    system_name: str | None = None
    # The name of a system to create once the upload has passed its checks. Until then the job is the metalake's.
    new_system: str | None = None
    # The connector's job, which gets an event at the end.
    reports_to: int | None = None


class JsonUpload(Struct):
    structures: list[StructureRow]
    relations: list[RelationRow]


class MutablePatch(Struct):
    external_id: str
    mutable_metadata: Json


class JobState(Struct):
    progress: float = 0
    counts: dict[str, int] = field(default_factory=lambda: {"added": 0, "changed": 0, "unchanged": 0, "deleted": 0})
    examples: dict[str, list[str]] = field(default_factory=lambda: {"added": [], "changed": [], "deleted": []})
    errors: list[Fault] = []
    # How many chunks are stored. It is saved with each, so a resumed job goes on from there.
    chunks: int = 0
    # The first of those that its commits gave, such as for a tag that left a column.
    warnings: list[str] = []
    warning_count: int = 0
    # Of a dry run.
    verdict: Verdict | None = None

    @property
    def seen(self) -> int:
        """How many of the upload's rows are done."""
        return sum(self.counts[outcome] for outcome in ("added", "changed", "unchanged"))

    def warn(self, warnings: list[str]) -> None:
        self.warnings += warnings[: _WARNINGS - len(self.warnings)]
        self.warning_count += len(warnings)

    def count(self, outcome: str, external_id: str) -> None:
        self.counts[outcome] += 1
        if outcome in self.examples and len(self.examples[outcome]) < _EXAMPLES:
            self.examples[outcome].append(external_id)
