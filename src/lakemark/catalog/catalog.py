"""The one object that doors hold."""

from collections.abc import Sequence
from pathlib import Path

from lakemark.catalog.access.accounts import Accounts
from lakemark.catalog.access.authentication import Logins
from lakemark.catalog.core.entities import Entities
from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.paging import Scrolls
from lakemark.catalog.core.writes import Writes
from lakemark.catalog.governance.tag_inheritance import EffectiveTags
from lakemark.catalog.history.changelog import Changelog
from lakemark.catalog.history.dry_run import DryRuns
from lakemark.catalog.history.purge import Purges
from lakemark.catalog.history.rollback import IngestionRuns
from lakemark.catalog.ingestion.crawl.connections import Connections
from lakemark.catalog.ingestion.crawl.operations import Crawls
from lakemark.catalog.ingestion.dbt.submit import DbtLoads
from lakemark.catalog.ingestion.job_records import JobRecords
from lakemark.catalog.lineage.graph import Graph
from lakemark.catalog.notifications.channels import Channels
from lakemark.catalog.notifications.recipients import LoginMode
from lakemark.catalog.notifications.webhooks import Webhooks
from lakemark.catalog.quality.timeseries import Timeseries
from lakemark.catalog.search.index_state import IndexState
from lakemark.catalog.search.queries import Searches
from lakemark.catalog.search.structure_queries import StructureSearch
from lakemark.catalog.secrets.keys import KeySource
from lakemark.catalog.secrets.vault import Secrets
from lakemark.store.store import Store


class Catalog(Executor):
    """Most features are functions, which `read` and `write` run. The services here need more than one transaction."""

    def __init__(
        self,
        store: Store,
        index: IndexState,
        keys: KeySource,
        uploads: Path,
        webhook_allow: Sequence[str],
        logins: Logins,
        connections: Connections,
        login_mode: LoginMode | None,
    ) -> None:
        super().__init__(store)
        self.index = index
        self.logins = logins
        self.accounts = Accounts(store, logins.has_provider)
        self.writes = Writes(store, self, index)
        self.entities = Entities(self)
        self.effective_tags = EffectiveTags(self)
        self.timeseries = Timeseries(self)
        self.search = Searches(self, Scrolls(store), index)
        self.structures = StructureSearch(self, Scrolls(store), self.search)
        self.graph = Graph(self, self.search)
        self.changelog = Changelog(store, self)
        self.dry_runs = DryRuns(self)
        self.purges = Purges(store, self, index)
        self.runs = IngestionRuns(self)
        self.secrets = Secrets(store, keys)
        self.jobs = JobRecords(store, uploads)
        self.crawls = Crawls(self, self.secrets, self.jobs, connections)
        self.dbt = DbtLoads(self, self.jobs)
        self.webhooks = Webhooks(store, keys, webhook_allow)
        self.channels = Channels(store, self.secrets, self.webhooks.guard, login_mode)
