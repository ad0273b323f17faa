"""The one object that doors hold."""

from collections.abc import Sequence
from pathlib import Path

from lakemark.catalog.access.accounts import Accounts
from lakemark.catalog.access.authentication import Logins
from lakemark.catalog.core.entities import Entities
from lakemark.catalog.core.transactions import Tree
from lakemark.catalog.core.writes import Writes
from lakemark.catalog.history.changelog import Changelog
from lakemark.catalog.history.dry_run import DryRuns
from lakemark.catalog.history.purge import Purges
from lakemark.catalog.history.rollback import IngestionRuns
from lakemark.catalog.ingestion.crawl.operations import Crawls
from lakemark.catalog.ingestion.job_records import JobRecords
from lakemark.catalog.ingestion.openlineage.events import OpenLineage
from lakemark.catalog.lineage.graph import Graph
from lakemark.catalog.notifications.webhooks import Webhooks
from lakemark.catalog.quality.timeseries import Timeseries
from lakemark.catalog.search.index_state import IndexState
from lakemark.catalog.search.queries import Searches
from lakemark.catalog.search.structure_queries import StructureSearch
from lakemark.catalog.secrets.keys import KeySource
from lakemark.catalog.secrets.vault import Secrets
from lakemark.store.store import Store


class Catalog:
    def __init__(
        self,
        store: Store,
        index: IndexState,
        keys: KeySource,
        uploads: Path,
        webhook_allow: Sequence[str],
        logins: Logins,
        crawl_folders: Sequence[Path],
    ) -> None:
        self.registry = store.registry
        self.index = index
        self.logins = logins
        self.accounts = Accounts(store)
        self.writes = Writes(store, index)
        self.dry_runs = DryRuns(store)
        self.entities = Entities(store)
        self.timeseries = Timeseries(store, self.writes)
        self.search = Searches(store, index)
        self.graph = Graph(store, self.search)
        self.changelog = Changelog(store)
        self.tree = Tree(store, self.writes)
        self.secrets = Secrets(store, keys)
        self.jobs = JobRecords(store, uploads)
        self.crawls = Crawls(self.tree, self.secrets, self.jobs, crawl_folders)
        self.structures = StructureSearch(store, self.search)
        self.webhooks = Webhooks(store, keys, webhook_allow)
        self.openlineage = OpenLineage(self.tree)
        self.purges = Purges(store, self.writes, index)
        self.runs = IngestionRuns(store, self.writes)
