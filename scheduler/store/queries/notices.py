"""Notices."""

from collections.abc import Sequence
from typing import Literal

from ..records import Notice
from ..table import Table, marks

Flag = Literal["told", "listed", "shown", "dismissed"]


class Notices(Table[Notice]):
    kind = Notice

    def uncleared(self, job: str) -> list[Notice]:
        return self._all("job = ? AND cleared_at IS NULL", job)

    def unseen(self, flag: Flag, audiences: Sequence[str] | None, limit: int) -> list[Notice]:
        """Oldest first. With no `audiences`, everyone's."""
        among = "" if audiences is None else f" AND audience IN ({marks(audiences)})"
        return self._all(f"NOT {flag}{among} ORDER BY created_at, id LIMIT {limit}", *audiences or ())

    def newest(self, limit: int, *, with_dismissed: bool) -> list[Notice]:
        return self._all(f"{'TRUE' if with_dismissed else 'NOT dismissed'} ORDER BY created_at DESC, id LIMIT ?", limit)

    def mark(self, flag: Flag, ids: Sequence[str], told_with: str | None = None) -> None:
        change = f"{flag} = TRUE, told_with = COALESCE(?, told_with)"
        self._run(f"UPDATE notice SET {change} WHERE id IN ({marks(ids)})", told_with, *ids)

    def untell(self, run: str) -> None:
        self._run("UPDATE notice SET told = FALSE, told_with = NULL WHERE told_with = ?", run)

    def prune(self, before: int) -> None:
        self._run("DELETE FROM notice WHERE created_at < ?", before)
