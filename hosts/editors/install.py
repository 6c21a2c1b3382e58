"""What the installers of editors and desktop apps share."""

import sys
from pathlib import Path

from ...machine.folders import user_home, xdg_config
from ...machine.installing.parts import SharedFile
from ...machine.installing.settings import Entry
from ..base.handover import HANDOVER_ROUTE
from ..setup.installer import NAME, Diagnosis, Installer

_NO_FIX = "Nothing wakes it: a due prompt raises a desktop notification, and the model can call CronWait."


class AppInstaller(Installer):
    afterwards = "Restart it to load wakeloop. This host is untested, and cannot be woken while idle."
    hooks_need_exec = False
    route = HANDOVER_ROUTE

    @property
    def app_settings(self) -> Path:
        if sys.platform == "darwin":
            return user_home(self.setup.environ) / "Library/Application Support"
        return xdg_config(self.setup.environ)

    def registration(self, file_name: str, section: str, **more: str) -> SharedFile:
        # Calls that name no chat share one conversation, so their jobs outlast a restart.
        server = more | self.setup.server(WAKELOOP_CONVERSATION=self.spec.name)
        return SharedFile(self.folder / file_name, [Entry((section, NAME), server)])

    def diagnose(self, installed: bool) -> Diagnosis:
        return Diagnosis(self.route if installed else "CronWait", False, [_NO_FIX])
