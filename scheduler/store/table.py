"""Records in and out of one table."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import Field, fields
from functools import cache
from operator import attrgetter
from types import UnionType
from typing import Any, Generic, TypeVar, Union, get_args, get_origin

from .records import Record

R = TypeVar("R", bound=Record)
Query = Callable[[str, Sequence[object]], list[tuple[Any, ...]]]

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz"
_ID_CHARACTERS = _ID_LETTERS + "123456789"
_MOST_PLACEHOLDERS = 500
_sound_shapes: set[tuple[type, ...]] = set()


def marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def _stored_fields(kind: type[Record]) -> list[Field[Any]]:
    return [field for field in fields(kind) if field.init]


@cache
def columns(kind: type[Record]) -> tuple[list[str], Callable[[Record], tuple[object, ...]]]:
    names = [field.name for field in _stored_fields(kind)]
    return names, attrgetter(*names)


def _checked(kind: type[R], row: tuple[Any, ...]) -> R:
    """SQLite lets a column hold any type. A damaged value is blanked here, so that nothing else trips on it."""
    record = kind(*row)
    for field, value in zip(_stored_fields(kind), row, strict=True):
        options = get_args(field.type) if get_origin(field.type) in (Union, UnionType) else (field.type,)
        allowed = tuple(option if isinstance(option, type) else str for option in options)
        if not isinstance(value, allowed):
            setattr(record, field.name, allowed[-1]())
            record.damage = f"its stored {field.name} is damaged"
    if record.damage is None:
        _sound_shapes.add((kind, *map(type, row)))
    record.stored = columns(kind)[1](record)
    return record


class Table(Generic[R]):
    """Each table's own queries are the methods of its subclass."""

    kind: type[R]

    def __init__(self, query: Query) -> None:
        self._query = query
        self._select = f"SELECT {', '.join(columns(self.kind)[0])} FROM {self.kind.table} WHERE "

    def find(self, record_id: str | None) -> R | None:
        return self._first("id = ?", record_id) if record_id else None

    def get(self, record_id: str | None) -> R:
        """A record that another record refers to, so it must exist."""
        found = self.find(record_id)
        if found is None:
            raise LookupError(f"{self.kind.table} has no row {record_id}")
        return found

    def by_id(self, ids: Collection[str | None]) -> dict[str | None, R]:
        return {record.id: record for record in self._among("id", ids)}

    def new_id(self) -> str:
        """Eight characters, starting with a letter so that no host reads it as a number."""
        while True:
            first, *rest = os.urandom(8)
            fresh = _ID_LETTERS[first % len(_ID_LETTERS)] + "".join([_ID_CHARACTERS[byte % 32] for byte in rest])
            if not self._run(f"SELECT 1 FROM {self.kind.table} WHERE id = ?", fresh):
                return fresh

    def delete(self, record_id: str) -> None:
        self._run(f"DELETE FROM {self.kind.table} WHERE id = ?", record_id)

    def _run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self._query(sql, values)

    def _column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self._query(sql, values)]

    def _value(self, sql: str, *values: object) -> Any:
        rows = self._query(sql, values)
        return rows[0][0] if rows else None

    def _all(self, where: str, *values: object) -> list[R]:
        kind, records = self.kind, list[R]()
        for row in self._query(self._select + where, values):
            if (kind, *map(type, row)) in _sound_shapes:
                record = kind(*row)
                record.stored = row
            else:
                record = _checked(kind, row)
            records.append(record)
        return records

    def _first(self, where: str, *values: object) -> R | None:
        return next(iter(self._all(f"{where} LIMIT 1", *values)), None)

    def _among(self, column: str, keys: Collection[str | None], also: str = "") -> list[R]:
        wanted = [each for each in set(keys) if each]
        batches = (wanted[start : start + _MOST_PLACEHOLDERS] for start in range(0, len(wanted), _MOST_PLACEHOLDERS))
        return [record for batch in batches for record in self._all(f"{column} IN ({marks(batch)}){also}", *batch)]
