"""A job's lineage. Each output has the inputs of the newest run that wrote that output.

A job joins all of its inputs to all of its outputs, so it can hold only the outputs that have its newest inputs. It
states any other's lineage on that output itself. What a run costs therefore does not grow with the runs before it.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial

from lakemark.catalog.core import provenance
from lakemark.catalog.core.editor import Editor
from lakemark.catalog.core.statements import Source
from lakemark.catalog.core.unfiltered import unfiltered
from lakemark.catalog.ingestion.openlineage import edges as stating
from lakemark.catalog.ingestion.openlineage import runs
from lakemark.catalog.ingestion.openlineage.clocks import WROTE, Clock, is_stamp_of, part_of
from lakemark.catalog.ingestion.openlineage.edges import COLUMNS, FINE_GRAINED, ColumnEdge, Edges, respelt
from lakemark.catalog.ingestion.openlineage.optional import Part, store_parts
from lakemark.model import urns
from lakemark.model.lineage import DETAILS
from lakemark.model.sources import PEOPLE
from lakemark.model.statements import Statements
from lakemark.store import nodes

# How many outputs of earlier runs a job holds.
EARLIER_OUTPUTS = 12
_EDGES, _UPSTREAMS = "dataJobInputOutput", "upstreamLineage"
# The parts of an output's clock, with those of the job's that stood for them before outputs had their own.
_PARTS = {WROTE: "outputs", "inputs": "inputs", "columns": "columns"}


@dataclass
class _Output:
    urn: str
    inputs: list[str]
    columns: list[ColumnEdge]
    stamps: dict[str, str]
    is_on_job: bool
    is_newer: bool = False

    def take(self, at: str, inputs: list[str], columns: list[ColumnEdge], is_whole: bool) -> None:
        """Until a run completes, what it has not spoken of stays. Otherwise each start would withdraw tags."""
        stated = {WROTE: True, "inputs": is_whole or inputs, "columns": is_whole or columns}
        newest = {part: at for part, is_stated in stated.items() if is_stated and at >= self.stamps[part]}
        self.inputs = inputs if "inputs" in newest else self.inputs
        self.columns = columns if "columns" in newest else self.columns
        self.is_newer, self.stamps = self.stamps | newest != self.stamps, self.stamps | newest


class JobLineage:
    def __init__(self, edit: Editor, job: str, source: str) -> None:
        self._edit, self._job, self._name, self._source = edit, job, source, Source(edit, source)

    def record(self, at: str, stated: Edges, is_whole: bool) -> None:
        if not any(stated):
            return
        edit, clock = self._edit, Clock(self._edit, self._job)
        claims = self._unrecorded(clock, stated)
        details = self._source.said(self._job, DETAILS)
        old = respelt(edit, claims or stating.in_job(self._source.said(self._job, _EDGES), details))
        outputs, columns = self._outputs(clock, old, stated), _by_table(stated.columns)
        for urn in stated.outputs:
            outputs[urn].take(at, stated.inputs, columns[urn], is_whole)
        inputs = stated.inputs if (is_whole or stated.inputs) and clock.advance("inputs", at) else old.inputs
        held = _held(list(outputs.values()), inputs)
        moves = {self._move(one): one for one in outputs.values() if one.urn not in held}
        # First, so that no tag is away in between. What cannot be moved keeps its origin through the job.
        for output in (moves[part] for part in store_parts(edit, list(moves))):
            held[output.urn], inputs = output, sorted({*inputs, *output.inputs})
        for output in held.values():
            if output.is_newer:
                self._set_clock(output, edit)
            if not output.is_on_job:
                self._source.say(output.urn, _UPSTREAMS, {})
                self._source.say(output.urn, DETAILS, {})
        new = Edges(inputs, sorted(held), sorted(edge for output in held.values() for edge in output.columns))
        if new != old or claims:
            self._source.say(self._job, _EDGES, stating.for_job(new), claims and stating.for_job(claims))
            self._source.say(self._job, DETAILS, stating.for_details(new))
        if new != old and edit.current(self._job, COLUMNS):
            edit.put(self._job, COLUMNS, None)

    def _outputs(self, job_clock: Clock, old: Edges, stated: Edges) -> dict[str, _Output]:
        """Those of the job and of the run, as they were. One that was deleted for good is forgotten."""
        edit, columns, on_job = self._edit, _by_table(old.columns), set(old.outputs)
        found = [node for node in nodes.by_urns(unfiltered(edit), {*on_job, *stated.outputs}).values() if node.exists]
        edit.preload(found)
        self._source.preload([urn for urn in stated.outputs if urn not in on_job])
        outputs = {}
        for urn in sorted({*(node.urn for node in found), *stated.outputs}):
            clock = Clock(edit, urn)
            stamps = {part: clock[part_of(part, self._name)] for part in _PARTS}
            if urn not in on_job:
                own = self._stated_on(urn)
                outputs[urn] = _Output(urn, own.inputs, own.columns, stamps, False)
            else:
                stamps = stamps if stamps[WROTE] else {part: job_clock[was] for part, was in _PARTS.items()}
                outputs[urn] = _Output(urn, old.inputs, columns[urn], stamps, True)
        return outputs

    def _stated_on(self, urn: str) -> Edges:
        said, details = (self._source.said(urn, aspect) for aspect in (_UPSTREAMS, DETAILS))
        return respelt(self._edit, stating.in_table(urn, said, details)) if said or details else Edges([], [urn], [])

    def _move(self, output: _Output) -> Part:
        return Part("an earlier output stays an output of the job", partial(self._state_on, output))

    def _state_on(self, output: _Output, edit: Editor) -> None:
        """What a person has taken off the job stays off."""
        urn, is_kept = output.urn, not self._is_removed("outputDatasets", output.urn)
        inputs = [one for one in output.inputs if is_kept and one != urn and not self._is_removed("inputDatasets", one)]
        columns = [one for one in output.columns if not self._is_removed(FINE_GRAINED, one.downstream, one.upstream)]
        if (own := Edges(inputs, [urn], columns)) != self._stated_on(urn):
            source = Source(edit, self._name)
            source.say(urn, _UPSTREAMS, stating.for_table(own))
            source.say(urn, DETAILS, stating.for_details(own))
        self._set_clock(output, edit)

    def _set_clock(self, output: _Output, edit: Editor) -> None:
        clock = Clock(edit, output.urn)
        for part, at in output.stamps.items():
            clock.advance(part_of(part, self._name), at)

    def _is_removed(self, *path: str) -> bool:
        return self._statements is not None and self._statements.sources_of(path)[:1] == [(PEOPLE, None)]

    @cached_property
    def _statements(self) -> Statements | None:
        """None unless a person has edited the job's lineage."""
        node = self._source.is_edited(self._job, _EDGES) and nodes.by_urn(unfiltered(self._edit), self._job)
        return provenance.statements_of(self._edit, node).get(_EDGES) if node else None

    def _unrecorded(self, clock: Clock, stated: Edges) -> Edges | None:
        """The edges that events wrote before sources were recorded: those of the runs that the job's clock names."""
        if not (value := self._source.unrecorded(self._job, _EDGES)):
            return None
        edit, stored = self._edit, stating.in_job(value, {})
        listed = stating.listed_columns(edit, self._job)

        def spoken(part: str) -> Edges:
            # A job event has no run, and its stamp is that of its edges.
            if is_stamp_of(clock[part], stored._replace(columns=listed)):
                return stored
            return respelt(edit, runs.edges_at(edit, self._job, clock[part]) or stated)

        now, inputs, outputs = respelt(edit, stored), set(spoken("inputs").inputs), set(spoken("outputs").outputs)
        columns = set(respelt(edit, Edges([], [], listed)).columns)
        return Edges(
            sorted(inputs.intersection(now.inputs)),
            sorted(outputs.intersection(now.outputs)),
            sorted(columns.intersection(now.columns)),
        )


def _held(outputs: list[_Output], inputs: list[str]) -> dict[str, _Output]:
    """The outputs that the job holds. One whose run has named no inputs yet is taken to have the job's."""
    fitting = [one for one in outputs if one.inputs == inputs or not one.stamps["inputs"]]
    fitting.sort(key=lambda one: one.stamps[WROTE], reverse=True)
    newest = sum(one.stamps[WROTE] == fitting[0].stamps[WROTE] for one in fitting)
    return {one.urn: one for one in fitting[: newest + EARLIER_OUTPUTS]}


def _by_table(columns: list[ColumnEdge]) -> dict[str, list[ColumnEdge]]:
    found = defaultdict(list)
    for edge in columns:
        found[(urns.split_column(edge.downstream) or [edge.downstream])[0]].append(edge)
    return found
