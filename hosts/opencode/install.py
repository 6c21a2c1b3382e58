"""Install into opencode. `opencode mcp add` only asks questions, so its settings are edited in place."""

import json
from pathlib import Path

from ...machine.edits import Change, JsonFile, own_file
from ...sentinels import loop_command
from ..base.hook_client import hook_folder
from ..setup.installer import NAME, Diagnosis, Installer
from .files import config_folder
from .host import PLUGIN

TUI_PLUGIN = f"./{NAME}-tui.js"


class OpencodeInstaller(Installer):
    name = program = "opencode"
    loop_command = "/loop 5m check the deploy"

    @property
    def folder(self) -> Path:
        return config_folder(self.setup.environ)

    def changes(self) -> list[Change]:
        config, terminal = self._settings("opencode"), self._settings("tui")
        server = {"type": "local", "command": [self.setup.command, "mcp"]}
        environment = {"environment": self.setup.variables} if self.setup.variables else {}
        config.merge(("mcp", NAME), self.wanted(server | environment))
        terminal.keep_in_list(("plugin",), lambda entry: entry == TUI_PLUGIN, self.wanted(TUI_PLUGIN))
        source = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
        source += f"\nconst HOOK_FOLDER = {json.dumps(hook_folder(str(self.setup.home)))}\n"
        front = f"description: {json.dumps(loop_command.DESCRIPTION)}"
        files = {
            f"plugins/{NAME}.js": f'{source}export default {{ id: "{NAME}", server }}\n',
            TUI_PLUGIN: f'{source}export default {{ id: "{NAME}", tui }}\n',
            "commands/loop.md": f"---\n{front}\n---\n{loop_command.instructions('$ARGUMENTS')}\n",
        }
        return [*(own_file(self.folder / name, self.wanted(text)) for name, text in files.items()), config, terminal]

    def _settings(self, stem: str) -> JsonFile:
        commented = self.folder / f"{stem}.jsonc"
        return JsonFile(commented if commented.exists() else self.folder / f"{stem}.json")

    def diagnose(self, installed: bool) -> Diagnosis:
        return Diagnosis(PLUGIN.route if installed else "CronWait", installed, [])
