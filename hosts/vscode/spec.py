"""VS Code, in brief."""

from ..spec import Abilities, HostSpec

SPEC = HostSpec(
    name="vscode",
    title="VS Code",
    clients=("Visual Studio Code", "Visual Studio Code - Insiders"),
    abilities=Abilities("End-of-turn hook, `CronWait`", "No"),
    host=".editors.host:VsCode",
    installer="install:VsCodeInstaller",
    program="code",
    loop_command="/mcp.wakeloop.loop",
    rank=10,
    conversation_keys=("vscode.conversationId",),
)
