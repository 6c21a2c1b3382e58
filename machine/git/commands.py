"""Running git so that, unless a caller asks otherwise, it starts no hook and reaches no remote."""

import os
import signal
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ...scheduler.errors import Refusal
from ...scheduler.text import printable

NETWORK_SECONDS = 30
LOCAL_SECONDS = 300

_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG")
_INERT = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",
    "maintenance.auto": "false",
    "log.showSignature": "false",
    "submodule.recurse": "false",
    # Archiving finds a run's commits in its reflog. Once that exists, git adds to it whatever the repo's setting.
    "core.logAllRefUpdates": "true",
}


@dataclass(frozen=True)
class Git:
    folder: str
    environ: Mapping[str, str]
    config: tuple[tuple[str, str], ...] = tuple(_INERT.items())
    """Overrides every file of settings."""
    online: bool = False

    @classmethod
    def start(cls, folder: str, environ: Mapping[str, str]) -> "Git":
        own = {name: value for name, value in environ.items() if name not in _LOCATING}
        # A relative entry would find programs in the folder that an agent has written to.
        path = os.pathsep.join(filter(os.path.isabs, own.get("PATH", os.defpath).split(os.pathsep)))
        return cls(folder, own | {"PATH": path, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"})

    def at(self, folder: str, **variables: str) -> "Git":
        return replace(self, folder=folder, environ={**self.environ, **variables})

    def configured(self, config: Mapping[str, str]) -> "Git":
        return replace(self, config=(*self.config, *config.items()))

    def __call__(self, *words: str, stdin: str = "", seconds: int = LOCAL_SECONDS) -> str:
        return self.run(["git", *words], stdin, seconds)

    def attempt(self, *words: str, stdin: str = "", seconds: int = LOCAL_SECONDS) -> str | None:
        try:
            return self(*words, stdin=stdin, seconds=seconds)
        except Refusal:
            return None

    def records(self, *words: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*words).split("\0")[:-1]

    def commit(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def commits(self, tips: Iterable[str], *, beyond: Iterable[str]) -> list[str]:
        """Newest first. `beyond` holds commits, or options such as `--branches`."""
        return self("rev-list", "--stdin", "--not", *beyond, "--", stdin="".join(f"{tip}\n" for tip in tips)).split()

    def run(self, command: list[str], stdin: str = "", seconds: int = LOCAL_SECONDS) -> str:
        try:
            with subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._variables(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # So that ssh cannot ask for a password on serve's terminal.
            ) as process:
                try:
                    output, errors = process.communicate(os.fsencode(stdin), seconds)
                except subprocess.TimeoutExpired:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    raise Refusal(f"{command[0]} took more than {seconds} seconds in {self.folder}") from None
        except OSError as error:
            raise Refusal(f"{command[0]} could not run in {self.folder}: {error}") from None
        if process.returncode:
            raise Refusal(f"{command[0]} failed in {self.folder}: {last_words(errors)}")
        return os.fsdecode(output).removesuffix("\n")

    def _variables(self) -> dict[str, str]:
        variables = dict(self.environ)
        if not self.online:
            # Even a read can fetch, in a repo whose settings call it a partial clone.
            variables |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
        first = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(self.config, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"GIT_CONFIG_COUNT": str(first + len(self.config))}


def object_format(any_object: str) -> str:
    return "sha256" if len(any_object) == 64 else "sha1"


def last_words(output: bytes) -> str:
    return printable(" ".join(output.decode(errors="replace").split())[-300:])


def terminated(paths: Iterable[str]) -> str:
    """Input for `-z --stdin`."""
    return "".join(f"{path}\0" for path in paths)
