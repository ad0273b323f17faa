"""Runs crawls, apart from loads so that a slow database delays none, and starts those that are due."""

from types import MappingProxyType

from lakemark.catalog.catalog import Catalog
from lakemark.catalog.ingestion.crawl import scheduling
from lakemark.catalog.ingestion.crawl.job_state import CRAWL
from lakemark.jobs.tasks.crawl import CrawlTask
from lakemark.jobs.tasks.queue import Loader
from lakemark.model.records import now_millis
from lakemark.store import schedules
from lakemark.store.store import Store


class Crawler(Loader):
    name = "crawler"
    runs = MappingProxyType({CRAWL: CrawlTask})

    def __init__(self, store: Store, catalog: Catalog) -> None:
        super().__init__(store, catalog)
        self.arrived = catalog.crawls.arrived

    def idle(self) -> None:
        if self.store.snapshot(lambda db: schedules.due(db, now_millis())):
            self.write(scheduling.start_next_due)
        else:
            super().idle()
