"""Claude Code's inbox: a Unix socket that takes a message for its own conversation."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import anyio
from anyio.abc import UNIXSocketStream

from ...machine.ancestry import connect_to_host
from ...scheduler.ports.delivery import DueEvent, SendError

SEND_SECONDS = 10


@dataclass(frozen=True)
class Inbox:
    path: str
    token: str = field(repr=False)
    host_pid: int

    @classmethod
    def of_host(cls, environ: Mapping[str, str], host_pid: int) -> Self | None:
        """None also when the variables were inherited from a Claude Code further up."""
        path, token = environ.get("CLAUDE_CODE_MESSAGING_SOCKET"), environ.get("CLAUDE_CODE_MESSAGING_TOKEN")
        if not path or not token:
            return None
        try:
            connect_to_host(path, host_pid).close()
        except OSError:
            return None
        return cls(path, token, host_pid)

    async def post(self, event: DueEvent) -> None:
        lines = (
            {"type": "auth", "token": self.token},
            {"type": "user", "message": {"role": "user", "content": event.text}},
        )
        try:
            with anyio.fail_after(SEND_SECONDS):
                async with await UNIXSocketStream.from_socket(connect_to_host(self.path, self.host_pid)) as inbox:
                    await inbox.send("".join(json.dumps(line) + "\n" for line in lines).encode())
        except (OSError, anyio.BrokenResourceError) as error:
            raise SendError(f"Claude Code's inbox did not take the message: {error.__cause__ or error!r}") from None
