"""Install into Codex. `codex mcp add` cannot set the keys that we need, so config.toml is edited in place."""

import json
from pathlib import Path
from typing import Any

from ...machine.installing.files import JsonFile
from ...machine.installing.parts import Part, SharedFile
from ...machine.installing.plan import Plan
from ...machine.installing.settings import Entry
from ...machine.installing.toml_file import TomlFile
from ...scheduler.settings import VARIABLES
from ...sentinels import loop_command
from ..setup import first_release
from ..setup.installer import NAME, Diagnosis, Installer
from .host import QUEUE, codex_home
from .trust import hooks_by_key, is_trusted, trust_entry

HOOKS = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "stop",
    "Interrupt": "interrupt",
    "SessionEnd": "end",
}
# Codex hides every other variable from a server. These give it the user's zone, settings and desktop.
PASSED_ON = ["TZ", "CODEX_HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", *VARIABLES]
ALLOWED = {"default_tools_approval_mode": "approve"}


class CodexInstaller(Installer):
    afterwards = "Restart it, and trust wakeloop's hooks when it asks."
    asks_before_tools = True

    @property
    def folder(self) -> Path:
        return codex_home(self.setup.environ)

    def parts(self) -> list[Part]:
        # Never `required = true`: with that, any fault of ours keeps Codex from starting.
        fields = self.setup.server() | {"env_vars": PASSED_ON} | (ALLOWED if self.setup.allow_tools else {})
        server = Entry(
            ("mcp_servers", NAME), fields, first_release.CODEX_SERVER, ALLOWED, revoking=self.setup.allow_tools is False
        )
        front = f"name: loop\ndescription: {json.dumps(loop_command.DESCRIPTION)}"
        body = loop_command.instructions(f"the words after `{self.spec.loop_command}` in the user's message")
        return [
            SharedFile(self.folder / "config.toml", [server]),
            SharedFile(self.folder / "hooks.json", [self.hook(event, kind, _group) for event, kind in HOOKS.items()]),
            self.own_file("skills/loop/SKILL.md", f"---\n{front}\n---\n{body}\n"),
        ]

    def side_effects(self, plan: Plan) -> list[str]:
        file, config = JsonFile(self.folder / "hooks.json"), TomlFile(self.folder / "config.toml").get()
        before = hooks_by_key(file.path, file.get())
        after = hooks_by_key(file.path, file.parse(plan.files[file.path].text))
        return [
            f"Your hook `{hook['command']}` moves up in {file.path}, and Codex remembers its trust by position. "
            "Review it again when Codex asks, or with /hooks."
            for key, hook in before.items()
            if trust_entry(config, key) and after.get(key) != hook and hook in after.values()
        ]

    def diagnose(self, installed: bool) -> Diagnosis:
        file, config = JsonFile(self.folder / "hooks.json"), TomlFile(self.folder / "config.toml")
        ours = {key: hook for key, hook in hooks_by_key(file.path, file.get()).items() if _is_ours(hook)}
        fixes: list[str] = []
        if installed and not all(is_trusted(config.get(), key, hook) for key, hook in ours.items()):
            fixes.append("wakeloop's hooks are not trusted. Start Codex and trust them when it asks, or with /hooks.")
        if config.get("mcp_servers", NAME, "required"):
            fixes.append(f"`required = true` for wakeloop in {config.path} lets a fault of ours stop Codex. Remove it.")
        sharing, lazy = (config.get("features", f"mcp_{name}") for name in ("connection_sharing", "lazy_stdio_startup"))
        if sharing is False and lazy is not False:
            fixes.append(
                "With features.mcp_connection_sharing off, a resumed thread's jobs wait for its first tool call. "
                f"Set features.mcp_lazy_stdio_startup = false in {config.path}."
            )
        return Diagnosis(QUEUE.route, True, fixes)


def _group(command: str) -> dict[str, Any]:
    return {"hooks": [{"type": "command", "command": command, "timeout": 3}]}


def _is_ours(hook: dict[str, Any]) -> bool:
    return " hook codex " in hook["command"]
