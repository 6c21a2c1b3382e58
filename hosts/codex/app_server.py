"""A client for Codex's app server: the daemon that started us, or else one started for a single request."""

import json
import subprocess
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from websockets.asyncio.client import unix_connect

from ...machine.ancestry import connect_to_host

ANSWER_SECONDS = 10
EXIT_SECONDS = 2
LONGEST_LINE_BYTES = 16 * 1024 * 1024
Message = dict[str, Any]


class AppServerError(Exception):
    pass


class NoAnswer(AppServerError):
    """It may have acted on the request."""


class UnknownMethod(AppServerError):
    pass


class AppServer:
    def __init__(self, send: Callable[[str], Awaitable[None]], incoming: AsyncIterable[str | bytes]) -> None:
        self._send, self._incoming = send, incoming
        self._ids = count(1)
        self._waiting: dict[int, anyio.Event] = {}
        self._answers: dict[int, Message] = {}

    async def request(self, method: str, **params: object) -> Message:
        number = next(self._ids)
        answered = self._waiting[number] = anyio.Event()
        try:
            await self._send(json.dumps({"id": number, "method": method, "params": params}))
            with anyio.move_on_after(ANSWER_SECONDS):
                await answered.wait()
        finally:
            del self._waiting[number]
        if (answer := self._answers.pop(number, None)) is None:
            raise NoAnswer(f"Codex did not answer {method}")
        if "error" in answer:
            said = str(answer["error"])[:300]
            failure = UnknownMethod if f"unknown variant `{method}`" in said else AppServerError
            raise failure(f"Codex refused {method}: {said}")
        return answer["result"]

    async def read(self, on_notification: Callable[[str, Message], None]) -> None:
        """Until the server hangs up. Its own requests, such as approvals, are for the user and go unanswered."""
        async for raw in self._incoming:
            message: Message = json.loads(raw)
            if "id" not in message:
                on_notification(message["method"], message.get("params") or {})
            elif "method" not in message and message["id"] in self._waiting:
                self._answers[message["id"]] = message
                self._waiting[message["id"]].set()
        for answered in self._waiting.values():
            answered.set()

    async def greet(self) -> None:
        client = {"name": "wakeloop", "version": "1"}
        await self.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await self._send(json.dumps({"method": "initialized"}))


@asynccontextmanager
async def connect(codex_home: Path, host_pid: int) -> AsyncGenerator[AppServer]:
    # The file is a link when the real path would be too long for a socket.
    path = (codex_home / "app-server-control" / "app-server-control.sock").resolve()
    raw = connect_to_host(str(path), host_pid)
    async with unix_connect(sock=raw, compression=None, ping_interval=None, max_size=None, close_timeout=0.1) as socket:
        yield AppServer(socket.send, socket)


@asynccontextmanager
async def start(program: str, environ: Mapping[str, str]) -> AsyncGenerator[AppServer]:
    """A server of our own shares the host's queues, which the host reads every ten seconds."""
    process = await anyio.open_process([program, "app-server"], env=environ, stderr=subprocess.DEVNULL)
    stdin, stdout = process.stdin, process.stdout
    assert stdin is not None
    assert stdout is not None

    async def lines() -> AsyncGenerator[bytes]:
        stream = BufferedByteReceiveStream(stdout)
        with suppress(anyio.IncompleteRead):
            while True:
                yield await stream.receive_until(b"\n", LONGEST_LINE_BYTES)

    try:
        async with aclosing(lines()) as incoming, anyio.create_task_group() as tasks:
            server = AppServer(lambda text: stdin.send(f"{text}\n".encode()), incoming)
            tasks.start_soon(server.read, _ignore)
            await server.greet()
            yield server
            tasks.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(EXIT_SECONDS, shield=True):
            await process.aclose()  # It exits once its input ends, and is killed if that takes too long.


def _ignore(method: str, params: Message) -> None:
    pass
