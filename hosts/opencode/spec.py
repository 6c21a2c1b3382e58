"""opencode, in brief."""

from ..spec import Abilities, HostSpec

SPEC = HostSpec(
    name="opencode",
    title="opencode",
    clients=("opencode",),
    abilities=Abilities("Our plugin"),
    host="host:Opencode",
    installer="install:OpencodeInstaller",
    agent="agent:OPENCODE",
    loop_command="/loop",
    tested_version="1.19.5",
    rank=3,
)
