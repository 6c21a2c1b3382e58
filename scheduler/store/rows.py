"""Records in and out of tables, inside transactions."""

import os
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import cache
from operator import attrgetter
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from .database import Database
from .records import Record

T = TypeVar("T")

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_CHARACTERS = _ID_LETTERS + "123456789"
_MOST_PLACEHOLDERS = 500


R = TypeVar("R", bound=Record)


@cache
def _columns(kind: type[Record]) -> tuple[str, Callable[[Record], tuple[object, ...]]]:
    names = [field.name for field in fields(kind)]
    return ", ".join(names), attrgetter(*names)


_sound_shapes: set[tuple[type, ...]] = set()


def _checked(kind: type[R], row: tuple[Any, ...]) -> R:
    """SQLite lets a column hold any type. A damaged value is blanked here, so that nothing else trips on it."""
    record, sound = kind(*row), True
    for field, value in zip(fields(kind), row, strict=True):
        options = get_args(field.type) if get_origin(field.type) in (Union, UnionType) else (field.type,)
        allowed = tuple(option if isinstance(option, type) else str for option in options)
        if not isinstance(value, allowed):
            setattr(record, field.name, allowed[-1]())
            record.mark_damaged(f"its stored {field.name} is damaged")
            sound = False
    if sound:
        _sound_shapes.add((kind, *map(type, row)))
    return record


def marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._afterwards: list[Callable[[], None]] | None = None

    def atomically(self, work: Callable[[], T]) -> T:
        """Run `work` in a transaction, or as part of the one that is open."""
        if self._afterwards is not None:
            return work()
        afterwards = self._afterwards = []

        def attempt() -> T:
            afterwards.clear()
            return work()

        try:
            result = self.database.transaction(attempt)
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

    def run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self.database.query(sql, values)

    def value(self, sql: str, *values: object) -> Any:
        rows = self.database.query(sql, values)
        return rows[0][0] if rows else None

    def all(self, kind: type[R], where: str, *values: object) -> list[R]:
        rows = self.database.query(f"SELECT {_columns(kind)[0]} FROM {kind.table} WHERE {where}", values)
        return [kind(*row) if (kind, *map(type, row)) in _sound_shapes else _checked(kind, row) for row in rows]

    def first(self, kind: type[R], where: str, *values: object) -> R | None:
        return next(iter(self.all(kind, f"{where} LIMIT 1", *values)), None)

    def find(self, kind: type[R], record_id: str | None) -> R | None:
        return self.first(kind, "id = ?", record_id)

    def get(self, kind: type[R], record_id: str | None) -> R:
        """A record that another record refers to, so it must exist."""
        found = self.find(kind, record_id)
        if found is None:
            raise LookupError(f"{kind.table} has no row {record_id}")
        return found

    def by_id(self, kind: type[R], ids: Collection[str | None]) -> dict[str | None, R]:
        wanted = [each for each in set(ids) if each]
        batches = (wanted[start : start + _MOST_PLACEHOLDERS] for start in range(0, len(wanted), _MOST_PLACEHOLDERS))
        return {record.id: record for batch in batches for record in self.all(kind, f"id IN ({marks(batch)})", *batch)}

    def insert(self, record: R) -> R:
        names, read = _columns(type(record))
        values = read(record)
        self.database.query(f"INSERT INTO {record.table} ({names}) VALUES ({marks(values)})", values)
        return record

    def update(self, record: Record, /, **changes: object) -> None:
        for name, value in changes.items():
            setattr(record, name, value)
        assignments = " = ?, ".join(changes)
        self.database.query(f"UPDATE {record.table} SET {assignments} = ? WHERE id = ?", (*changes.values(), record.id))

    def new_id(self, kind: type[Record]) -> str:
        """Eight characters, starting with a letter so that no host reads it as a number."""
        while True:
            first, *rest = os.urandom(8)
            fresh = _ID_LETTERS[first % len(_ID_LETTERS)] + "".join([_ID_CHARACTERS[byte % 32] for byte in rest])
            if not self.run(f"SELECT 1 FROM {kind.table} WHERE id = ?", fresh):
                return fresh
