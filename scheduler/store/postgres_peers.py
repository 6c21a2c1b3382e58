"""Nodes on any machine: signalled by `NOTIFY`, and alive while they renew a lease on the database's clock."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg

from ..errors import StoreError
from .database import SIGNALS_LOST
from .local_peers import LocalPeers
from .postgres import CONNECTING
from .store import Store

LEASE_SECONDS = 30
RENEW_SECONDS = 8
RECONNECT_SECONDS = 0.5
_LEASE = f"interval '{LEASE_SECONDS} seconds'"
_RENEW = (
    f"INSERT INTO wakeloop.nodes VALUES ($1, $2, now() + {_LEASE}) "
    "ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until"
)


class PostgresPeers:
    def __init__(self, store: Store, url: str, local: LocalPeers, machine: str) -> None:
        self._store, self._url, self._local, self._machine = store, url, local, machine
        self._node = ""

    def is_alive(self, node: str) -> bool:
        # Nobody could renew while the database was down, so after a restart every lease runs afresh.
        leased = f"GREATEST(lease_until, pg_postmaster_start_time() + {_LEASE}) > clock_timestamp()"
        for machine, has_lease in self._store.query(f"SELECT machine, {leased} FROM nodes WHERE id = ?", [node]):
            return self._local.is_alive(node) if machine == self._machine else has_lease
        return False

    def signal(self, node: str, topic: str) -> None:
        with suppress(StoreError):  # A lost signal only delays.
            self._store.query("SELECT pg_notify(?, ?)", [f"wakeloop_{node}", topic])

    def join(self) -> str:
        self._node = self._local.join()
        return self._node

    def register(self, *, present: bool) -> None:
        if present:
            self._store.query("DELETE FROM nodes WHERE lease_until < now() - interval '1 day'")
            self._store.query(_RENEW, [self._node, self._machine])
        else:
            self._store.query("DELETE FROM nodes WHERE id = ?", [self._node])

    async def listen(self, on_signal: Callable[[str], None]) -> None:
        import anyio

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._local.listen, on_signal)  # A death on this machine is noticed at once.
            while True:
                with suppress(psycopg.Error):
                    await self._listen_and_renew(on_signal)
                await anyio.sleep(RECONNECT_SECONDS)

    async def _listen_and_renew(self, on_signal: Callable[[str], None]) -> None:
        options: dict[str, Any] = CONNECTING | {"cursor_factory": psycopg.AsyncRawCursor}
        connection = await psycopg.AsyncConnection.connect(self._url, **options)
        try:
            await connection.execute(f"LISTEN wakeloop_{self._node}".encode())
            await connection.execute(_RENEW.encode(), [self._node, self._machine])
            on_signal(SIGNALS_LOST)
            while True:
                async for signal in connection.notifies(timeout=RENEW_SECONDS):
                    on_signal(signal.payload)
                await connection.execute(_RENEW.encode(), [self._node, self._machine])
        finally:
            await connection.close()

    def leave(self) -> None:
        self._local.leave()
