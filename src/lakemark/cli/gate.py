"""The options and the report that all dry runs share."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, NamedTuple

import msgspec
from typer import BadParameter, Option

from lakemark.cli.client import Exit, Failed
from lakemark.cli.impact import label_of, print_dependents
from lakemark.cli.output import counted, plain, say
from lakemark.model import limits, urns
from lakemark.model.codec import Json
from lakemark.model.errors import clip
from lakemark.model.verdicts import Dependent, FailOn, JudgedChange, Verdict

_PANEL = "Dry runs"
_NAME_CHARS, _OWNERS, _DEPENDENTS = 200, 50, 10
_LIMITED = "Only what this account may see was judged."
_SENTENCES = {
    "dropped": "Would drop the {what}",
    "renamed": "Would rename the {what} to {after}",
    "narrowed": "Would narrow the {what} from {before} to {after}",
    "retyped": "Would retype the {what} from {before} to {after}",
    "widened": "Would widen the {what} from {before} to {after}",
    "nullable": "Would allow nulls in the {what}",
    "required": "Would forbid nulls in the {what}",
    "added": "Would add the {what}",
}


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


FailOnOption = Annotated[
    FailOn | None,
    Option(
        help="What exits with 7. By default `drop`: a breaking change, or any drop or rename; for CSV, `never`.",
        rich_help_panel=_PANEL,
    ),
]
FormatOption = Annotated[
    Format | None, Option("--format", help="`markdown` is for a pull request's comment.", rich_help_panel=_PANEL)
]


class Report(NamedTuple):
    """How a command reports. Its own lines are for `Format.TEXT`, and its own object for `Format.JSON`."""

    format: Format
    fail_on: FailOn | None

    def judge(self, verdict: Json | Verdict, has_drops: bool = False, default: FailOn = FailOn.DROP) -> None:
        """Print a verdict, and fail by it. `has_drops` is for a drop that it does not list, as of a hidden column."""
        found, fail_on = msgspec.convert(verdict, Verdict), self.fail_on or default
        if self.format is Format.MARKDOWN:
            print(markdown(found), flush=True)
        elif self.format is Format.TEXT:
            _print(found)
        if found.fails(fail_on) or (has_drops and fail_on in (FailOn.DROP, FailOn.ANY)):
            cause = _summary(found) if found.breaking or found.harmless else "Something would be dropped"
            raise Failed(Exit.WOULD_DROP, f"{cause}, which fails --fail-on {fail_on}")


def report_for(dry_run: bool, fail_on: FailOn | None, format_: Format | None, as_json: bool) -> Report:
    if not dry_run and (fail_on or format_):
        raise BadParameter("it goes with --dry-run", param_hint="--fail-on" if fail_on else "--format")
    if as_json and format_ not in (None, Format.JSON):
        raise BadParameter("give either it or --json", param_hint="--format")
    return Report(Format.JSON if as_json else format_ or Format.TEXT, fail_on)


def _summary(verdict: Verdict) -> str:
    if verdict.breaking or verdict.harmless:
        return f"{counted(verdict.breaking, 'breaking change')} and {verdict.harmless:,} harmless"
    if verdict.tables:
        return f"No change to the columns of {counted(verdict.tables, 'table')}"
    return "No table of the catalog was compared"


def _sentence(one: JudgedChange, is_markdown: bool) -> str:
    name, before, after = (_code(text or "") if is_markdown else text for text in (one.name, one.before, one.after))
    what = f"{'column' if one.kind == urns.COLUMN else one.kind} {name}"
    text = _SENTENCES["dropped" if one.suspected else one.change].format(what=what, before=before, after=after)
    if one.breaking:
        text += f"; it has {counted(one.dependent_count, 'dependent') if one.dependent_count else 'dependents'}"
    elif one.change not in ("widened", "required", "added"):
        text += "; nothing depends on it"
    return f"{text}. It seems to be renamed to {after}." if one.suspected else f"{text}."


def _print(verdict: Verdict) -> None:
    for heading, is_breaking in (("Breaking:", True), ("Harmless:", False)):
        if changes := [one for one in verdict.changes if one.breaking == is_breaking]:
            say(heading, "bold red" if is_breaking else "bold")
        for one in changes:
            say(_sentence(one, False))
            if one.dependents:
                print_dependents(one.dependents)
            if more := one.dependent_count - len(one.dependents):
                say(f"and {more:,} more")
    if more := verdict.breaking + verdict.harmless - len(verdict.changes):
        say(f"And {counted(more, 'more change')}.")
    say(f"{_summary(verdict)}.{f' {_LIMITED}' * verdict.limited}")


def markdown(verdict: Verdict) -> str:
    """At most `COMMENT_CHARS` long. Other people's text stands only in code spans, where nothing is markup."""
    lines = [f"### Lakemark: {_summary(verdict)}", *(["", _LIMITED] if verdict.limited else [])]
    if owners := sorted({owner for one in verdict.changes for owner in one.owners}):
        lines += ["", f"Owners to ask: {_owners(owners, _OWNERS)}"]
    room, shown = limits.COMMENT_CHARS - sum(len(line) + 1 for line in lines) - 100, 0
    for item in _items(verdict.changes):
        if (room := room - len(item) - 1) < 0:
            break
        lines.append(item)
        shown += 1
    if more := verdict.breaking + verdict.harmless - shown:
        lines += ["", f"And {counted(more, 'more change')}."]
    return "\n".join(lines)


def _items(changes: list[JudgedChange]) -> Iterator[str]:
    for number, one in enumerate(changes):
        is_first = number == 0 or changes[number - 1].breaking != one.breaking
        lines = ["", f"#### {'Breaking' if one.breaking else 'Harmless'}", ""] if is_first else []
        lines += [f"- {_sentence(one, True)}", *map(_dependent, shown := one.dependents[:_DEPENDENTS])]
        if more := one.dependent_count - len(shown):
            lines.append(f"  - and {more:,} more")
        yield "\n".join(lines)


def _dependent(one: Dependent) -> str:
    notes = ["column" if one.kind == urns.COLUMN else one.kind]
    notes += ["only joined, filtered or grouped by it"] * one.indirect + ["perhaps"] * (not one.certain)
    owners = f"owned by {_owners(one.owners, 5)}" if one.owners else "with no owner"
    return f"  - {_code(label_of(one.path))} ({', '.join(notes)}), {owners}"


def _owners(owners: list[str], most: int) -> str:
    names = ", ".join(_code(urns.short_name(owner)) for owner in owners[:most])
    return f"{names} and {len(owners) - most:,} more" if owners[most:] else names


def _code(text: str) -> str:
    text = clip(" ".join(plain(text).split()), _NAME_CHARS) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"
