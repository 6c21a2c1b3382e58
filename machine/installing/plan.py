"""The one way in which wakeloop changes files outside its home.

Callers say what should be there. A plan changes or removes only what wakeloop wrote and nobody has edited, names the
rest, backs up each file that it changes, and notes how to put everything back.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...scheduler.errors import Refusal
from .files import JsonFile, SettingsFile, TextFile
from .parts import Command, OwnFile, Part, SharedFile
from .recognition import fingerprint
from .record import InstallRecord, Written, digest_of
from .settings import Visit
from .toml_file import TomlFile


@dataclass
class _FileChange:
    file: TextFile
    record: InstallRecord
    written: Written | None
    """What the record will say of the file."""
    adopted_folders: Sequence[Path] = ()

    def __post_init__(self) -> None:
        file = self.file
        self._before = self.record.written(file.path)
        self._changes = file.text != file.original
        if self._changes and file.saved is not None and not file.path.stat().st_mode & 0o222:
            raise file.unusable("it is read-only")
        # A file that is as we left it needs no second copy: the first one has all that is the user's.
        as_we_left_it = self._before and self._before.digest == digest_of(file.saved)
        self._backs_up = self._changes and file.saved is not None and not as_we_left_it

    def describe(self) -> list[str]:
        file = self.file
        verb = "create" if file.original is None else "delete" if file.text is None else "edit"
        backup = [f"back up to {self.record.backup_path(file.path, file.saved)}"] * self._backs_up
        return [f"{verb} {file.path}", *(f"  {note}" for note in file.notes + backup)] * self._changes

    def apply(self) -> None:
        file, record = self.file, self.record
        try:
            if self._backs_up:
                record.back_up(file.path, file.saved or b"")
            if self._changes:
                record.make_folder(file.path.resolve().parent)
                file.save()
            if self.adopted_folders:
                record.claim_folders(self.adopted_folders)
            if self.written != self._before:
                record.note(file.path, self.written)
            if self._changes and self.written is None and file.text is not None:
                record.backup_path(file.path, file.content()).unlink(missing_ok=True)  # The file is that copy again.
        except OSError as error:
            raise Refusal(f"{file.path} could not be changed: {error}. Fix that and run this again.") from None


class Plan:
    """What it takes to install `parts`, or to take them out. Nothing is written before `apply`."""

    def __init__(self, parts: Sequence[Part], home: Path, *, installing: bool) -> None:
        self._record, self._installing = InstallRecord(home), installing
        self._left: list[str] = []
        self.lacking = False
        """Something is missing, or names another command or home. What is merely older still works."""
        self.files: dict[Path, TextFile] = {}
        for part in parts:
            if isinstance(part, OwnFile):
                with suppress(Refusal):  # What cannot be read as a file is not one of ours.
                    self.files[part.path] = TextFile(part.path)
        self._shared = {part.path: _open(part.path) for part in parts if isinstance(part, SharedFile)}
        self.files |= self._shared
        self._adopting = any(map(self._is_ours_but_unrecorded, parts))
        self._steps: list[Command | _FileChange] = []
        for part in parts:
            if isinstance(part, Command):
                self._steps.append(part)
            elif part.path not in self.files:
                self._left.append(str(part.path))
            else:
                self._steps.append(self._own(part) if isinstance(part, OwnFile) else self._share(part))

    @property
    def left(self) -> list[str]:
        fix = "To get wakeloop's, remove it and install again." if self._installing else "Remove it if you wish."
        return [f"{what} is your own or has been edited, and was left alone. {fix}" for what in self._left]

    def describe(self) -> list[str]:
        return [line for step in self._steps for line in step.describe()]

    def apply(self) -> Iterator[str]:
        """Yields the lines of each step that is done. Removing goes on past a failure, and raises it at the end."""
        failures: list[Refusal] = []
        for step in self._steps:
            try:
                step.apply()
                yield from step.describe()
            except Refusal as refusal:
                failures.append(refusal)
                if self._installing:
                    break
        self._record.tidy()
        if failures:
            raise failures[0]

    def _is_ours_but_unrecorded(self, part: Part) -> bool:
        if isinstance(part, Command) or self._record.written(part.path):
            return False
        if isinstance(part, OwnFile):
            return self._is_ours(part)
        return bool(self._visit(part, copy.deepcopy(self._shared[part.path]), installing=False, adopting=False).ours)

    def _is_ours(self, part: OwnFile) -> bool:
        file, written = self.files.get(part.path), self._record.written(part.path)
        if file is None or file.original is None:
            return False
        return bool(written and written.digest == digest_of(file.saved)) or part.recognise(file.original)

    def _own(self, part: OwnFile) -> _FileChange:
        file, wanted = self.files[part.path], part.text if self._installing else None
        if wanted and part.would_hide:
            self._left.append(part.would_hide)
            wanted = None
        ours, written = self._is_ours(part), self._record.written(part.path)
        # The user made the link, and deleting either end of it would undo their work.
        linked = part.path.is_symlink() and not (ours and wanted)
        if linked or (file.original is not None and not ours):
            self._left.append(str(part.path))
            return _FileChange(file, self._record, written if wanted else None)
        if wanted and wanted != file.original:
            self.lacking |= file.original is None or fingerprint(file.original) == fingerprint(wanted)
        file.text = wanted
        folders = [folder for folder in part.path.parents if part.root in folder.parents] * (ours and not written)
        return _FileChange(file, self._record, _written(file, None, {}) if wanted else None, folders)

    def _share(self, part: SharedFile) -> _FileChange:
        file = self._shared[part.path]
        bare = copy.deepcopy(file)
        removal = self._take_out(part, bare)
        if not self._installing:
            file.text, file.notes = bare.text, bare.notes
            self._left += removal.left
            return _FileChange(file, self._record, None)
        for key, value in part.frame.items():
            if file.get(key) is None:
                file.put([key], value)
        visit = self._visit(part, file, installing=True, adopting=self._adopting)
        self._left += visit.left
        self.lacking |= visit.lacking
        if (
            not (visit.ours or visit.left) and removal.ours
        ):  # The last of ours has gone, so it is as after uninstalling.
            file.text = bare.text
            return _FileChange(file, self._record, None)
        changed = bool(visit.ours) or file.text != file.original
        return _FileChange(file, self._record, _written(file, bare.text, visit.ours) if changed else None)

    def _take_out(self, part: SharedFile, file: SettingsFile) -> Visit:
        written = self._record.written(part.path)
        visit = self._visit(part, file, installing=False, adopting=self._adopting)
        if written:
            we_made_it = written.without_us is None and written.real_path == str(part.path.resolve())
        else:
            we_made_it = not part.path.is_symlink()
        if written and written.digest == digest_of(file.saved) and (written.without_us is not None or we_made_it):
            file.text = written.without_us
        elif we_made_it and file.text != file.original:
            if part.frame and file.get() == part.frame:
                for key in part.frame:
                    file.remove([key])
            if file.is_empty():
                file.text = None
        return visit

    def _visit(self, part: SharedFile, file: SettingsFile, *, installing: bool, adopting: bool) -> Visit:
        written = self._record.written(part.path)
        keeping = file.parse(written.without_us) if written else None
        visit = Visit(file, installing, written.settings if written else {}, adopting, keeping)
        for setting in part.settings:
            setting.visit(visit)
        return visit


def _open(path: Path) -> SettingsFile:
    return TomlFile(path) if path.suffix == ".toml" else JsonFile(path)


def _written(file: TextFile, without_us: str | None, settings: dict[str, Any]) -> Written:
    return Written(digest_of(file.content()), without_us, settings, str(file.path.resolve()))
