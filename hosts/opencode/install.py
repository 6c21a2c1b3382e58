"""Install into opencode. `opencode mcp add` only asks questions, so its settings are edited in place."""

import json
from dataclasses import replace
from pathlib import Path

from ...machine.installing.parts import Part, SharedFile
from ...machine.installing.settings import Entry, Item
from ...machine.jsonc import look_up, read_leniently
from ...sentinels import loop_command
from ..base.hook_client import hook_folder
from ..setup.installer import NAME, Diagnosis, Installer
from .files import config_folder
from .host import PLUGIN

TUI_PLUGIN = f"./{NAME}-tui.js"


class OpencodeInstaller(Installer):
    @property
    def folder(self) -> Path:
        return config_folder(self.setup.environ)

    def parts(self) -> list[Part]:
        server = {"type": "local", "command": [self.setup.command, "mcp"]}
        environment = {"environment": self.setup.variables} if self.setup.variables else {}
        source = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
        source += f"\nconst HOOK_FOLDER = {json.dumps(hook_folder(str(self.setup.home)))}\n"
        front = f"description: {json.dumps(loop_command.DESCRIPTION)}"
        files = {
            f"plugins/{NAME}.js": f'{source}export default {{ id: "{NAME}", server }}\n',
            TUI_PLUGIN: f'{source}export default {{ id: "{NAME}", tui }}\n',
        }
        loop = self.own_file("commands/loop.md", f"---\n{front}\n---\n{loop_command.instructions('$ARGUMENTS')}\n")
        return [
            *(self.own_file(name, text) for name, text in files.items()),
            replace(loop, would_hide=self._own_loop_command()),
            SharedFile(self._settings("opencode"), [Entry(("mcp", NAME), server | environment, ordinary=True)]),
            SharedFile(self._settings("tui"), [Item(("plugin",), TUI_PLUGIN, TUI_PLUGIN)]),
        ]

    def _own_loop_command(self) -> str | None:
        """opencode takes commands from these places too, and ours would win."""
        for path in (self.folder / name for name in ("opencode.json", "opencode.jsonc", "config.json")):
            if look_up(read_leniently(path), ("command", "loop")):
                return f"command.loop in {path}"
        return str(path) if (path := self.folder / "command/loop.md").exists() else None

    def _settings(self, stem: str) -> Path:
        """It reads both files. We stay in the one that we are in."""
        plain, commented = self.folder / f"{stem}.json", self.folder / f"{stem}.jsonc"
        settings = read_leniently(plain)
        in_plain = look_up(settings, ("mcp", NAME)) or TUI_PLUGIN in json.dumps(settings.get("plugin"))
        return commented if commented.exists() and not in_plain else plain

    def diagnose(self, installed: bool) -> Diagnosis:
        return Diagnosis(PLUGIN.route if installed else "CronWait", installed, [])
