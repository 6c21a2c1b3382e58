"""Install into Cursor, VS Code and Claude Desktop."""

import json
import sys
from pathlib import Path

from ...machine.edits import Change, JsonFile, own_file
from ...machine.folders import user_home, xdg_config
from ..base.handover import HANDOVER_ROUTE
from ..setup.installer import NAME, Diagnosis, Installer

_NO_FIX = "Nothing wakes it: a due prompt raises a desktop notification, and the model can call CronWait."


class _AppInstaller(Installer):
    loop_command = "wakeloop's MCP prompt `loop`"
    afterwards = "Restart it to load wakeloop. This host is untested, and cannot be woken while idle."
    route = HANDOVER_ROUTE

    @property
    def app_settings(self) -> Path:
        if sys.platform == "darwin":
            return user_home(self.setup.environ) / "Library/Application Support"
        return xdg_config(self.setup.environ)

    def register(self, file_name: str, section: str, **more: str) -> JsonFile:
        file = JsonFile(self.folder / file_name)
        # Calls that name no chat share one conversation, so their jobs outlast a restart.
        file.merge((section, NAME), self.wanted(more | self.setup.server(WAKELOOP_CONVERSATION=self.name)))
        return file

    def diagnose(self, installed: bool) -> Diagnosis:
        return Diagnosis(self.route if installed else "CronWait", False, [_NO_FIX])


class CursorInstaller(_AppInstaller):
    name = program = "cursor"

    @property
    def folder(self) -> Path:
        return user_home(self.setup.environ) / ".cursor"

    def changes(self) -> list[Change]:
        hooks = JsonFile(self.folder / "hooks.json")
        if self.setup.present and hooks.get("version") is None:
            hooks.put(("version",), 1)
        for event, kind in {"beforeSubmitPrompt": "prompt", "stop": "stop"}.items():
            self.keep_hook(hooks, event, {"command": self.setup.hook("cursor", kind).removeprefix("exec ")})
        return [self.register("mcp.json", "mcpServers"), hooks]


class VsCodeInstaller(_AppInstaller):
    name, program = "vscode", "code"
    loop_command = f"/mcp.{NAME}.loop"

    @property
    def folder(self) -> Path:
        return self.app_settings / "Code/User"

    def changes(self) -> list[Change]:
        hooks = {
            event: [{"type": "command", "command": self.setup.hook("vscode", kind).removeprefix("exec "), "timeout": 5}]
            for event, kind in {"UserPromptSubmit": "prompt", "Stop": "stop"}.items()
        }
        text = json.dumps({"hooks": hooks}, indent=2) + "\n"
        hook_file = own_file(user_home(self.setup.environ) / f".copilot/hooks/{NAME}.json", self.wanted(text))
        return [self.register("mcp.json", "servers", type="stdio"), hook_file]


class ClaudeDesktopInstaller(_AppInstaller):
    name = program = "claude-desktop"
    route = "CronWait"

    @property
    def folder(self) -> Path:
        return self.app_settings / "Claude"

    def changes(self) -> list[Change]:
        return [self.register("claude_desktop_config.json", "mcpServers")]
