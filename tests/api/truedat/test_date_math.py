import pytest

from lakemark.api.truedat.date_math import read_date
from lakemark.model.writes import parse_time
from tests.support.api import ok
from tests.support.truedat import System

# A Sunday, in a leap year.
NOW = parse_time("2024-03-31T10:20:30.400", "now")


@pytest.mark.parametrize(
    ("text", "down", "up"),
    [
        ("now", "2024-03-31T10:20:30.400", None),
        ("now-1d/d", "2024-03-30", "2024-03-30T23:59:59.999"),
        ("now/w", "2024-03-25", "2024-03-31T23:59:59.999"),
        ("now-1M", "2024-02-29T10:20:30.400", None),
        ("now-M/M", "2024-02-01", "2024-02-29T23:59:59.999"),
        ("now+1y/y", "2025-01-01", "2025-12-31T23:59:59.999"),
        ("now+2h-20m/s", "2024-03-31T12:00:30", "2024-03-31T12:00:30.999"),
        ("2023-12-31||+2M/H", "2024-02-29", "2024-02-29T00:59:59.999"),
    ],
)
def test_date_math_moves_and_rounds(text, down, up):
    assert read_date(text, "at", NOW, round_up=False) == parse_time(down, "down")
    assert read_date(text, "at", NOW, round_up=True) == parse_time(up or down, "up")


def test_a_filter_takes_date_math(lite):
    System(lite).load()

    def search(**bounds):
        return lite.post("/api/data_structures/search", {"filters": {"updated_at": bounds}})

    everything = ok(search())["data"]
    assert everything and ok(search(gte="now-1d/d", lte="now/d"))["data"] == everything
    assert ok(search(gt="now/d"))["data"] == ok(search(lt="now-1d/d"))["data"] == []
    for bad in (
        "now-1x",
        "nowadays",
        "now/2d",
        "now+999999999y",
        "now-999999999w",
        "2024-01-01||1d",
        "now" + "/d" * 99,
    ):
        assert search(gte=bad).status_code == 422
