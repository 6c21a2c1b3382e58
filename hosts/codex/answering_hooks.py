"""A Codex PermissionRequest hook answers before the person is asked, and nothing outranks it."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...machine.jsonc import look_up
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ..agents.diffs import text_of
from ..agents.profile import Start
from .host import SYSTEM_FOLDER, codex_home
from .trust import sources_of_trusted

_EVENT = "PermissionRequest"


def refuse_hooks_that_answer(start: Start, turn: Turn) -> None:
    if source := next(_sources(codex_home(start.environ), turn), None):
        raise Refusal(
            f"codex was not started, because a {_EVENT} hook in {source} could answer in your place. "
            "Turn it off with /hooks in Codex, remove it, or use another agent or autopilot."
        )


def _sources(home: Path, turn: Turn) -> Iterator[str]:
    """An administrator's hooks need no trust. Any other runs only if the user's settings trust it."""
    yield from (str(path) for path in sorted(SYSTEM_FOLDER.glob("*")) if _EVENT in (text_of(path) or ""))
    config: dict[str, Any] = {}
    with suppress(ValueError):  # Codex itself does not start on such a file.
        config = tomllib.loads(text_of(home / "config.toml") or "")
    folders = [os.path.realpath(folder) for folder in (home, turn.repo, turn.folder)]
    for source in sources_of_trusted(config, _EVENT):
        path = Path(source)
        if not path.is_absolute():  # A plugin's.
            if look_up(config, ("plugins", source.partition(":")[0], "enabled")):
                yield source
        # Trust outlasts the hook, and covers other repos too.
        elif any(path.parent.resolve().is_relative_to(each) for each in folders) and _EVENT in (text_of(path) or ""):
            yield source
