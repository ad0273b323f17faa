"""What a check of a catalog has found."""

from typing import Literal

from msgspec import Struct

Area = Literal["file", "log", "values", "tree", "edges", "access", "index"]
_LISTED_PER_AREA = 50


class Finding(Struct):
    area: Area
    text: str


class Report(Struct):
    revision: int = 0
    # How many changes, nodes, edges and documents were looked at.
    checked: dict[str, int] = {}
    # The number of findings in each area, of which only the first are listed.
    faults: dict[Area, int] = {}
    findings: list[Finding] = []
    # What could not be checked, and what needs attention without being damage.
    notes: list[str] = []

    def add(self, area: Area, text: str) -> None:
        self.faults[area] = self.faults.get(area, 0) + 1
        if self.faults[area] <= _LISTED_PER_AREA:
            self.findings.append(Finding(area, text))

    def count(self, noun: str, number: int) -> None:
        self.checked[noun] = self.checked.get(noun, 0) + number
