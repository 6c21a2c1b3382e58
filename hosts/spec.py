"""What the rest of wakeloop knows about a host without loading its code.

Every command reads every `hosts/NAME/spec.py`, so those import nothing but this module.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Abilities(NamedTuple):
    """A host's cells in the manual's table, in Markdown."""

    route: str
    wakes_when_idle: str = "Yes"
    between_turns: str = "Yes"
    receipts: str = "Yes"


class HostSpec(NamedTuple):
    name: str
    """As people type it. Its folder has this name, with `_` for `-`."""
    title: str
    clients: tuple[str, ...]
    """Each `clientInfo.name` that it gives."""
    abilities: Abilities
    host: str
    """Its `Host` class, as `module:name` relative to its folder."""
    installer: str | None = None
    """Its `Installer` class, in the same form."""
    agent: str | None = None
    """Its `Profile`, in the same form, if it can run schedules."""
    program: str | None = None
    """Its command, where that differs from its name."""
    loop_command: str | None = None
    """None where it offers only our MCP prompt."""
    tested_version: str | None = None
    rank: int = 100
    """Lists go by rank, then by name. The first agent that is installed is the default."""
    settings_variables: tuple[str, ...] = ()
    """Variables that say where its settings are. The service records them."""
    session_variables: tuple[str, ...] = ()
    """Patterns for the variables that tie a process to one of its conversations. A schedule's agent gets none."""
    conversation_keys: tuple[str, ...] = ()
    """Keys of a call's `_meta` that name its conversation."""
    added_arguments: tuple[str, ...] = ()
    """Arguments that it adds to every tool call."""

    def load(self, reference: str) -> Any:
        module, _, name = reference.partition(":")
        return getattr(import_module(f".{module}", f"{__package__}.{self.name.replace('-', '_')}"), name)
