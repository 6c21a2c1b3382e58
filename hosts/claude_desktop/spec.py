"""Claude Desktop, in brief."""

from ..spec import Abilities, HostSpec

SPEC = HostSpec(
    name="claude-desktop",
    title="Claude Desktop",
    clients=("claude-ai",),
    abilities=Abilities("`CronWait`", "No", "No", "Next call"),
    host=".editors.host:Unwakeable",
    installer="install:ClaudeDesktopInstaller",
)
