"""PostgreSQL, for a store that several machines share. Everything lives in the schema `wakeloop`."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from ..errors import StoreError, StoreLocked
from .database import not_text, rule_broken
from .formats import FORMAT, FORMAT_1_COLUMNS, RESTART, statements_from, too_new

T = TypeVar("T")

TRIES = 30
CONNECTING = {"autocommit": True, "connect_timeout": 3, "keepalives_idle": 10, "tcp_user_timeout": 15_000}
_NAME = "at database_url"
_SESSION = "SET search_path = wakeloop; SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '30s'"
_UPGRADE_LOCK = 0x77616B65
_CONFLICTS = (errors.SerializationFailure, errors.DeadlockDetected, errors.UniqueViolation)
# Two transactions that write the same row cannot both commit, which is what SQLite's one lock gives.
# The lock comes before the snapshot, so an upgrade, which locks the same table, is either seen or kept waiting.
_BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK format IN ACCESS SHARE MODE; SELECT version FROM format"


class _Conflict(BaseException):
    """Not an `Exception`, so that it passes every handler on its way to the transaction that retries."""


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))).encode()


def describe_database(url: str) -> str:
    """Without its password."""
    parts = conninfo_to_dict(url)
    place = ":".join(str(parts[key]) for key in ("host", "port") if key in parts) or "this machine"
    return f"the PostgreSQL database {parts.get('dbname') or parts.get('user') or ''} on {place}"


class Postgres:
    skip_locked = " FOR UPDATE SKIP LOCKED"
    is_local = False

    def __init__(self, url: str) -> None:
        self._url = url
        self._cursor: psycopg.RawCursor[tuple[Any, ...]] | None = None
        self._in_transaction = self._closed = False
        self.refusal: StoreError | None = None
        try:
            if self._format() != FORMAT:
                self.query("SELECT pg_advisory_lock(?)", [_UPGRADE_LOCK])
                self._retrying("BEGIN", lambda _: self._upgrade())
                self.query("SELECT pg_advisory_unlock(?)", [_UPGRADE_LOCK])
        except BaseException:
            self.close()
            raise

    def _format(self) -> int:
        exists = self.query("SELECT 1 FROM pg_tables WHERE schemaname = 'wakeloop' AND tablename = 'format'")
        found: int = self.query("SELECT version FROM wakeloop.format")[0][0] if exists else 0
        if found > FORMAT:
            raise too_new(found, _NAME, running=False)
        return found

    def _upgrade(self) -> None:
        """At read committed, so that it copies all that was written before it had its locks."""
        found = self._format()
        if found == FORMAT:
            return  # Another process was first.
        if found:
            tables = self.query(
                "SELECT tablename FROM pg_tables WHERE schemaname = 'wakeloop' AND tablename <> 'nodes'"
            )
            self.query("LOCK " + ", ".join(f'"{table}"' for (table,) in tables))
        else:
            if not self.query("SELECT to_regnamespace('wakeloop')")[0][0]:
                self.query("CREATE SCHEMA wakeloop")
            self.query("CREATE TABLE format AS SELECT 0 AS version")
            self.query(
                "CREATE TABLE nodes (id TEXT PRIMARY KEY, machine TEXT NOT NULL, lease_until TIMESTAMPTZ NOT NULL)"
            )
        for statement in statements_from(found):
            self.query(statement)
        # An immutable function is called as a query is planned, before any condition can leave it out.
        self.query(
            f"CREATE FUNCTION outdated() RETURNS TEXT IMMUTABLE LANGUAGE plpgsql AS $$BEGIN RAISE '{RESTART}'; END$$"
        )
        for table, names in FORMAT_1_COLUMNS.items():
            self.query(f"CREATE VIEW {table} AS SELECT " + ", ".join(f"outdated() AS {name}" for name in names.split()))
        self.query("UPDATE format SET version = ?", [FORMAT])

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Of several statements, which take no values, the last one's rows are returned."""
        if self.refusal:
            raise StoreError(str(self.refusal))
        values = [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
        # A connection that was idle through a restart fails once, and nothing is lost by trying again.
        may_retry = self._cursor is not None and not self._in_transaction
        try:
            cursor = self._connected().execute(_numbered(sql), values)
            while sql is _BEGIN and cursor.nextset():
                pass
            return cursor.fetchall() if cursor.rownumber is not None else []
        except UnicodeEncodeError:
            raise not_text() from None
        except psycopg.Error as error:
            if self._in_transaction and isinstance(error, _CONFLICTS):
                raise _Conflict(error) from None
            if isinstance(error, psycopg.IntegrityError):
                raise rule_broken(error) from None
            if self._cursor and self._cursor.connection.closed:
                self._cursor = None
                if may_retry:
                    return self.query(sql, values)
            said = " ".join(str(error).split())
            if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
                said = "the URL cannot be read"  # libpq would quote it, password and all.
            kind = StoreLocked if isinstance(error, errors.LockNotAvailable) else StoreError
            raise kind(f"The database {_NAME} failed: {said}. Check it and try again.") from None

    def _connected(self) -> psycopg.RawCursor[tuple[Any, ...]]:
        if self._cursor is None:
            if self._closed or self._in_transaction:
                raise psycopg.OperationalError("the connection is closed")
            options: dict[str, Any] = CONNECTING
            self._cursor = psycopg.RawCursor(psycopg.connect(self._url, **options))
            self._cursor.execute(_SESSION)
        return self._cursor

    def transaction(self, work: Callable[[], T]) -> T:
        def checked(begun: list[tuple[Any, ...]]) -> T:
            if (found := begun[0][0]) > FORMAT:
                self.refusal = too_new(found, _NAME, running=True)
                self.close()
                raise self.refusal
            return work()

        return self._retrying(_BEGIN, checked)

    def _retrying(self, begin: str, work: Callable[[list[tuple[Any, ...]]], T]) -> T:
        last: object = None
        for attempt in range(TRIES):
            committed = False
            try:
                begun = self.query(begin)
                self._in_transaction = True
                result = work(begun)
                self.query("COMMIT")
                committed = True
                return result
            except _Conflict as conflict:
                [last] = conflict.args
            finally:
                if not committed and self._cursor:
                    with suppress(StoreError):
                        self.query("ROLLBACK")
                self._in_transaction = False
            time.sleep(random.random() * attempt / 1000)
        if isinstance(last, errors.UniqueViolation):
            raise rule_broken(last)
        raise StoreError(f"The database was too busy: the change met {TRIES} conflicts. Try again.")

    def close(self) -> None:
        self._closed = True
        if self._cursor:
            self._cursor.connection.close()
        self._cursor = None
