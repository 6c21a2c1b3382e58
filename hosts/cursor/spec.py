"""Cursor, in brief."""

from ..spec import Abilities, HostSpec

SPEC = HostSpec(
    name="cursor",
    title="Cursor",
    clients=("cursor-vscode",),
    abilities=Abilities("End-of-turn hook, `CronWait`", "No"),
    host=".editors.host:Cursor",
    installer="install:CursorInstaller",
    rank=10,
)
