"""Looking at an agent's files through a git folder of our own.

Comparing or adding a file runs whichever filter git's settings name. This git reads no settings but those given here,
so neither the repo's, nor the worktree's, nor a rewritten `.git` file has any say.
"""

import filecmp
import hashlib
import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .commands import Git, object_format, terminated
from .files import delete, is_file, is_folder, mode_of, parents_of
from .trust import GIT_LFS

SUBMODULE = "160000"
_LINK = "120000"
_HARMLESS = "autocrlf eol filemode symlinks ignorecase precomposeunicode excludesfile attributesfile sharedrepository"


class Entry(NamedTuple):
    mode: str
    object: str


def carried_settings(repo: Git, values: Mapping[str, str], filters: Mapping[str, str]) -> dict[str, str]:
    """How the user's git treats files, and the user's own filters."""
    carried = {key: values[key] for name in _HARMLESS.split() if (key := f"core.{name}") in values}
    for key, value in filters.items():
        if key.startswith("filter.") and not key.endswith(".required") and value and not GIT_LFS.fullmatch(value):
            # In the agent's folder, `./clean.sh` or `python -m clean` would be the agent's code.
            folder = shlex.quote(repo.folder)
            folder = folder if key.endswith(".process") else folder.replace("%", "%%")
            value = f"cd {folder} || exit; unset {' '.join(_own_variables('', '', ''))}; {value}"
        carried[key] = value
    return carried | ({"lfs.storage": values["lfs.storage"]} if "lfs.storage" in values else {})


def _own_variables(own: str, git_folder: str, folder: str) -> dict[str, str]:
    return {
        "GIT_DIR": own,
        "GIT_WORK_TREE": folder,
        "GIT_OBJECT_DIRECTORY": f"{git_folder}/objects",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }


@dataclass(frozen=True)
class Scratch:
    git: Git
    own_folder: str

    def take_index(self, git_folder: str) -> bool:
        """Whether there was a readable one. A split index has further parts."""
        if not (is_folder(git_folder) and is_file(f"{git_folder}/index")):
            return False
        for name in os.listdir(git_folder):
            if (name == "index" or name.startswith("sharedindex.")) and is_file(f"{git_folder}/{name}"):
                with suppress(PermissionError):
                    shutil.copy2(f"{git_folder}/{name}", self.own_folder)  # Git needs its time of change too.
        return is_file(f"{self.own_folder}/index") and self.git.attempt("ls-files", "--unmerged") is not None

    def load(self, tree: str) -> None:
        delete(f"{self.own_folder}/index")
        self.git("read-tree", tree)

    def entries(self, tree: str) -> dict[str, Entry]:
        listed = (record.partition("\t") for record in self.git.records("ls-tree", "-r", "-z", "--full-tree", tree))
        return {path: Entry(*about.split()[::2]) for about, _, path in listed}

    def copies_of(self, tree: str, entries: Mapping[str, Entry]) -> set[str]:
        """The files that a checkout of `tree` gives back byte for byte. Neither the index nor a time is believed."""
        top, same, others = self.git.folder, set[str](), list[str]()
        folders = {parent for path in entries for parent in parents_of(path)}
        unreal = {folder for folder in folders if not is_folder(f"{top}/{folder}")}
        for path, entry in entries.items():
            if entry.mode != SUBMODULE and unreal.isdisjoint(parents_of(path)):
                if _object_of(f"{top}/{path}", entry) == entry.object:
                    same.add(path)
                elif entry.mode != _LINK and is_file(f"{top}/{path}"):
                    others.append(path)
        if others:  # Line endings or a filter may be all that differs.
            self.load(tree)
            fresh = f"{self.own_folder}/fresh"
            self.git.attempt("checkout-index", f"--prefix={fresh}/", "-z", "--stdin", stdin=terminated(others))
            same.update(filecmp.cmpfiles(top, fresh, others, shallow=False)[0])
        return same


@contextmanager
def scratch(git: Git, git_folder: str, folder: str, settings: Mapping[str, str], like: str) -> Generator[Scratch]:
    """On the files in `folder` and the objects in `git_folder`, whose ids are as long as `like`."""
    with tempfile.TemporaryDirectory(prefix="wakeloop-") as own:
        os.mkdir(f"{own}/refs")
        os.symlink(f"{git_folder}/info", f"{own}/info")  # The user's own ignore rules and attributes.
        Path(own, "HEAD").write_text("ref: refs/heads/unused\n")
        extension = f"[extensions]\nobjectFormat = {object_format(like)}\n"
        Path(own, "config").write_text(f"[core]\nrepositoryFormatVersion = 1\n{extension}")
        if not is_folder(folder):
            os.mkdir(folder := f"{own}/empty")
        storage = {"lfs.storage": os.path.join(git_folder, settings.get("lfs.storage", "lfs"))}
        git = git.at(folder, **_own_variables(own, git_folder, folder))
        yield Scratch(git.configured({**settings, **storage, "core.safecrlf": "false"}), own)


def _object_of(path: str, entry: Entry) -> str | None:
    digest, mode = hashlib.new(object_format(entry.object)), mode_of(path)
    try:
        if stat.S_ISLNK(mode) and entry.mode == _LINK:
            target = os.fsencode(os.readlink(path))
            digest.update(b"blob %d\0%s" % (len(target), target))
        elif stat.S_ISREG(mode):
            with open(path, "rb") as file:
                digest.update(b"blob %d\0" % os.fstat(file.fileno()).st_size)
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
        else:
            return None
    except OSError:
        return None
    return digest.hexdigest()
