"""Who states a value. A source's name is stored, and begins with its kind."""

import hashlib
import re
from enum import StrEnum
from functools import lru_cache

from lakemark.model.codec import Json
from lakemark.model.records import SystemMetadata


class SourceKind(StrEnum):
    DATABASE = "database"
    FILE = "file"
    EVENT = "event"


# Whoever writes without being an ingestion.
PEOPLE = "people"
# Stands for the writers of a value whose source was not recorded.
EARLIER = "earlier"
CRAWL = "database:crawl"
CSV = "file:csv"
EVENTS = "event:openlineage"
_DBT = "file:dbt"

# The connectors of DataHub that read a file which people maintain.
_CURATED = frozenset({"dbt", "dbt-cloud", "csv-enricher", "datahub-business-glossary", "datahub-lineage-file"})
_DEFAULT_RUN_ID = re.compile(r"(.+?)-[0-9]{4}_[0-9]{2}_[0-9]{2}-")
_NAME_CHARS = 200


def kind_of(source: str) -> SourceKind:
    return SourceKind(source.partition(":")[0])


def pipeline_of(system: SystemMetadata | None) -> tuple[str, bool]:
    """The name of the pipeline that sent a record, which can be empty, and whether it reads a curated file."""
    connector = _connector_of(system.run_id[: _NAME_CHARS + 20]) if system and system.run_id else ""
    return (system and system.pipeline_name) or connector, connector in _CURATED


@lru_cache(maxsize=256)
def _connector_of(run: str) -> str:
    return found[1] if (found := _DEFAULT_RUN_ID.match(run)) else ""


def ingestion(name: str, is_curated: bool = False) -> str:
    return f"{SourceKind.FILE if is_curated else SourceKind.DATABASE}:ingestion:{_storable(name)}"


def dbt(project: str) -> str:
    return f"{_DBT}:{_storable(project)}"


def is_dbt(source: str) -> bool:
    return source.startswith(f"{_DBT}:")


def job(namespace: str, name: str) -> str:
    """What an OpenLineage job says of itself, of its lineage, and of tags and owners."""
    return f"{EVENTS}:{_storable(f'{name} in {namespace}')}"


def _storable(name: str) -> str:
    return name if len(name) <= _NAME_CHARS and name.isprintable() else hashlib.sha256(name.encode()).hexdigest()[:16]


def attributed_to(entry: object) -> str | None:
    """The writer that a tag, term or owner names as its own."""
    source: str | None = entry.get("attribution", {}).get("source") if isinstance(entry, dict) else None
    return source


def attribution(person: str, time: int) -> Json:
    return {"time": time, "actor": person, "source": person}


def label(source: str) -> str:
    """For people to read."""
    known = {PEOPLE: "a person", EARLIER: "an earlier write", CRAWL: "the crawl", CSV: "a CSV load"}
    name = source.split(":", 2)[-1]
    if source.startswith(f"{EVENTS}:"):
        return f"the job {name}"
    if is_dbt(source):
        return f"the dbt project {name}"
    return (known | {EVENTS: "OpenLineage events"}).get(source) or (
        f'the ingestion "{name}"' if name else "an ingestion"
    )
