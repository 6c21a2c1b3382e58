"""Reading and deleting where an agent has written: no link is followed, and no pipe is waited for."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress


def mode_of(path: str) -> int:
    """0 if there is nothing to be seen there."""
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def is_folder(path: str) -> bool:
    return stat.S_ISDIR(mode_of(path))


def is_file(path: str) -> bool:
    return stat.S_ISREG(mode_of(path))


def text_of(path: str, most: int = -1) -> str:
    """Empty unless it is a plain, readable file."""
    if is_file(path):
        with suppress(OSError), open(path, "rb") as file:
            return os.fsdecode(file.read(most))
    return ""


def is_git_folder(path: str) -> bool:
    return is_file(f"{path}/HEAD") and is_folder(f"{path}/objects") and is_folder(f"{path}/refs")


def linked_git_folder(folder: str) -> str | None:
    """Where the `.git` file of a worktree or submodule points."""
    text = text_of(f"{folder}/.git", 8192).removesuffix("\n")
    if not text.startswith("gitdir: ") or "\n" in text or "\0" in text:
        return None
    return os.path.realpath(os.path.join(folder, text.removeprefix("gitdir: ")))


def parents_of(path: str) -> Iterator[str]:
    """Of a relative path, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    """Also makes the folder usable by its owner: Go, for one, leaves folders that cannot be emptied."""
    if (mode := mode_of(folder)) & stat.S_IRWXU != stat.S_IRWXU and stat.S_ISDIR(mode):
        with suppress(OSError):
            os.chmod(folder, stat.S_IMODE(mode) | stat.S_IRWXU)
    with os.scandir(folder) as entries:
        return list(entries)


def delete(path: str) -> None:
    if not is_folder(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        folders = [path]
        while folders:
            folders += [entry.path for entry in entries_of(folders.pop()) if entry.is_dir(follow_symlinks=False)]
        shutil.rmtree(path)


def move(source: str, target: str) -> None:
    """`target` appears whole or not at all, so if it is there already, an earlier move was cut short after that."""
    if not os.path.lexists(target):
        try:
            os.rename(source, target)
        except OSError:  # They are on different disks.
            delete(partial := f"{target}.partial")
            shutil.copytree(source, partial, symlinks=True, copy_function=_copy)
            os.rename(partial, target)
    delete(source)


def _copy(source: str, target: str) -> None:
    if is_file(source):  # A pipe or a socket holds no bytes.
        shutil.copy2(source, target)
