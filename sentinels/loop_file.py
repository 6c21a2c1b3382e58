"""Find and read the user's own `loop.md`."""

import codecs
import os
from pathlib import Path

from ..scheduler.errors import Refusal, shown

LONGEST_BYTES = 25_000
FOLDERS = (".agents", ".claude")
NAME = "loop.md"


def find_loop_text(project: Path, user_home: Path | None) -> str | None:
    for root in filter(None, (project, user_home)):
        for folder in FOLDERS:
            path = _locate(root / folder)
            # The user's own files may link into their dotfiles. A cloned project's must not reach a secret.
            if path and (text := _read(path, confined_to=None if root == user_home else root)):
                return text
    return None


def _locate(folder: Path) -> Path | None:
    """Match the name in any letter case, as the file systems of macOS and Windows do."""
    try:
        names = [name for name in os.listdir(folder) if name.lower() == NAME]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Refusal(f"{folder} cannot be read: {error.strerror}. Fix its permissions.") from None
    return folder / max(names) if names else None  # Lower case sorts last.


def _check_link(path: Path, real: Path, project: Path) -> None:
    """Whoever commits a link chooses its target, so the target must be something that they could read anyway."""
    if not real.is_relative_to(project):
        raise Refusal(f"{path} is a link out of the project. Replace it with a file inside the project.")
    target = real.relative_to(project)
    if str(target).lower() in (f"{folder}/{NAME}" for folder in FOLDERS):
        return
    is_markdown = target.suffix.lower() == ".md" and ".git" not in str(target).lower().split("/")
    in_git = (project / ".git").is_file() or (project / ".git/HEAD").exists()
    if not is_markdown or (in_git and not _is_tracked(target, project)):
        raise Refusal(
            f"{path} is a link to {shown(str(target))}, which may be private. "
            "Link only to a Markdown file that git tracks, or replace the link with a file."
        )


def _is_tracked(target: Path, project: Path) -> bool:
    import subprocess  # Few projects have such a link, and the quick commands do without this module.

    command = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--", target]
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        listed = subprocess.run(command, cwd=project, env=environ, input=b"", capture_output=True, timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.partition(b"\0")[0] == os.fsencode(target)


def _read(path: Path, confined_to: Path | None) -> str:
    real = Path(os.path.realpath(path))
    if confined_to:
        _check_link(path, real, Path(os.path.realpath(confined_to)))
    try:
        if not real.is_file():
            raise Refusal(f"{path} is not a regular file. Replace it with a text file, or remove it.")
        with real.open("rb") as file:
            start, cut = file.read(LONGEST_BYTES), bool(file.read(1))
        # Until it is told that the input is final, the decoder holds back a character that the cut split.
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(start, final=not cut)
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Fix its permissions.") from None
    if "\0" in text:
        raise Refusal(f"{path} has NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").strip()
    return f"{text}\n\n[{NAME} was cut at {LONGEST_BYTES:,} bytes; the rest is in {path}.]" if cut else text
