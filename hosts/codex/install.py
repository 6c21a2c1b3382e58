"""Install into Codex. `codex mcp add` cannot set the keys that we need, so config.toml is edited in place."""

import json
import tomllib
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ...machine.edits import Change, JsonFile, TextFile, own_file
from ...machine.jsonc import look_up
from ...scheduler.settings import VARIABLES
from ...sentinels import loop_command
from ..setup.installer import NAME, Diagnosis, Installer
from .host import LOOP_COMMAND, QUEUE, codex_home

HOOKS = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "stop",
    "Interrupt": "interrupt",
    "SessionEnd": "end",
}
# Codex hides every other variable from a server. These give it the user's zone, settings and desktop.
PASSED_ON = ["TZ", "CODEX_HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", *VARIABLES]


class CodexInstaller(Installer):
    name = program = "codex"
    loop_command = f"{LOOP_COMMAND} 5m check the deploy"
    afterwards = "Restart it, and trust wakeloop's hooks when it asks."
    asks_before_tools = True

    @property
    def folder(self) -> Path:
        return codex_home(self.setup.environ)

    def changes(self) -> list[Change]:
        hooks = JsonFile(self.folder / "hooks.json")
        for event, kind in HOOKS.items():
            hook = {"type": "command", "command": self.setup.hook("codex", kind), "timeout": 3}
            self.keep_hook(hooks, event, {"hooks": [hook]})
        front = f"name: loop\ndescription: {json.dumps(loop_command.DESCRIPTION)}"
        body = loop_command.instructions(f"the words after `{LOOP_COMMAND}` in the user's message")
        skill = own_file(self.folder / "skills/loop/SKILL.md", self.wanted(f"---\n{front}\n---\n{body}\n"))
        return [self._config(), hooks, skill]

    def _config(self) -> TextFile:
        file = TextFile(self.folder / "config.toml")
        fields = self.setup.server() | {"required": True, "env_vars": PASSED_ON}
        if self.setup.allow_tools:
            fields["default_tools_approval_mode"] = "approve"
        try:
            before = tomllib.loads(file.text or "")
            existing: dict[str, Any] | None = look_up(before, ("mcp_servers", NAME))
            document: Any = tomlkit.parse(file.text or "")
            if self.setup.present:
                if existing and "env" in fields:
                    fields["env"] = existing.get("env", {}) | fields["env"]
                if existing:  # The user's own additions stay.
                    fields["env_vars"] = existing.get("env_vars", []) + [
                        name for name in PASSED_ON if name not in existing.get("env_vars", [])
                    ]
                changed = {key: value for key, value in fields.items() if (existing or {}).get(key) != value}
                servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
                if existing is None:
                    servers[NAME] = changed
                else:
                    servers[NAME].update(changed)
                file.notes += [
                    f"set mcp_servers.{NAME}.{key} = {json.dumps(changed[key])}" for key in changed if key != "env"
                ]
                file.notes += [
                    f"set mcp_servers.{NAME}.env.{key} = {value}" for key, value in self.setup.variables.items()
                ]
            elif existing is not None:
                del document["mcp_servers"][NAME]
                file.notes.append(f"remove mcp_servers.{NAME}")
            else:
                return file
            text = tomlkit.dumps(document)
            if "\r\n" in (file.text or ""):
                text = text.replace("\r\n", "\n").replace("\n", "\r\n")
            if tomllib.loads(text) != before:
                file.text = text
        except (tomllib.TOMLDecodeError, TOMLKitError, TypeError, AttributeError) as error:
            raise file.unusable(f"it is not valid TOML, or its mcp_servers is not a table ({error})") from None
        return file

    def diagnose(self, installed: bool) -> Diagnosis:
        trusted = f"{self.folder / 'hooks.json'}:user_prompt_submit:" in (
            TextFile(self.folder / "config.toml").text or ""
        )
        fixes = ["Start Codex and trust wakeloop's hooks when it asks, or with /hooks."] * (installed and not trusted)
        return Diagnosis(QUEUE.route, True, fixes)
