"""Queuing the load of a dbt project, once its files have been read without a fault."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from functools import partial
from typing import IO

import msgspec

from lakemark.catalog.core.executor import Executor
from lakemark.catalog.core.snapshot import Snapshot
from lakemark.catalog.ingestion.dbt.identity import Warehouse
from lakemark.catalog.ingestion.dbt.job_state import DBT, DbtSettings
from lakemark.catalog.ingestion.dbt.plan import earlier_load
from lakemark.catalog.ingestion.job_records import JobRecord, JobRecords
from lakemark.formats import dbt_files
from lakemark.formats.dbt import Project, read_project
from lakemark.model import sources, urns
from lakemark.model.access import Right
from lakemark.model.budgets import Turns
from lakemark.model.errors import Forbidden, Invalid, clip
from lakemark.model.names import check_name
from lakemark.model.records import Caller, Node


class DbtLoads:
    def __init__(self, executor: Executor, records: JobRecords) -> None:
        self._executor, self._records = executor, records
        # A project is read in memory.
        self._reading = Turns(1)

    async def start(self, caller: Caller, files: Mapping[str, IO[bytes]], settings: DbtSettings) -> JobRecord:
        """`files` has each under dbt's name for it."""
        dbt_files.check_names(files)
        for name, file in files.items():
            dbt_files.check_size(name, file.seek(0, os.SEEK_END))
        if settings.project is not None:
            check_name(settings.project, "the project's name")
        if settings.system is not None and not settings.system.isprintable():
            raise Invalid("the system is not a name or a URN")
        async with self._reading.of(caller.name):
            project = await asyncio.to_thread(self._read, files)
            subject = await self._executor.read(caller, partial(subject_of, project=project, settings=settings))
        needs = Right.CREATE_SYSTEM if subject.kind == "metalake" else Right.VISIBLE
        return await self._records.submit(caller, DBT, subject, msgspec.to_builtins(settings), files, needs=needs)

    def _read(self, files: Mapping[str, IO[bytes]]) -> Project:
        with self._records.spool.workplace() as folder:
            for name, file in files.items():
                file.seek(0)
                with (folder / name).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                file.seek(0)
            return read_project(folder)


def subject_of(snapshot: Snapshot, project: Project, settings: DbtSettings) -> Node:
    """The system that the job is listed under: that of the last model, or the metalake until there is one."""
    earlier = [one.node for one in earlier_load(snapshot, sources.dbt(settings.project or project.name))]
    warehouse = Warehouse(snapshot, project.adapter, settings.system, earlier)
    home = warehouse.home_of(snapshot, max(reversed(project.tables), key=lambda table: table.is_built).path)
    wanted = [home.system.urn] if home else [warehouse.platform.system, urns.DEFAULT_METALAKE]
    # A platform can be only named, as by a person's profile.
    if (found := next((node for node in map(snapshot.node, wanted) if node and node.exists), None)) is None:
        raise Forbidden(f"{clip(snapshot.caller.name)} may not load into this project's warehouse")
    return found
