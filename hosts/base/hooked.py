"""A host whose hooks, or plugin, reach its server over a private Unix socket."""

import json
import logging
import os
import socket
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import anyio
import psutil
from anyio.abc import SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from ...machine.ancestry import host_process
from ...scheduler.errors import StoreError
from ...scheduler.jobs import notices
from ...scheduler.ports.delivery import DueEvent, SendError
from ...scheduler.text import printable
from .hook_client import LONGEST_PAYLOAD_BYTES, TO_STDOUT, hook_folder, hook_key
from .host import Host, surviving_errors

log = logging.getLogger("wakeloop")

ANSWER_SECONDS = 2
"""A hook gives up after three."""
Payload = dict[str, Any]
DISCONNECTED = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream, anyio.IncompleteRead)


def parse_payload(raw: bytes) -> Payload:
    """Hosts change their payloads, so anything unreadable counts as empty."""
    try:
        parsed = json.loads(raw)
    except (ValueError, RecursionError):
        return {}
    return cast(Payload, parsed) if isinstance(parsed, dict) else {}


def text_in(payload: Payload, key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def words_after(command: str, prompt: str) -> str | None:
    """The rest of a prompt that starts with `command`."""
    first, *rest = prompt.split(maxsplit=1) or [""]
    return "".join(rest) if first == command else None


class HookLine:
    """One hook's connection."""

    def __init__(self, stream: SocketStream) -> None:
        self.stream = stream
        self._lines = BufferedByteReceiveStream(stream)
        self.answered = False

    async def read(self) -> bytes:
        return await self._lines.receive_until(b"\n", LONGEST_PAYLOAD_BYTES + 1)

    async def answer(self, text: str, how: bytes = TO_STDOUT) -> None:
        self.answered = True
        await self.stream.send(how + text.encode())


@dataclass
class WaitingHook:
    """A command that the host runs in the background, and that wakes it by finishing."""

    line: HookLine
    how: bytes
    over: anyio.Event = field(default_factory=anyio.Event)

    async def hold(self) -> None:
        """Return once it has been used, retired or ended by the host."""

        async def notice_hang_up() -> None:
            with suppress(*DISCONNECTED):
                await self.line.read()
            self.over.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(notice_hang_up)
            await self.over.wait()
            tasks.cancel_scope.cancel()


class HookedHost(Host):
    hooked = False
    """A hook has been heard from, so the user has installed them."""
    waiting_hook: WaitingHook | None = None
    process: psutil.Process

    def start(self) -> None:
        self.process = host_process()
        folder = Path(hook_folder(str(self.services.settings.home)))
        key = hook_key(self.name, self.process.pid)
        note: Payload = {}
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            with chdir(folder):  # A socket's path holds only about 100 bytes.
                _remove_leftovers()
                name = f"{key}.{self.services.node}.sock"
                listener = socket.create_server(f"{name}~", family=socket.AF_UNIX)
                os.chmod(f"{name}~", 0o600)
                os.rename(f"{name}~", name)  # Whoever sees the name can connect.
            self.engine.tasks.start_soon(self._listen, listener, folder / name)
            with suppress(FileNotFoundError):
                # An older note was left by another process that had the same id.
                if (path := folder / f"{key}.start").stat().st_mtime >= self.process.create_time() - 1:
                    note, self.hooked = parse_payload(path.read_bytes()), True
        except OSError as error:
            log.warning("Hooks cannot reach this server through %s: %s", folder, error)
        self.begin(note)

    def begin(self, start_note: Payload) -> None:
        """Open the first conversation. `start_note` is the latest start hook's payload, if one ran before we did."""
        self.open(self.current)

    async def on_hook(self, kind: str, payload: Payload, line: HookLine) -> None:
        raise NotImplementedError

    async def answer_turn(self, line: HookLine, event: str, conversation: str, loop_request: str | None = None) -> None:
        """Add the conversation's notices, and our reading of any loop command, to what the host is about to send."""
        context, news = list[str](), None
        with anyio.move_on_after(ANSWER_SECONDS), suppress(StoreError):
            if loop_request is not None:
                context.append(await self.read_loop(conversation, loop_request))
            news = await self.worker.call(notices.unseen, "told", self.identity(conversation))
        answer: Payload = {}
        if news:
            context.append(notices.for_the_model(news))
            answer["systemMessage"] = "\n".join(f"wakeloop: {printable(notices.wording(each))}" for each in news)
        if context:
            answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": "\n\n".join(context)}
            await line.answer(json.dumps(answer))
        if news:
            self.worker.post(notices.mark_told, news)

    async def hold_waiting_hook(self, hook: WaitingHook) -> None:
        """Keep the newest waiting command as a route, and let the one before it go."""
        self.retire_waiting_hook()
        self.waiting_hook = hook
        self.engine.recheck(self.current)
        try:
            await hook.hold()
        finally:
            if self.waiting_hook is hook:
                self.waiting_hook = None

    def retire_waiting_hook(self) -> None:
        if self.waiting_hook:
            self.waiting_hook.over.set()
        self.waiting_hook = None

    async def wake_waiting_hook(self, event: DueEvent) -> None:
        hook, self.waiting_hook = self.waiting_hook, None
        if hook:
            with suppress(*DISCONNECTED):
                await hook.line.answer(event.text, hook.how)
                return hook.over.set()
        raise SendError("the command that waited for the prompt had ended")

    async def _listen(self, listener: socket.socket, path: Path) -> None:
        try:
            async with await SocketListener.from_socket(listener) as hooks:
                await hooks.serve(self._serve)
        finally:
            path.unlink(missing_ok=True)

    async def _serve(self, stream: SocketStream) -> None:
        async with stream:
            line = HookLine(stream)
            with surviving_errors(), suppress(*DISCONNECTED):
                kind, payload = await line.read(), parse_payload(await line.read())
                self.hooked = True
                await self.on_hook(kind.decode(), payload, line)
                if not line.answered:
                    await line.answer("")


def _remove_leftovers() -> None:
    """Clear the working folder of what killed servers and ended hosts left."""
    for name in os.listdir():
        pid = name.partition(".")[0].rpartition("-")[2]
        if pid.isdigit() and not psutil.pid_exists(int(pid)):
            with suppress(OSError):
                os.unlink(name)
