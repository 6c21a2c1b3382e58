"""What Claude Code's own files say: where they are, the inbound setting, and a running session's status."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...machine.folders import user_home
from ...machine.jsonc import read_leniently

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


class Status(NamedTuple):
    conversation: str
    busy: bool
    changed_at: int


def config_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or user_home(environ) / ".claude")


def inbound_block(environ: Mapping[str, str], project: str) -> str | None:
    """The setting, and its file, that keeps inbox messages from the model. The strictest file wins."""
    folder = Path(environ.get("CLAUDE_PROJECT_DIR") or project, ".claude")
    for path in (
        MANAGED / "managed-settings.json",
        folder / "settings.local.json",
        folder / "settings.json",
        config_folder(environ) / "settings.json",
    ):
        if (value := read_leniently(path).get("crossSessionInbound")) in ("refuse", "hold"):
            return f'crossSessionInbound is "{value}" in {path}'
    return None


def read_status(environ: Mapping[str, str], pid: int) -> Status | None:
    """The file's fields are not documented, so anything unexpected counts as no news."""
    match read_leniently(config_folder(environ) / "sessions" / f"{pid}.json"):
        case {"sessionId": str(conversation), "status": str(status), "statusUpdatedAt": int(changed_at)}:
            return Status(conversation, status in ("busy", "waiting"), changed_at)
        case _:
            return None
