"""The default database: one file that only its user can read."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

from ..errors import StoreError
from .database import FORMAT, migrations, not_text

T = TypeVar("T")

# Many short waits rather than one long one, because Python handles signals only between them.
LOCK_WAIT_SECONDS = 0.05
LOCK_TRIES = 100

_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program has kept it locked; close that program and try again.",
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "Check that the disk has space and works, then try again.",
    sqlite3.SQLITE_NOTADB: "It is damaged and was left untouched. Restore it, or move it away to start afresh.",
    sqlite3.SQLITE_CORRUPT: "It is damaged and was left untouched. Restore it, or move it away to start afresh.",
}
_NOT_WRITABLE = "Make its folder writable, or set WAKELOOP_HOME to one that is."

sqlite3.register_converter("BOOLEAN", b"0".__ne__)


class Sqlite:
    skip_locked = ""  # A transaction already holds the only write lock.

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never open an existing file by hand: closing it would drop this process's SQLite locks.
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._connection = sqlite3.connect(
                path,
                timeout=LOCK_WAIT_SECONDS,
                detect_types=sqlite3.PARSE_DECLTYPES,
                isolation_level=None,
                cached_statements=256,
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store {path} cannot be opened: {error}. {_NOT_WRITABLE}") from None
        self._connection.text_factory = methodcaller("decode", "utf-8", "replace")  # One bad row must not fail a query.
        try:
            if self._format() != FORMAT:
                self.transaction(self._migrate)
            self.query("PRAGMA journal_mode = WAL")
            self.query("PRAGMA synchronous = FULL")
            self.query("PRAGMA foreign_keys = ON")
        except StoreError:
            self.close()
            raise

    def _format(self) -> int:
        return self.query("PRAGMA user_version")[0][0]

    def _migrate(self) -> None:
        found = self._format()
        if not found and self.query("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(f"{self._path} is not a wakeloop store and was left untouched. Move it away.")
        for statement in migrations(found, str(self._path)):
            self.query(statement)
        self.query(f"PRAGMA user_version = {FORMAT}")

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        tries = 0
        while True:
            try:
                return self._connection.execute(sql, values).fetchall()
            except UnicodeEncodeError:
                raise not_text() from None
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                tries += 1
                if code == sqlite3.SQLITE_BUSY and tries < LOCK_TRIES:
                    continue
                advice = _NOT_WRITABLE if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) else ""
                raise StoreError(f"The store {self._path} failed: {error}. {_ADVICE.get(code, advice)}") from None

    def transaction(self, work: Callable[[], T]) -> T:
        self.query("BEGIN IMMEDIATE")
        try:
            result = work()
            self.query("COMMIT")
            return result
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def close(self) -> None:
        self._connection.close()
