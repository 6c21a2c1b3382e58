"""Codex, in brief."""

from ..spec import Abilities, HostSpec

LOOP_COMMAND = "$loop"

SPEC = HostSpec(
    name="codex",
    title="Codex",
    clients=("codex-mcp-client",),
    abilities=Abilities("Its message queue"),
    host="host:Codex",
    installer="install:CodexInstaller",
    agent="agent:CODEX",
    loop_command=LOOP_COMMAND,
    tested_version="0.177.4",
    rank=2,
    settings_variables=("CODEX_HOME",),
    conversation_keys=("threadId",),
)
