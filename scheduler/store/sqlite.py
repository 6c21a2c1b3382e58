"""The default database: one file that only its user can read."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from operator import methodcaller
from pathlib import Path
from typing import Any, TypeVar

from ..errors import StoreError, StoreLocked
from .database import not_text, rule_broken
from .formats import FORMAT, FORMAT_1_COLUMNS, RESTART, statements_from, too_new

T = TypeVar("T")

LOCK_WAIT_SECONDS = 0.005
"""The store tries again for much longer. Each wait is short, because the event loop may be the one waiting."""
MOVED = 1_000_000
"""The format of a store that `move-store` has copied elsewhere. Every release refuses it."""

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
    is_local = True

    def __init__(self, path: Path) -> None:
        self._path = path
        self.refusal: StoreError | None = None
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
                check_same_thread=False,
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"The store {path} cannot be opened: {error}. {_NOT_WRITABLE}") from None
        self._connection.text_factory = methodcaller("decode", "utf-8", "replace")  # One bad row must not fail a query.
        try:
            if self._format(running=False) != FORMAT:
                self._holding_the_lock(self._upgrade)
            self.query("PRAGMA journal_mode = WAL")
            self.query("PRAGMA synchronous = FULL")
            self.query("PRAGMA foreign_keys = ON")
        except BaseException:
            self.close()
            raise

    def _format(self, *, running: bool) -> int:
        found: int = self.query("PRAGMA user_version")[0][0]
        if found == MOVED:
            self.refusal = StoreError(
                f"The store {self._path} was moved to {self.query('SELECT destination FROM moved')[0][0]}. "
                "Set database_url in config.toml to that database, then restart this program."
            )
        elif found > FORMAT:
            self.refusal = too_new(found, str(self._path), running=running)
        if self.refusal:
            raise self.refusal
        return found

    def _upgrade(self) -> None:
        found = self._format(running=False)
        if found == FORMAT:
            return  # Another process was first.
        if found > 0:
            self._keep_a_copy(self._path.with_name(f"{self._path.name}.format-{found}"))
        elif found or self.query("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(f"{self._path} is not a wakeloop store and was left untouched. Move it away.")
        for statement in statements_from(found):
            self.query(statement)
        for table in FORMAT_1_COLUMNS:
            self.query(f'CREATE VIEW {table} AS SELECT * FROM "{RESTART}"')
        self.query(f"PRAGMA user_version = {FORMAT}")

    def _keep_a_copy(self, copy: Path) -> None:
        """Through a second connection, which sees what was committed while ours keeps every writer out."""
        unfinished = copy.with_name(f"{copy.name}~")
        try:
            for suffix in ("", "-journal", "-wal", "-shm"):
                Path(f"{unfinished}{suffix}").unlink(missing_ok=True)
            unfinished.touch(0o600)
            with closing(sqlite3.connect(self._path)) as source, closing(sqlite3.connect(unfinished)) as target:
                source.backup(target)
            unfinished.replace(copy)
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"The store {self._path} was not upgraded, because it could not be copied first: {error}. "
                "Check that the disk has space and works, then try again."
            ) from None

    def mark_moved(self, destination: str) -> None:
        self.query("CREATE TABLE moved AS SELECT ? AS destination", [destination])
        self.query(f"PRAGMA user_version = {MOVED}")

    def query(self, sql: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        if self.refusal:
            raise StoreError(str(self.refusal))
        try:
            return self._connection.execute(sql, values).fetchall()
        except UnicodeEncodeError:
            raise not_text() from None
        except sqlite3.IntegrityError as error:
            raise rule_broken(error) from None
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            advice = _NOT_WRITABLE if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) else ""
            kind = StoreLocked if code == sqlite3.SQLITE_BUSY else StoreError
            raise kind(f"The store {self._path} failed: {error}. {_ADVICE.get(code, advice)}") from None

    def transaction(self, work: Callable[[], T]) -> T:
        def checked() -> T:
            self._format(running=True)
            return work()

        return self._holding_the_lock(checked)

    def _holding_the_lock(self, work: Callable[[], T]) -> T:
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
