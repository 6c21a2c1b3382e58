"""Run a watch's command, or look at its files."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest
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
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua", ".awk", ".mk")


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
        paths = [watch.program or "", *_named_files(watch.words[1:], project)]
        return Pin({path.removeprefix(f"{project}/"): _fingerprint(path) for path in paths})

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


def _named_files(words: list[str], project: str) -> Iterator[str]:
    """Any project file that is an argument or an option's value, and any script named inside an argument."""

    def in_project(name: str) -> str | None:
        path = os.path.normpath(os.path.join(project, name))
        inside = any(each.startswith(f"{project}/") for each in (path, os.path.realpath(path)))
        return path if inside and os.path.isfile(path) else None

    for word in words:
        attached = word[2:] if word.startswith("-") else word.removeprefix("@")
        yield from filter(None, map(in_project, dict.fromkeys((word, word.partition("=")[2], attached))))
        with suppress(ValueError):
            inner = shlex.shlex(word, posix=True, punctuation_chars=True)
            inner.whitespace_split = True
            for path in filter(None, map(in_project, inner)):
                if path.endswith(_SCRIPT_SUFFIXES) or os.access(path, os.X_OK):
                    yield path


def _fingerprint(path: str) -> str:
    try:
        real, status = os.path.realpath(path), os.stat(path)
        return f"{real} {_digest(real, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)}"
    except OSError as error:
        return f"unreadable: {error.strerror}"


@lru_cache(maxsize=256)
def _digest(path: str, *_status: int) -> str:
    """A large program is read once, until its status changes. No user can set a change time."""
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()
