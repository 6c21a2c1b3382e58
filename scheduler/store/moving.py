"""Copy a SQLite store into another database."""

from ..errors import Refusal
from .database import Database
from .sqlite import Sqlite
from .table import marks

_ROWS_AT_ONCE = 1000
_TABLES = "conversation job run schedule agent_run transcript watch approval request request_part notice token"
"""Everything worth keeping, each after the tables that it refers to."""


def copy_store(source: Sqlite, target: Database, destination: str) -> dict[str, int]:
    """All of it or none. The source keeps its rows, and refuses from then on. Returns each table's count."""

    def copy() -> dict[str, int]:
        if any(target.query(f"SELECT 1 FROM {table} LIMIT 1") for table in ("job", "run")):
            raise Refusal(
                "The database at database_url already has jobs or runs, so nothing was copied. Use an empty one."
            )
        return {
            f"{table}{'es' if table == 'watch' else 's'}": _copy_table(source, target, table)
            for table in _TABLES.split()
        }

    def move() -> dict[str, int]:
        copied = target.transaction(copy)
        source.mark_moved(destination)
        return copied

    return source.transaction(move)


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
