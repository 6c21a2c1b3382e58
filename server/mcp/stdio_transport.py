"""MCP over stdin and stdout.

The SDK's own transport reads in a thread that cannot be cancelled, takes lines of any length, and returns from a
send before anything is written. This one does none of those.
"""

import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self

import anyio
import anyio.lowlevel
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, PARSE_ERROR, ErrorData, JSONRPCError, RequestId, jsonrpc_message_adapter
from pydantic import ValidationError

from ..sizes import TOO_MANY_VALUES, has_too_many_values

LONGEST_MESSAGE_BYTES = 4 * 1024 * 1024
MOST_UNREAD_REPLIES = 5000
_ID = rb'"id"\s*:\s*(-?[0-9]{1,18}|"[\w.:-]{0,100}")'
_ID_AT_START = re.compile(rb"\s*\{[^{]*?" + _ID)
_ID_AT_END = re.compile(_ID + rb"[^{}]*\}\s*$")
_EDGE_BYTES = 256


class Output:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unwritten = memoryview(b"")
        self._turn = anyio.Lock(fast_acquire=True)
        self._waiting = 0

    async def send(self, item: SessionMessage, /) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        self._waiting += 1
        try:
            async with self._turn:
                await self._flush()  # The rest of a line whose sender was cancelled.
                self._unwritten = memoryview(line)
                await self._flush()
        finally:
            self._waiting -= 1

    async def _flush(self) -> None:
        while self._unwritten:
            try:
                self._unwritten = self._unwritten[os.write(self._descriptor, self._unwritten) :]
            except BlockingIOError:
                await anyio.wait_writable(self._descriptor)
            except OSError as error:
                raise anyio.BrokenResourceError from error

    async def room_for_more(self) -> None:
        """A host that stops reading must not grow our memory by going on writing."""
        if self._waiting > MOST_UNREAD_REPLIES:
            async with self._turn:
                pass

    async def aclose(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object, **__: object) -> None:
        pass


@asynccontextmanager
async def stdio_streams() -> AsyncGenerator[tuple[MemoryObjectReceiveStream[SessionMessage | Exception], Output]]:
    """While it is open, stdout leads to stderr, so that no stray print or child can write to the wire."""
    wire_in, wire_out = os.dup(0), os.dup(1)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    output = Output(wire_out)
    messages, received = anyio.create_memory_object_stream[SessionMessage | Exception]()
    try:
        os.set_blocking(wire_in, False)
        os.set_blocking(wire_out, False)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_read_messages, wire_in, messages, output)
            yield received, output
            tasks.cancel_scope.cancel()
    finally:
        os.set_blocking(wire_in, True)  # A terminal shares this flag with the shell.
        os.set_blocking(wire_out, True)


async def _read_messages(
    wire: int, messages: MemoryObjectSendStream[SessionMessage | Exception], output: Output
) -> None:
    with messages, suppress(anyio.BrokenResourceError):
        async for line, size in _lines(wire):
            await output.room_for_more()
            if size > LONGEST_MESSAGE_BYTES:
                problem = f"The message is {size} bytes; the limit is {LONGEST_MESSAGE_BYTES}. Send less."
                await output.send(_rejection(line, INVALID_REQUEST, problem))
            elif has_too_many_values(line):
                await output.send(_rejection(line, INVALID_REQUEST, TOO_MANY_VALUES))
            elif line.strip():
                try:
                    await messages.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
                except ValidationError as error:
                    first = error.errors(include_input=False)[0]
                    code = PARSE_ERROR if first["type"] == "json_invalid" else INVALID_REQUEST
                    await output.send(_rejection(line, code, f"This is not a JSON-RPC message: {first['msg']}."))
        for _ in range(20):  # Let requests that came with the end of input be answered.
            await anyio.lowlevel.checkpoint()


async def _lines(wire: int) -> AsyncIterator[tuple[bytes, int]]:
    """Each line with its length. Of one that is too long, only the two ends are kept."""
    line, size = bytearray(), 0
    while chunk := await _read(wire):
        *finished, rest = chunk.split(b"\n")
        for piece in finished:
            yield bytes(line) + piece, size + len(piece)
            line, size = bytearray(), 0
        line += rest
        size += len(rest)
        if size > LONGEST_MESSAGE_BYTES:
            del line[_EDGE_BYTES:-_EDGE_BYTES]
    yield bytes(line), size


async def _read(wire: int) -> bytes:
    await anyio.lowlevel.checkpoint()
    while True:
        try:
            return os.read(wire, 65536)
        except BlockingIOError:
            await anyio.wait_readable(wire)
        except OSError:
            return b""


def _rejection(line: bytes, code: int, message: str) -> SessionMessage:
    """With the request's id where it can be found, or the client would wait for ever."""
    found = _ID_AT_START.match(line[:_EDGE_BYTES]) or _ID_AT_END.search(line[-_EDGE_BYTES:])
    request_id: RequestId | None = None
    with suppress(ValueError):
        request_id = json.loads(found[1]) if found else None
    return SessionMessage(JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=message)))
