"""opencode 1 and 2 as a schedule's agent."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ...machine import jsonc
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn
from ...scheduler.store.content import Part
from ..agents.diffs import name_of, text_of
from ..agents.profile import Profile, Start, must_ask
from ..agents.requests import Request

_PLUGIN = Path(__file__).with_name("run_plugin.js")
_DELETED = re.compile(r"^\*\*\* Delete File:(.*)", re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d+)")


class _Opencode(Profile):
    def adjust(self, start: Start, turn: Turn) -> None:
        start.plugin_socket = start.scratch / "socket"
        values = {"SOCKET": str(start.plugin_socket), "ATTENDED": must_ask(turn), "SKILL": turn.skill}
        plugin = start.scratch / "plugin" / "index.js"
        plugin.parent.mkdir()
        constants = "".join(f"const {name} = {json.dumps(value)}\n" for name, value in values.items())
        plugin.write_text(constants + _PLUGIN.read_text())
        try:
            config: dict[str, Any] = {**jsonc.parse(start.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")}
            config["plugin"] = [*config.get("plugin", []), plugin.parent.as_uri()]
        except (ValueError, TypeError) as error:
            raise Refusal(f"OPENCODE_CONFIG_CONTENT is not a JSON object of settings: {error}. Correct it.") from None
        start.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)

    def clarify(self, request: Request) -> None:
        arguments = request.arguments
        if "command" in arguments:
            arguments.pop("cwd", None)  # Its ACP adds this, but the command runs in `workdir`.
        if request.kind != "edit":
            return
        # Go by the tool's name, from our plugin: a model can add arguments of any name.
        if (tool := jsonc.look_up(request.meta, ("version1",))) and "diff" in arguments:
            _use_own_diffs(request, tool)
        deleted = {Path(request.folder, name.strip()) for name in _DELETED.findall(str(arguments.get("patchText")))}
        for edit in request.edits:
            if not edit["newText"] and Path(edit["path"]) in deleted:
                edit["_meta"] = {"kind": "delete"}  # Version 2 shows it as emptied.
        for key in ("path", "filePath", "oldString", "newString") if request.edits or request.ready else ():
            arguments.pop(key, None)
        names = [name_of(Path(request.folder, edit["path"]), request.folder) for edit in request.edits]
        if names := names or [part.label for part in request.ready]:
            request.title = f"Edit {', '.join(names)}"


def _use_own_diffs(request: Request, tool: str) -> None:
    """Version 1 strips the common indentation from its diffs, so ACP's copies of them are often missing or wrong."""
    arguments = request.arguments
    path, diff = arguments.pop("filepath", ""), arguments.pop("diff")
    request.edits, request.paths = [], []
    if tool == "write" or (tool == "edit" and arguments["oldString"] == ""):
        request.edits = [{"path": path, "newText": arguments["content" if tool == "write" else "newString"]}]
        return
    for file in arguments.pop("files") if tool == "apply_patch" else [{"filePath": path, "patch": diff}]:
        source = Path(request.folder, file["filePath"])
        old = new = label = name_of(source, request.folder)
        if moved_to := file.get("movePath"):
            new = name_of(Path(request.folder, moved_to), request.folder)
            label = f"{old}, moved {'over' if os.path.lexists(Path(request.folder, moved_to)) else 'to'} {new}"
        elif file.get("type") == "delete":
            new, label = "/dev/null", f"{old} (deleted)"
        hunks = _indented(file["patch"].split("\n"), (text_of(source) or "").split("\n"))
        request.ready.append(Part("diff", "\n".join([f"--- {old}", f"+++ {new}", *hunks]), label))


def _indented(patch: list[str], file: list[str]) -> list[str]:
    """The patch's hunks, with the indentation that the file shows to have been stripped."""
    hunks = patch[next((number for number, line in enumerate(patch) if _HUNK.match(line)), len(patch)) :]
    number, indent = 0, ""
    for line in hunks:
        if start := _HUNK.match(line):
            number = int(start[1]) - 1
        elif line.startswith((" ", "-")):
            if line[1:].strip() and not line.startswith("---") and 0 <= number < len(file):
                whole, stripped = (len(text) - len(text.lstrip()) for text in (file[number], line[1:]))
                indent = file[number][: max(0, whole - stripped)]
                break
            number += 1
    return [
        line[0] + indent + line[1:] if line[1:] and line[0] in " +-" and line[:3] not in ("---", "+++") else line
        for line in hunks
    ]


OPENCODE = _Opencode(
    "opencode",
    ("opencode", "acp"),
    install="npm install -g opencode-ai",
    attended_mode="build",
    autopilot_mode="build",
    plan_mode="plan",
    autopilot_confinement="its files and network are not confined",
    command_prefix="/",
    starts_server_first=True,
)
