"""A client for the control socket of the Codex daemon that started us."""

import json
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from websockets.asyncio.client import ClientConnection, unix_connect

from ...machine.ancestry import connect_to_host

ANSWER_SECONDS = 10
Message = dict[str, Any]


class AppServerError(Exception):
    pass


class AppServer:
    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._ids = count(1)
        self._waiting: dict[int, anyio.Event] = {}
        self._answers: dict[int, Message] = {}

    async def request(self, method: str, **params: object) -> Message:
        number = next(self._ids)
        answered = self._waiting[number] = anyio.Event()
        try:
            await self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
            with anyio.move_on_after(ANSWER_SECONDS):
                await answered.wait()
        finally:
            del self._waiting[number]
        answer = self._answers.pop(number, {"error": "no answer"})
        if "error" in answer:
            raise AppServerError(f"Codex refused {method}: {answer['error']}")
        return answer["result"]

    async def read(self, on_notification: Callable[[str, Message], None]) -> None:
        """Until the daemon hangs up. Its own requests, such as approvals, are for the user and go unanswered."""
        async for raw in self._socket:
            message: Message = json.loads(raw)
            if "id" not in message:
                on_notification(message["method"], message.get("params") or {})
            elif "method" not in message and message["id"] in self._waiting:
                self._answers[message["id"]] = message
                self._waiting[message["id"]].set()

    async def greet(self) -> None:
        client = {"name": "wakeloop", "version": "1"}
        await self.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await self._socket.send(json.dumps({"method": "initialized"}))


@asynccontextmanager
async def connect(codex_home: Path, host_pid: int) -> AsyncGenerator[AppServer]:
    # The file is a link when the real path would be too long for a socket.
    path = (codex_home / "app-server-control" / "app-server-control.sock").resolve()
    raw = connect_to_host(str(path), host_pid)
    async with unix_connect(sock=raw, compression=None, ping_interval=None, max_size=None, close_timeout=0.1) as socket:
        yield AppServer(socket)
