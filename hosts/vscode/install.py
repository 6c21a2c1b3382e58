"""Install into VS Code."""

from pathlib import Path

from ...machine.folders import user_home
from ...machine.installing.parts import Part
from ..editors.install import AppInstaller
from ..setup.installer import NAME, as_json

HOOKS = {"UserPromptSubmit": "prompt", "Stop": "stop"}


class VsCodeInstaller(AppInstaller):
    @property
    def folder(self) -> Path:
        return self.app_settings / "Code/User"

    def parts(self) -> list[Part]:
        hooks = {
            event: [{"type": "command", "command": self.hook_command(kind), "timeout": 5}]
            for event, kind in HOOKS.items()
        }
        return [
            self.registration("mcp.json", "servers", type="stdio"),
            self.own_file(f".copilot/hooks/{NAME}.json", as_json({"hooks": hooks}), user_home(self.setup.environ)),
        ]
