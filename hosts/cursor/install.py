"""Install into Cursor."""

from pathlib import Path

from ...machine.folders import user_home
from ...machine.installing.parts import Part, SharedFile
from ..editors.install import AppInstaller

HOOKS = {"beforeSubmitPrompt": "prompt", "stop": "stop"}


class CursorInstaller(AppInstaller):
    @property
    def folder(self) -> Path:
        return user_home(self.setup.environ) / ".cursor"

    def parts(self) -> list[Part]:
        hooks = [self.hook(event, kind, lambda command: {"command": command}) for event, kind in HOOKS.items()]
        return [
            self.registration("mcp.json", "mcpServers"),
            SharedFile(self.folder / "hooks.json", hooks, frame={"version": 1}),
        ]
