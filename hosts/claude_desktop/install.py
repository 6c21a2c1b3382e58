"""Install into Claude Desktop."""

from pathlib import Path

from ...machine.installing.parts import Part
from ..editors.install import AppInstaller


class ClaudeDesktopInstaller(AppInstaller):
    route = "CronWait"

    @property
    def folder(self) -> Path:
        return self.app_settings / "Claude"

    def parts(self) -> list[Part]:
        return [self.registration("claude_desktop_config.json", "mcpServers")]
