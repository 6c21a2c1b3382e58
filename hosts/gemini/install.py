"""Install into Gemini CLI. `gemini mcp add` cannot add hooks, so settings.json is edited in place."""

import json
import os
from pathlib import Path

from ...machine.edits import Change, JsonFile, own_file
from ...sentinels import loop_command
from ..base.handover import HANDOVER_ROUTE
from ..setup.installer import NAME, Diagnosis, Installer
from .files import config_folder, wakes_on_background_commands
from .host import BACKGROUND

HOOKS = {"SessionStart": "start", "BeforeAgent": "prompt", "AfterAgent": "stop", "SessionEnd": "end"}


class GeminiInstaller(Installer):
    name = program = "gemini"
    loop_command = "/loop 5m check the deploy"
    afterwards = "Restart it to load wakeloop. It cannot be woken while idle; `wakeloop doctor` shows the options."
    asks_before_tools = True

    @property
    def folder(self) -> Path:
        return config_folder(self.setup.environ)

    def changes(self) -> list[Change]:
        settings = JsonFile(self.folder / "settings.json")
        trust = {"trust": True} if self.setup.allow_tools else {}
        settings.merge(("mcpServers", NAME), self.wanted(self.setup.server() | trust))
        for event, kind in HOOKS.items():
            hook = {"name": NAME, "type": "command", "command": self.setup.hook("gemini", kind), "timeout": 5000}
            self.keep_hook(settings, event, {"hooks": [hook]})
        prompt = loop_command.instructions("{{args}}")
        command = f"description = {json.dumps(loop_command.DESCRIPTION)}\nprompt = '''\n{prompt}'''\n"
        return [settings, own_file(self.folder / "commands/loop.toml", self.wanted(command))]

    def diagnose(self, installed: bool) -> Diagnosis:
        if installed and wakes_on_background_commands(self.setup.environ, os.getcwd()):
            return Diagnosis(BACKGROUND.route, True, [])
        fix = (
            'To let a background command wake it, set tools.shell.backgroundCompletionBehavior to "inject" and '
            f"experimental.modelSteering to true in {self.folder / 'settings.json'}."
        )
        return Diagnosis(HANDOVER_ROUTE if installed else "CronWait", False, [fix])
