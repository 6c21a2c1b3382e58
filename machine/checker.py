"""Run a watch's command, or look at its files."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import PurePath

from ..scheduler.errors import Refusal, shown
from ..scheduler.ports.watches import Pin
from ..scheduler.settings import Settings
from ..scheduler.store.records import Watch

# Everything else, which includes the host's messaging token and any API key, stays behind.
_PASSED_ON = re.compile(
    r"HOME|PATH|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS"
    r"|SSL_CERT_(FILE|DIR)|KUBECONFIG|(?i:(https?|no)_proxy)"
)


class LocalChecker:
    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._environ = environ

    def locate(self, program: str, project: str) -> str:
        folders = [project] if "/" in program else os.get_exec_path(self._environ)
        for folder in folders:
            path = os.path.normpath(os.path.join(project, folder, program))
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
        where = "is not an executable file" if "/" in program else "is not on PATH"
        raise Refusal(
            f'watch: {shown(program)} {where}. Give a list with no shell syntax, such as ["gh", "pr", "checks"].'
        )

    def pin(self, watch: Watch, project: str) -> Pin:
        from .pins.pin import pin

        return pin(self._words(watch), project, self._variables())

    def check_glob(self, pattern: str) -> None:
        if pattern.startswith(("/", "~")) or ".." in PurePath(pattern).parts or not PurePath(pattern).parts:
            raise Refusal(f"watchFiles {shown(pattern)} must name files inside the project, such as src/**/*.py.")

    async def check(self, watch: Watch, project: str) -> str:
        from . import watched_command, watched_files  # They need anyio, which the quick commands do without.

        if watch.files:
            return await watched_files.snapshot(project, watch.files)
        return await watched_command.check(self._words(watch), project, self._variables(), self._settings.watch_timeout)

    async def monitor(self, watch: Watch, project: str, on_burst: Callable[[str], None]) -> str:
        from . import watched_command

        return await watched_command.monitor(self._words(watch), project, self._variables(), on_burst)

    def _words(self, watch: Watch) -> list[str]:
        return [watch.program or "", *watch.words[1:]]

    def _variables(self) -> dict[str, str]:
        allowed = self._settings.watch_env
        passed = {name: value for name, value in self._environ.items() if name in allowed or _PASSED_ON.fullmatch(name)}
        return passed | {"NO_COLOR": "1", "TERM": "dumb"}
