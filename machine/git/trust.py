"""Which of git's settings and hooks we act on.

A worktree shares its repo's settings, so a plain `git config` lets an agent name a command there. Nothing says who
wrote a setting. So one that names a command is distrusted if it appeared or changed while an agent was at work.
"""

import hashlib
import os
import re
from dataclasses import replace
from typing import NamedTuple

from ...scheduler.text import printable
from .commands import Git
from .files import text_of
from .notes import Note, Notes, make_private

_HOOK = "post-checkout"
# A conditional include can hold any setting, unseen until its condition is met.
_CONNECTING = re.compile(
    r"core\.(sshcommand|gitproxy|askpass|alternaterefscommand)|credential\.(.*\.)?helper|remote\..*\.(uploadpack|vcs)"
    r"|protocol\.(.*\.)?allow|alias\.(remote|credential)-.*|lfs\.(customtransfer\..*|.*standalonetransferagent)"
    r"|includeif\..*"
)
_FILTERING = re.compile(r"filter\..*\.(clean|smudge|process)|lfs\.extension\..*")
_USED_BY_HOOKS = re.compile(
    r"core\.(hookspath|editor)|(alias|hook)\..*|diff\.(external|.*\.(command|textconv))|merge\..*\.driver"
    rf"|submodule\..*\.update|gpg\.(.*\.)?program|{_HOOK}"
)
GIT_LFS = re.compile(r"git-lfs (filter-process( --skip)?|(clean|smudge)( --skip)?( --)? %f)")


class Setting(NamedTuple):
    scope: str
    key: str
    value: str

    @property
    def is_the_repos(self) -> bool:
        return self.scope in ("local", "worktree")

    @property
    def names_a_command(self) -> bool:
        if self.scope == "command" or (self.key.startswith("filter.") and GIT_LFS.fullmatch(self.value)):
            return False
        return any(keys.fullmatch(self.key) for keys in (_CONNECTING, _FILTERING, _USED_BY_HOOKS))


def read_settings(git: Git) -> list[Setting]:
    fields = replace(git, config=()).records("config", "--list", "--show-scope", "-z")
    pairs = ((scope, *entry.partition("\n")) for scope, entry in zip(fields[::2], fields[1::2], strict=True))
    return [Setting(scope, key, value if has_value else "true") for scope, key, has_value, value in pairs]


class Trust:
    """A repo's settings as they are now. With `run`, whatever came after that run began is distrusted too."""

    def __init__(self, git: Git, shared_folder: str, notes: Notes, run: Note | None = None) -> None:
        self._notes, self._shared_folder = notes, shared_folder
        self._settings = read_settings(git)
        self.values = {setting.key: setting.value for setting in self._settings}
        hooks = os.path.expanduser(self.values.get("core.hookspath") or f"{shared_folder}/hooks")
        hook = os.path.join(git.folder, hooks, _HOOK)
        self.hook = hook if os.path.isfile(hook) and os.access(hook, os.X_OK) else None
        hooked = [Setting("local", _HOOK, f"{hook}\n{text_of(os.path.realpath(hook))}")] if self.hook else []
        commands = [setting for setting in (*self._settings, *hooked) if setting.names_a_command]
        self._commands = {self._fingerprint(setting): setting for setting in commands}
        # The notes are read before the list, since a run that ends in between moves its changes to the list.
        watched = [note for note in notes.open_in(shared_folder) if note.settings is not None and not note.agent_ended]
        listed = set(text_of(str(notes.distrusted)).splitlines())
        self.distrusted = {
            setting
            for fingerprint, setting in self._commands.items()
            if fingerprint in listed
            or any(
                setting.is_the_repos if note.settings is None else fingerprint not in note.settings
                for note in ([*watched, run] if run else watched)
            )
        }
        for name in {key.rpartition(".")[0] for key in self.values if re.fullmatch(r"hook\..+\.command", key)}:
            git = git.configured({f"{name}.enabled": "false"})  # core.hooksPath does not cover hooks set this way.
        self.git = git

    def _fingerprint(self, setting: Setting) -> str:
        digest = hashlib.sha256(os.fsencode(setting.value)).hexdigest()[:32]
        return printable(f"{setting.key} {digest} {self._shared_folder if setting.is_the_repos else setting.scope}")

    @property
    def may_connect(self) -> bool:
        return not any(_CONNECTING.fullmatch(setting.key) for setting in self.distrusted)

    def filters(self) -> dict[str, str]:
        """The settings of each filter that has no distrusted part."""
        spoiled = {filter_name(setting.key) for setting in self.distrusted} | {None}
        return {key: value for key, value in self.values.items() if filter_name(key) not in spoiled}

    def for_checkout(self, git: Git) -> Git:
        """`git`, in a new worktree, with only the trusted filters, and online only if that is safe."""
        git, trusted, present = replace(git, online=self.may_connect), self.filters(), self._settings
        if any(setting.key.startswith("includeif.") for setting in self.distrusted):
            trusted, present = {}, read_settings(git)
        names = {filter_name(setting.key) for setting in present if setting.key not in trusted} - {None}
        parts = {"clean": "", "smudge": "", "process": "", "required": "false"}
        git = git.configured({f"filter.{name}.{part}": value for name in names for part, value in parts.items()})
        return git if self.may_connect else git.at(git.folder, GIT_LFS_SKIP_SMUDGE="1")

    def explanation(self) -> str:
        keys = ", ".join(sorted({printable(setting.key)[:80] for setting in self.distrusted})[:5])
        return (
            f"git's {keys} changed while an agent was at work, so it may be the agent's. Undo the change, or, "
            f"if it is yours, delete its line from {self._notes.distrusted} once that agent has ended."
        )

    def first_note(self) -> Note:
        return Note(self._shared_folder, list(self._commands), self.filters())

    def distrust_changes_since(self, note: Note) -> None:
        if note.settings is None or note.agent_ended:
            return
        path = self._notes.distrusted
        if changed := self._commands.keys() - {*note.settings, *text_of(str(path)).splitlines()}:
            make_private(path.parent)
            with path.open("a", encoding="utf-8") as file:
                file.write("".join(f"\n{line}" for line in sorted(changed)) + "\n")


def filter_name(key: str) -> str | None:
    if key.startswith("lfs.extension."):
        return "lfs"
    return key.removeprefix("filter.").rpartition(".")[0] if key.startswith("filter.") else None
