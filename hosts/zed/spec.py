"""Zed, in brief."""

from ..spec import Abilities, HostSpec

SPEC = HostSpec(
    name="zed",
    title="Zed",
    clients=("Zed",),
    abilities=Abilities("`CronWait`", "No", "No", "Next call"),
    host=".editors.host:Unwakeable",
)
