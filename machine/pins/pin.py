"""The content of the files that a command runs or names."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import file_digest

from ...scheduler.errors import Refusal
from ...scheduler.ports.watches import Pin
from .programs import SCRIPT_SUFFIXES
from .scope import Unresolved
from .trace import trace


def pin(words: list[str], project: str, environ: Mapping[str, str]) -> Pin:
    try:
        findings = trace(words, project, environ)
    except Unresolved as reason:
        raise Refusal(
            f"watch cannot be tied to the files that it runs, because {reason}. Name each program and script "
            'outright, as in ["sh", "ci/check.sh"], or put the command in a script and watch that.'
        ) from None
    paths = [words[0], *_named_files(words[1:], project), *findings.run]
    return Pin({path.removeprefix(f"{project}/"): _fingerprint(path) for path in paths}, findings.runs_project_code)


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
                if path.endswith(SCRIPT_SUFFIXES) or os.access(path, os.X_OK):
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
