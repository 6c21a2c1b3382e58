"""A way for a plugin of ours, inside an agent, to send what that agent's ACP leaves out."""

import json
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from acp import RequestError
from acp.connection import MethodHandler
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from .acp_connection import LONGEST_MESSAGE_BYTES, STREAM_ENDED


@asynccontextmanager
async def plugin_socket(path: Path | None, handler: MethodHandler) -> AsyncGenerator[None]:
    """Each connection carries one line of JSON with a `method` and `params`, and gets one line back."""

    async def answer(stream: SocketStream) -> None:
        with suppress(*STREAM_ENDED, anyio.DelimiterNotFound, RequestError, ValueError, LookupError, TypeError):
            async with stream:
                message = json.loads(
                    await BufferedByteReceiveStream(stream).receive_until(b"\n", LONGEST_MESSAGE_BYTES)
                )
                result = await handler(message["method"], message["params"], False)
                await stream.send(json.dumps(result).encode() + b"\n")

    if path is None:
        yield
        return
    failure: Exception | None = None
    async with await anyio.create_unix_listener(path) as listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, answer)
        try:
            yield
        except Exception as error:
            failure = error  # Raised outside, where the task group does not wrap it.
        finally:
            tasks.cancel_scope.cancel()
    if failure:
        raise failure
