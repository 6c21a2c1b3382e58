"""Requests, approved commands and tokens."""

import json
from collections.abc import Collection, Sequence

from ..content import Part
from ..records import Request, Token, TokenKind
from ..table import Query, Table


class Requests(Table[Request]):
    kind = Request

    def open_for_run(self, run: str) -> Request | None:
        return self._first("run = ? AND closed_at IS NULL", run)

    def open_for_runs(self, runs: Collection[str]) -> dict[str | None, Request]:
        return {request.run: request for request in self._among("run", runs, " AND closed_at IS NULL")}

    def open_for_job(self, job: str) -> Request | None:
        return self._first("job = ? AND closed_at IS NULL AND run IS NULL", job)

    def waiting_runs(self, limit: int) -> list[str]:
        waiting = "closed_at IS NULL AND run IS NOT NULL ORDER BY created_at LIMIT ?"
        return self._column(f"SELECT run FROM request WHERE {waiting}", limit)

    def owed_to(self, run: str) -> Request | None:
        return self._first("run = ? AND owed ORDER BY created_at DESC", run)

    def forget_owed(self, run: str) -> None:
        self._run("UPDATE request SET owed = FALSE WHERE run = ? AND owed", run)

    def withdraw_for_run(self, run: str, now: int) -> None:
        self._run("UPDATE request SET closed_at = ? WHERE run = ? AND closed_at IS NULL", now, run)

    def withdraw_for_job(self, job: str, now: int) -> None:
        self._run("UPDATE request SET closed_at = ? WHERE job = ? AND closed_at IS NULL AND run IS NULL", now, job)

    def add_parts(self, request: str, parts: Sequence[Part]) -> None:
        for number, part in enumerate(parts, 1):
            self._run(
                "INSERT INTO request_part VALUES (?, ?, ?, ?, ?)", request, number, part.type, part.text, part.label
            )

    def parts_of(self, request: str) -> list[Part]:
        rows = self._run("SELECT type, text, label FROM request_part WHERE request = ? ORDER BY number", request)
        return [Part(*row) for row in rows]


class Approvals:
    """What each approved command's files held."""

    def __init__(self, query: Query) -> None:
        self._query = query

    def files(self, key: str) -> dict[str, str] | None:
        rows = self._query("SELECT pin FROM approval WHERE id = ?", [key])
        return json.loads(rows[0][0]) if rows else None

    def set(self, key: str, files: dict[str, str]) -> None:
        upsert = "INSERT INTO approval VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET pin = excluded.pin"
        self._query(upsert, [key, json.dumps(files)])


class Tokens(Table[Token]):
    kind = Token

    def named(self) -> list[Token]:
        return self._all("kind = 'token' ORDER BY name")

    def by_name(self, name: str) -> Token | None:
        return self._first("name = ?", name)

    def by_digest(self, digest: str, kind: TokenKind) -> Token | None:
        return self._first("digest = ? AND kind = ?", digest, kind)

    def lock(self, token: str) -> bool:
        """Two transactions that both do this cannot both commit. False if the token is gone."""
        return bool(self._run("UPDATE token SET kind = kind WHERE id = ? RETURNING id", token))

    def delete_browsers(self) -> None:
        self._run("DELETE FROM token WHERE kind <> 'token'")

    def prune(self, now: int) -> None:
        self._run("DELETE FROM token WHERE expires_at < ?", now)
