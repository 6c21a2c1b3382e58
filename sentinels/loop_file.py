"""Find and read the user's own `loop.md`."""

import codecs
import os
from pathlib import Path

from ..scheduler.errors import Refusal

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


def _read(path: Path, confined_to: Path | None) -> str:
    real = Path(os.path.realpath(path))
    if confined_to and not real.is_relative_to(os.path.realpath(confined_to)):
        raise Refusal(f"{path} is a link out of the project. Replace it with a file inside the project.")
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
