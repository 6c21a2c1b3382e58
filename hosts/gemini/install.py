"""Install into Gemini CLI. `gemini mcp add` cannot add hooks, so settings.json is edited in place."""

import json
import os
from pathlib import Path
from typing import Any

from ...machine.installing.parts import Part, SharedFile
from ...machine.installing.settings import Entry
from ...sentinels import loop_command
from ..base.handover import HANDOVER_ROUTE
from ..setup.installer import NAME, Diagnosis, Installer
from .files import config_folder, wakes_on_background_commands
from .host import BACKGROUND

HOOKS = {"SessionStart": "start", "BeforeAgent": "prompt", "AfterAgent": "stop", "SessionEnd": "end"}
ALLOWED = {"trust": True}


class GeminiInstaller(Installer):
    afterwards = "Restart it to load wakeloop. It cannot be woken while idle; `wakeloop doctor` shows the options."
    asks_before_tools = True

    @property
    def folder(self) -> Path:
        return config_folder(self.setup.environ)

    def parts(self) -> list[Part]:
        fields = self.setup.server() | (ALLOWED if self.setup.allow_tools else {})
        server = Entry(
            ("mcpServers", NAME), fields, optional=ALLOWED, revoking=self.setup.allow_tools is False, ordinary=True
        )
        hooks = [self.hook(event, kind, _group) for event, kind in HOOKS.items()]
        prompt = loop_command.instructions("{{args}}")
        command = f"description = {json.dumps(loop_command.DESCRIPTION)}\nprompt = '''\n{prompt}'''\n"
        return [
            SharedFile(self.folder / "settings.json", [server, *hooks]),
            self.own_file("commands/loop.toml", command),
        ]

    def diagnose(self, installed: bool) -> Diagnosis:
        if installed and wakes_on_background_commands(self.setup.environ, os.getcwd()):
            return Diagnosis(BACKGROUND.route, True, [])
        fix = (
            'To let a background command wake it, set tools.shell.backgroundCompletionBehavior to "inject" and '
            f"experimental.modelSteering to true in {self.folder / 'settings.json'}."
        )
        return Diagnosis(HANDOVER_ROUTE if installed else "CronWait", False, [fix])


def _group(command: str) -> dict[str, Any]:
    return {"hooks": [{"name": NAME, "type": "command", "command": command, "timeout": 5000}]}
