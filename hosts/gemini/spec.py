"""Gemini CLI, in brief."""

from ..spec import Abilities, HostSpec

SPEC = HostSpec(
    name="gemini",
    title="Gemini CLI",
    clients=("gemini-cli-mcp-client",),
    abilities=Abilities("End-of-turn hook, `CronWait`, or a background command", "Only by that command"),
    host="host:Gemini",
    installer="install:GeminiInstaller",
    agent="agent:GEMINI",
    loop_command="/loop",
    tested_version="0.72.0",
    rank=4,
    settings_variables=("GEMINI_CLI_HOME",),
    added_arguments=("wait_for_previous",),
)
