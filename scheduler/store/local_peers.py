"""Nodes on one machine. Each reads a named pipe: writing to it wakes the node, and no reader means it is dead."""

import errno
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..errors import StoreError
from .database import PEERS_CHANGED


def machine_name(home: Path) -> str:
    """Who can reach the same pipes and worktrees. A laptop's own name changes with its network."""
    path = home / "machine"
    if not path.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        fresh = path.with_name(f".machine-{os.urandom(4).hex()}")
        fresh.touch(0o600)
        fresh.write_text(f"{os.uname().nodename}-{os.urandom(3).hex()}")
        with suppress(FileExistsError):
            path.hardlink_to(fresh)  # Whole or not at all, and only the first.
        fresh.unlink()
    return path.read_text()


class LocalPeers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._node = ""
        self._pipe = -1

    def is_alive(self, node: str) -> bool:
        try:
            os.close(self._open(node))
        except OSError as error:
            return error.errno not in (errno.ENXIO, errno.ENOENT)
        return True

    def signal(self, node: str, topic: str) -> None:
        # A lost signal only delays: every node also checks again on its own.
        with suppress(OSError), open(self._open(node), "wb", buffering=0) as pipe:
            pipe.write(topic.encode() + b"\0")

    def join(self) -> str:
        self._node = os.urandom(8).hex()
        unready = self._folder / f".{self._node}"
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.mkfifo(unready, 0o600)
            self._pipe = os.open(unready, os.O_RDWR | os.O_NONBLOCK)
            unready.rename(self._folder / self._node)
        except OSError as error:
            raise StoreError(f"{self._folder} cannot hold a named pipe: {error}. Set WAKELOOP_HOME.") from None
        for node in self._others():
            if self.is_alive(node):
                self.signal(node, PEERS_CHANGED)
            else:
                (self._folder / node).unlink(missing_ok=True)
        return self._node

    def register(self, *, present: bool) -> None:
        pass  # The pipe is all there is to know.

    async def listen(self, on_signal: Callable[[str], None]) -> None:
        import anyio

        watched: set[str] = set()

        async def watch(node: str) -> None:
            with suppress(OSError), open(self._open(node), "wb", buffering=0) as pipe:
                await anyio.wait_readable(pipe)  # Linux flags a pipe's write end when its last reader is gone.
            on_signal(PEERS_CHANGED)

        async with anyio.create_task_group() as watchers:
            topics, unfinished = [PEERS_CHANGED.encode()], b""
            while True:
                if PEERS_CHANGED.encode() in topics and sys.platform == "linux":
                    for node in set(self._others()) - watched:
                        watched.add(node)
                        watchers.start_soon(watch, node)
                await anyio.wait_readable(self._pipe)
                *topics, unfinished = (unfinished + os.read(self._pipe, 65536)).split(b"\0")
                for topic in topics:
                    on_signal(topic.decode(errors="replace"))

    def leave(self) -> None:
        with suppress(OSError):
            (self._folder / self._node).unlink()
        os.close(self._pipe)

    def _others(self) -> list[str]:
        return [path.name for path in self._folder.glob("[!.]*") if path.name != self._node]

    def _open(self, node: str) -> int:
        return os.open(f"{self._folder}/{node}", os.O_WRONLY | os.O_NONBLOCK)
