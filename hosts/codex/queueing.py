"""Put a prompt in a thread's queue.

`codex queue` takes its text only as an argument, which any account can read in the process list. So the app server is
asked directly, and the command is for a Codex whose app server lacks that experimental method.
"""

import os
from collections.abc import Mapping
from contextlib import nullcontext

import anyio
from websockets.exceptions import WebSocketException

from ...scheduler.ports.delivery import SendError, SendUnconfirmed
from .app_server import AppServer, AppServerError, NoAnswer, UnknownMethod, start

COMMAND_SECONDS = 20
_BROKEN = (OSError, WebSocketException, anyio.BrokenResourceError, anyio.DelimiterNotFound, LookupError, ValueError)


async def queue(daemon: AppServer | None, program: str, environ: Mapping[str, str], thread_id: str, text: str) -> None:
    outcome: SendError | bool = False
    try:
        async with nullcontext(daemon) if daemon else start(program, environ) as server:
            outcome = SendUnconfirmed("Codex's app server hung up")
            outcome = await _add(server, thread_id, text)
    except* (AppServerError, *_BROKEN):
        pass  # `outcome` says how far it got.
    if isinstance(outcome, SendError):
        raise outcome
    if not outcome:
        await _run_command([program, "queue", "--thread", thread_id, f"--message={text}"], environ)


async def _add(server: AppServer, thread_id: str, text: str) -> SendError | bool:
    """False if this Codex has no such method."""
    message = {"clientUserMessageId": os.urandom(16).hex(), "input": [{"type": "text", "text": text}]}
    try:
        await server.request("thread/queue/add", threadId=thread_id, **message)
    except UnknownMethod:
        return False
    except AppServerError as error:
        return (SendUnconfirmed if isinstance(error, NoAnswer) else SendError)(str(error))
    return True


async def _run_command(command: list[str], environ: Mapping[str, str]) -> None:
    try:
        with anyio.fail_after(COMMAND_SECONDS):
            result = await anyio.run_process(command, env=environ, check=False)
    except OSError as error:
        failure = SendUnconfirmed if isinstance(error, TimeoutError) else SendError
        raise failure(f"`codex queue` did not finish: {error!r}") from None
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip()[-300:]
        raise SendError(f"`codex queue` exited with {result.returncode}: {said}")
