"""Start a command whose whole process tree ends with it, and with us."""

import shutil
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, Process

_LIFELINE = str(Path(__file__).with_name("lifeline.py"))
END_SECONDS = 7


class CannotStart(Exception):
    pass


@dataclass
class ProcessTree:
    process: Process
    program: str
    _lifeline: socket.socket

    async def wait(self) -> int:
        status = await self.process.wait()
        with suppress(OSError):
            if why := self._lifeline.recv(200, socket.MSG_DONTWAIT):
                raise CannotStart(f"{self.program} could not start: {why.decode()}")
        return status


@asynccontextmanager
async def process_tree(
    command: Sequence[str], folder: str, environ: Mapping[str, str], *, talking: bool = False
) -> AsyncGenerator[ProcessTree]:
    """With `talking`, stdin is a pipe and stderr is separate. Otherwise there is no input and one output."""
    program = shutil.which(command[0], path=environ.get("PATH")) or command[0]
    ours, theirs = socket.socketpair()
    with ours:
        try:
            with theirs:
                process = await anyio.open_process(
                    [sys.executable, "-I", "-S", _LIFELINE, str(theirs.fileno()), program, *command[1:]],
                    stdin=subprocess.PIPE if talking else subprocess.DEVNULL,
                    stderr=subprocess.PIPE if talking else subprocess.STDOUT,
                    cwd=folder,
                    env=environ,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        except OSError as error:
            raise CannotStart(f"{command[0]} could not start in {folder}: {error.strerror}") from None
        try:
            yield ProcessTree(process, command[0], ours)
        finally:
            ours.close()
            with anyio.move_on_after(END_SECONDS, shield=True):
                await process.aclose()


async def read_tail(stream: ByteReceiveStream | None, tail: bytearray, longest: int) -> None:
    """Read to the end, keeping only the last bytes."""
    if stream:
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            async for chunk in stream:
                tail += chunk
                del tail[:-longest]
