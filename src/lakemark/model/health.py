"""The words for how far an entity can be trusted."""

from enum import StrEnum

ASSERTION, ASSERTION_RUN = "assertionInfo", "assertionRunEvent"
INCIDENT, TEST_RESULTS, JOB_RUN = "incidentInfo", "testResults", "dataProcessInstanceRunEvent"
# The run id of the results that Lakemark works out itself.
FRESHNESS_RUN = "lakemark-freshness"
# A search field that the index lacks.
HEALTH = "health"
_DAY = 86_400
# DataHub's units of time, each at its longest.
UNIT_SECONDS = {"SECOND": 1, "MINUTE": 60, "HOUR": 3600, "DAY": _DAY, "WEEK": 7 * _DAY}
UNIT_SECONDS |= {"MONTH": 31 * _DAY, "QUARTER": 92 * _DAY, "YEAR": 366 * _DAY}


class Status(StrEnum):
    """The values are stored."""

    PASSING = "passing"
    FAILING = "failing"
    UNKNOWN = "unknown"


class CheckKind(StrEnum):
    """The values are stored."""

    ASSERTION = "assertion"
    TEST = "test"
    # One that is resolved is passing, but vouches for nothing.
    INCIDENT = "incident"
    # A job's newest run that has ended.
    RUN = "run"


# Said of an entity that does not fail itself.
UPSTREAM_FAILING = "upstream_failing"
STATES = (Status.FAILING.value, UPSTREAM_FAILING, Status.PASSING.value, Status.UNKNOWN.value)
