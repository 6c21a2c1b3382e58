"""Copy a SQLite store into another database."""

from ..errors import Refusal
from .database import TABLES, Database
from .rows import marks

_ROWS_AT_ONCE = 1000


def copy_store(source: Database, target: Database) -> dict[str, int]:
    """All of it or none, leaving the source as it is. Returns the rows copied from each table."""

    def copy() -> dict[str, int]:
        if any(target.query(f"SELECT 1 FROM {table} LIMIT 1") for table in ("jobs", "runs")):
            raise Refusal(
                "The database at database_url already has jobs or runs, so nothing was copied. Use an empty one."
            )
        return {table: _copy_table(source, target, table) for table in TABLES}

    return source.transaction(lambda: target.transaction(copy))


def _copy_table(source: Database, target: Database, table: str) -> int:
    count = last = 0
    while rows := source.query(
        f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?", [last, _ROWS_AT_ONCE]
    ):
        places = ", ".join(f"({marks(row[1:])})" for row in rows)
        target.query(
            f"INSERT INTO {table} VALUES {places} ON CONFLICT DO NOTHING", [v for row in rows for v in row[1:]]
        )
        count, last = count + len(rows), rows[-1][0]
    return count
