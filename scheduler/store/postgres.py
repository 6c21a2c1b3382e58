"""PostgreSQL, for a store that several machines share. Everything lives in the schema `wakeloop`."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg import errors

from ..errors import StoreError
from .database import FORMAT, migrations, not_text

T = TypeVar("T")

TRIES = 30
CONNECTING = {"autocommit": True, "connect_timeout": 3, "keepalives_idle": 10, "tcp_user_timeout": 15_000}
_SESSION = "SET search_path = wakeloop; SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '30s'"
_MIGRATION_LOCK = 0x77616B65
_CONFLICTS = (errors.SerializationFailure, errors.DeadlockDetected, errors.UniqueViolation)


class _Conflict(BaseException):
    """Not an `Exception`, so that it passes every handler on its way to the transaction that retries."""


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))).encode()


class Postgres:
    skip_locked = " FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str) -> None:
        self.url = url
        self._cursor: psycopg.RawCursor[tuple[Any, ...]] | None = None
        self._in_transaction = self._closed = False
        try:
            if self._format() != FORMAT:
                self.query("SELECT pg_advisory_lock(?)", [_MIGRATION_LOCK])
                self.transaction(self._migrate)
                self.query("SELECT pg_advisory_unlock(?)", [_MIGRATION_LOCK])
        except StoreError:
            self.close()
            raise

    def _format(self) -> int:
        exists = self.query("SELECT to_regclass('wakeloop.format')")[0][0]
        return self.query("SELECT version FROM wakeloop.format")[0][0] if exists else 0

    def _migrate(self) -> None:
        found = self._format()
        statements = migrations(found, "at database_url")
        if not found:
            if not self.query("SELECT to_regnamespace('wakeloop')")[0][0]:
                self.query("CREATE SCHEMA wakeloop")
            self.query("CREATE TABLE format AS SELECT 0 AS version")
            self.query(
                "CREATE TABLE nodes (id TEXT PRIMARY KEY, machine TEXT NOT NULL, lease_until TIMESTAMPTZ NOT NULL)"
            )
        for statement in statements:
            self.query(statement)
        self.query("UPDATE format SET version = ?", [FORMAT])

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        values = [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
        # A connection that was idle through a restart fails once, and nothing is lost by trying again.
        may_retry = self._cursor is not None and not self._in_transaction
        try:
            cursor = self._connected().execute(_numbered(sql), values)
            return cursor.fetchall() if cursor.rownumber is not None else []
        except UnicodeEncodeError:
            raise not_text() from None
        except psycopg.Error as error:
            if self._in_transaction and isinstance(error, _CONFLICTS):
                raise _Conflict from None
            if self._cursor and self._cursor.connection.closed:
                self._cursor = None
                if may_retry:
                    return self.query(sql, values)
            said = " ".join(str(error).split())
            if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
                said = "the URL cannot be read"  # libpq would quote it, password and all.
            raise StoreError(f"The database at database_url failed: {said}. Check it and try again.") from None

    def _connected(self) -> psycopg.RawCursor[tuple[Any, ...]]:
        if self._cursor is None:
            if self._closed or self._in_transaction:
                raise psycopg.OperationalError("the connection is closed")
            options: dict[str, Any] = CONNECTING
            self._cursor = psycopg.RawCursor(psycopg.connect(self.url, **options))
            self._cursor.execute(_SESSION)
        return self._cursor

    def transaction(self, work: Callable[[], T]) -> T:
        for attempt in range(TRIES):
            # Two transactions that write the same row cannot both commit, which is what SQLite's one lock gives.
            self.query("BEGIN ISOLATION LEVEL REPEATABLE READ")
            self._in_transaction, committed = True, False
            try:
                result = work()
                self.query("COMMIT")
                committed = True
                return result
            except _Conflict:
                pass
            finally:
                if not committed:
                    with suppress(StoreError):
                        self.query("ROLLBACK")
                self._in_transaction = False
            time.sleep(random.random() * attempt / 1000)
        raise StoreError(f"The database was too busy: the change met {TRIES} conflicts. Try again.")

    def close(self) -> None:
        self._closed = True
        if self._cursor:
            self._cursor.connection.close()
        self._cursor = None
