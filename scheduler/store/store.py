"""The store: its tables, and transactions over them. One thread uses it at a time."""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import compress
from operator import ne
from typing import Any, TypeVar

from ..errors import StoreError, StoreLocked
from .database import Database
from .queries.access import Approvals, Requests, Tokens
from .queries.agents import AgentRuns, OutdatedProcesses, Schedules, Servers, Transcripts
from .queries.conversations import Conversations
from .queries.jobs import Jobs, Watches
from .queries.notices import Notices
from .queries.runs import Runs
from .records import Record
from .table import columns, marks

T = TypeVar("T")
R = TypeVar("R", bound=Record)

PATIENCE_SECONDS = 15
"""How long a request waits for a locked or stalled store before it is refused."""
_RETRY_SECONDS = 0.002


@cache
def _inserting(kind: type[Record]) -> str:
    names = columns(kind)[0]
    return f"INSERT INTO {kind.table} ({', '.join(names)}) VALUES ({marks(names)})"


@cache
def _updating(kind: type[Record], changed: tuple[bool, ...]) -> str:
    return f"UPDATE {kind.table} SET {' = ?, '.join(compress(columns(kind)[0], changed))} = ? WHERE id = ?"


class Store:
    def __init__(self, connect: Callable[[], Database]) -> None:
        """The database is opened at its first use, and again after that fails."""
        self._connect = connect
        self._database: Database | None = None
        self._closed = False
        self._afterwards: list[Callable[[], None]] | None = None
        self.asked_at: float | None = None
        """When the current request began to wait, if it first waited in a queue."""
        self.conversations = Conversations(self.query)
        self.jobs = Jobs(self.query, lambda: self.database.skip_locked)
        self.runs = Runs(self.query)
        self.watches = Watches(self.query)
        self.notices = Notices(self.query)
        self.schedules = Schedules(self.query)
        self.agent_runs = AgentRuns(self.query)
        self.transcripts = Transcripts(self.query)
        self.servers = Servers(self.query)
        self.outdated = OutdatedProcesses(self.query)
        self.requests = Requests(self.query)
        self.approvals = Approvals(self.query)
        self.tokens = Tokens(self.query)

    @property
    def database(self) -> Database:
        if self._database is None:
            if self._closed:
                raise StoreError("The store is closed.")
            self._database = self._patiently(self._connect)
        return self._database

    @property
    def is_local(self) -> bool:
        """Whether it is open, and no network lies between."""
        return self._database is not None and self._database.is_local

    @property
    def is_refused(self) -> bool:
        return self._database is not None and self._database.refusal is not None

    def close(self) -> None:
        self._closed = True
        if self._database:
            self._database.close()

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        if self._afterwards is not None:
            return self.database.query(sql, values)
        return self._patiently(partial(self.database.query, sql, values))

    def atomically(self, work: Callable[[], T]) -> T:
        """Run `work` in a transaction, or as part of the one that is open."""
        if self._afterwards is not None:
            return work()
        database = self.database
        afterwards = self._afterwards = []

        def attempt() -> T:
            afterwards.clear()
            return work()

        try:
            result = self._patiently(partial(database.transaction, attempt))
        finally:
            self._afterwards = None
        for action in afterwards:
            action()
        return result

    def after_commit(self, action: Callable[[], None]) -> None:
        if self._afterwards is None:
            action()
        else:
            self._afterwards.append(action)

    def pending_actions(self) -> Sequence[Callable[[], None]]:
        return self._afterwards or ()

    def insert(self, record: R) -> R:
        record.stored = columns(type(record))[1](record)
        self.query(_inserting(type(record)), record.stored)
        return record

    def save(self, record: Record) -> None:
        """Write the fields that have changed since the record was read."""
        values = columns(type(record))[1](record)
        if values != record.stored:
            changed = tuple(map(ne, values, record.stored))
            self.query(_updating(type(record), changed), (*compress(values, changed), record.id))
            record.stored = values

    def _patiently(self, attempt: Callable[[], T]) -> T:
        began = self.asked_at or time.monotonic()
        while True:
            try:
                return attempt()
            except StoreLocked:
                if time.monotonic() - began >= PATIENCE_SECONDS:
                    raise
                time.sleep(_RETRY_SECONDS)
