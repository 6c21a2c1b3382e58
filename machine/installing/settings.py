"""Our settings in a file that is the user's. Each kind changes or removes only values that we wrote."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from .files import SettingsFile, dotted
from .recognition import HOME_VARIABLE, alike

Fields = dict[tuple[str, ...], Any]


@dataclass
class Visit:
    """One pass over one file."""

    file: SettingsFile
    installing: bool
    recorded: dict[str, Any]
    """What we last wrote there, by setting."""
    adopting: bool = False
    """The host has other things that only wakeloop writes, and that the record lacks."""
    keeping: Any = None
    """The settings from before we came. Their empty objects and lists are the user's."""
    ours: dict[str, Any] = field(default_factory=dict[str, Any])
    left: list[str] = field(default_factory=list[str])
    lacking: bool = False
    """Something was missing, or named another command or home."""

    def leave(self, keys: Sequence[str | int]) -> None:
        self.left.append(f"{dotted(keys)} in {self.file.path}")


@dataclass(frozen=True)
class Entry:
    """An object under a key of ours, such as our server's. Fields that the user adds or edits are theirs."""

    keys: tuple[str, ...]
    value: Any
    """None if only earlier releases wrote it."""
    earlier: Any = None
    """Fields as an earlier release wrote them."""
    optional: dict[str, Any] = field(default_factory=dict[str, Any])
    """Fields that are written only on request, and then stay."""
    revoking: bool = False
    """The optional fields are to go."""
    ordinary: bool = False
    """People write the very same by hand, so its content alone does not show that it is ours."""

    def visit(self, visit: Visit) -> None:
        file, wanted = visit.file, _fields(self.value) if visit.installing else {}
        found, recorded = _fields(file.get(*self.keys)), visit.recorded.get(dotted(self.keys))
        recorded = None if recorded is None else {tuple(keys): value for keys, value in recorded}
        ours = self._ours(found, recorded, visit.adopting)
        if not found:
            if wanted:
                file.put(self.keys, self.value)
                ours, visit.lacking = wanted, True
        elif not ours:
            visit.leave(self.keys)
        elif wanted:
            self._update(visit, found, ours)
        elif ours == found and not file.has_comment(self.keys):
            file.remove(self.keys, keeping=visit.keeping)
        else:
            # What the user built on must go on working, so only fields that it can do without are taken back.
            visit.leave(self.keys)
            for keys in ours.keys() & {*_fields(self.earlier), *_fields(self.optional)} - _fields(self.value).keys():
                self._remove(visit, keys)
        if ours:
            visit.ours[dotted(self.keys)] = [[list(keys), value] for keys, value in ours.items()]

    def _ours(self, found: Fields, recorded: Fields | None, adopting: bool) -> Fields:
        current = _fields(self.value)
        if recorded is None:
            needed = {keys for keys in current if keys[-1:] != (HOME_VARIABLE,) and keys[0] not in self.optional}
            if (self.ordinary and not adopting) or not needed <= found.keys():
                return {}
        forms = [current, _fields(self.earlier), _fields(self.optional)] if recorded is None else [recorded]
        ours = {
            keys: value
            for keys, value in found.items()
            if keys[-1:] == (HOME_VARIABLE,) or any(keys in form and alike(form[keys], value) for form in forms)
        }
        starts_our_command = all(keys in ours for keys in current if keys in (("command",), ("args",)))
        return ours if starts_our_command else {}

    def _update(self, visit: Visit, found: Fields, ours: Fields) -> None:
        wanted = _fields(self.value)
        for keys in ours.keys() - wanted.keys() - _fields({} if self.revoking else self.optional).keys():
            visit.lacking |= keys[-1] == HOME_VARIABLE
            self._remove(visit, keys)
            del ours[keys]
        for keys, value in wanted.items():
            if found.get(keys) == value:
                continue
            if keys in ours or keys not in found:
                visit.lacking |= keys[-1] in ("command", HOME_VARIABLE)
                visit.file.put([*self.keys, *keys], value)
                ours[keys] = value
            else:
                visit.leave([*self.keys, *keys])

    def _remove(self, visit: Visit, keys: tuple[str, ...]) -> None:
        if visit.file.has_comment([*self.keys, *keys]):
            visit.leave([*self.keys, *keys])
        else:
            visit.file.remove([*self.keys, *keys], keeping=visit.keeping)


@dataclass(frozen=True)
class Item:
    """One item of ours in a list, such as a hook."""

    keys: tuple[str, ...]
    value: Any
    mark: str
    """Text that an edited copy would still have. Ours is not added beside one, or it would run twice."""
    earlier: Any = None
    wanted: bool | None = True
    """None leaves it as it is, there or not."""
    ordinary: bool = False

    def visit(self, visit: Visit) -> None:
        file, label = visit.file, f"{dotted(self.keys)}[{self.mark}]"
        found = file.get(*self.keys)
        items = cast(list[Any], found) if isinstance(found, list) else []
        forms = [visit.recorded.get(label), *[self.value, self.earlier] * (visit.adopting or not self.ordinary)]
        marked = [index for index, item in enumerate(items) if self.mark in json.dumps(item, default=str)]
        ours = [
            index
            for index in marked
            if any(alike(form, items[index]) for form in forms) and not file.has_comment([*self.keys, index])
        ]
        for index in marked:
            if index not in ours and not (visit.installing and items[index] == self.value):
                visit.leave([*self.keys, index])
        staying = visit.installing and self.wanted is not False
        for index in reversed(ours[staying:]):
            file.remove([*self.keys, index], keeping=visit.keeping)
        adding = visit.installing and self.wanted and not marked
        if adding or (staying and ours and items[ours[0]] != self.value):
            visit.lacking |= adding or alike(items[ours[0]], self.value)
            file.put([*self.keys, len(items) if adding else ours[0]], self.value)
        if adding or (ours and (staying or not visit.installing)):
            visit.ours[label] = self.value


def _fields(value: Any) -> Fields:
    def walk(value: Any, at: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        if isinstance(value, dict) and value:
            for key, inner in cast(dict[str, Any], value).items():
                yield from walk(inner, (*at, key))
        elif at or value not in (None, {}):
            yield at, value

    return dict(walk(value, ()))
