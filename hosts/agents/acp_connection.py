"""A started agent that speaks the Agent Client Protocol."""

import json
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection, MethodHandler
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from ...machine.process_tree import ProcessTree, process_tree, read_tail
from ...scheduler.errors import Refusal
from ...scheduler.text import as_plain_text
from .message import Message

LONGEST_MESSAGE_BYTES = 64 * 1024 * 1024
START_SECONDS = 120
SAVE_SECONDS = 2
STREAM_ENDED = (anyio.EndOfStream, anyio.IncompleteRead, anyio.ClosedResourceError, anyio.BrokenResourceError)


class _Pipes:
    """The library's transport over a process of ours, because its own would leave the agent's children running."""

    def __init__(self, process: Process) -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, BufferedByteReceiveStream(process.stdout)

    async def send(self, message: Message) -> None:
        try:
            await self._input.send(json.dumps(message).encode() + b"\n")
        except STREAM_ENDED:
            raise ConnectionError from None

    async def receive(self) -> Message | None:
        with suppress(*STREAM_ENDED, anyio.DelimiterNotFound):
            while True:
                line = await self._output.receive_until(b"\n", LONGEST_MESSAGE_BYTES)
                with suppress(ValueError):  # Some agents log to stdout.
                    if line.lstrip().startswith(b"{"):
                        return json.loads(line)
        return None

    async def close(self) -> None:
        with suppress(*STREAM_ENDED, ConnectionError):
            await self._input.aclose()


class AcpAgent:
    def __init__(self, connection: Connection, tree: ProcessTree) -> None:
        self.connection, self._tree = connection, tree
        self.stderr = bytearray()
        self.capabilities: Message = {}

    async def request(self, method: str, **params: object) -> Message:
        try:
            return await self.connection.send_request(method, params) or {}
        except RequestError as error:
            details: Any = error.data
            raise Refusal(f"The agent failed at {method}: {error} {json.dumps(details) if details else ''}") from None
        except ConnectionError:
            status = None
            with anyio.move_on_after(SAVE_SECONDS):
                status = await self._tree.wait()
            said = as_plain_text(self.stderr.decode(errors="replace")).strip()
            raise Refusal(f"The agent exited during {method}, with status {status}. {said}") from None


@asynccontextmanager
async def acp_connection(
    command: Sequence[str], folder: str, environ: Mapping[str, str], handler: MethodHandler
) -> AsyncGenerator[AcpAgent]:
    failure: Exception | None = None
    async with process_tree(command, folder, environ, talking=True) as tree, anyio.create_task_group() as tasks:
        agent = AcpAgent(Connection(handler, _Pipes(tree.process)), tree)
        tasks.start_soon(read_tail, tree.process.stderr, agent.stderr, 300)
        try:
            with anyio.move_on_after(START_SECONDS) as starting:
                greeting = await agent.request("initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={})
                agent.capabilities = greeting.get("agentCapabilities") or {}
            if starting.cancelled_caught:
                raise Refusal(f"{command[0]} did not answer within {START_SECONDS} s. Does it speak ACP?")
            yield agent
        except Exception as error:
            failure = error  # Raised outside, where the task group does not wrap it.
        finally:
            with anyio.move_on_after(SAVE_SECONDS, shield=True):
                await agent.connection.close()
            with anyio.move_on_after(SAVE_SECONDS, shield=True):
                await tree.process.wait()  # It saves the conversation and its cost as its input closes.
            tasks.cancel_scope.cancel()
    if failure:
        raise failure
