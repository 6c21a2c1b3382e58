"""Install into Claude Code: one plugin, added by its own installer, holds the server, hooks and loop skill."""

import json
import os
import zlib
from pathlib import Path

from ...machine.edits import Change, HostCommand, JsonFile, own_file
from ...scheduler.errors import Refusal
from ...sentinels import loop_command
from ..setup.installer import NAME, Diagnosis, Installer
from .files import config_folder, inbound_block
from .host import INBOX, LOOP_COMMAND, REWAKE

PLUGIN = f"{NAME}@{NAME}"
TOOLS_RULE = f"mcp__plugin_{NAME}_{NAME}"
HOOKS = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "Stop": "stop",
    "StopFailure": "failure",
    "SessionEnd": "end",
}
REWAKE_AFTER = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")
REWAKE_SECONDS = 14 * 24 * 3600  # The default, ten minutes, would end the waiting hook silently.
_NO_INBOX = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")


class ClaudeInstaller(Installer):
    name = program = "claude"
    loop_command = f"{LOOP_COMMAND} 5m check the deploy"
    afterwards = "Restart it to load wakeloop. Plain /loop is Claude Code's own command."
    asks_before_tools = True

    @property
    def folder(self) -> Path:
        return config_folder(self.setup.environ)

    def changes(self) -> list[Change]:
        settings, source = JsonFile(self.folder / "settings.json"), self.setup.home / "claude-plugin"
        if self.setup.allow_tools or not self.setup.present:
            settings.keep_in_list(("permissions", "allow"), lambda rule: rule == TOOLS_RULE, self.wanted(TOOLS_RULE))
        files = [own_file(source / name, self.wanted(text)) for name, text in self._plugin_files().items()]
        listed = settings.get("extraKnownMarketplaces", NAME, "source", "path")
        enabled = settings.get("enabledPlugins", PLUGIN)
        steps: list[tuple[str, ...]] = []
        if listed and (listed != str(source) or not self.setup.present):
            steps += [("uninstall", PLUGIN)] * (enabled is not None) + [("marketplace", "remove", NAME)]
            listed = enabled = None
        if self.setup.present:
            steps += [("marketplace", "add", str(source))] * (not listed)
            if not enabled:
                steps.append(("install" if enabled is None else "enable", PLUGIN))
            elif any(file.describe() for file in files):
                steps += [("marketplace", "update", NAME), ("update", PLUGIN)]
        program = self.find_program()
        if steps and not program:
            raise Refusal("`claude` is not on PATH, and its own installer is needed. Install Claude Code first.")
        commands = [HostCommand(program or "", "plugin", *step) for step in steps]
        return [settings, *files, *commands] if self.setup.present else [settings, *commands, *files]

    def _plugin_files(self) -> dict[str, str]:
        def hooks_for(event: str, kind: str) -> list[dict[str, object]]:
            report = {"type": "command", "command": self.setup.hook("claude", kind), "timeout": 5}
            wait = report | {
                "command": self.setup.hook("claude", "wake"),
                "timeout": REWAKE_SECONDS,
                "asyncRewake": True,
            }
            return [{"hooks": [report, wait] if event in REWAKE_AFTER else [report]}]

        front = f"name: loop\ndescription: {json.dumps(loop_command.DESCRIPTION)}\ndisable-model-invocation: true"
        files = {
            "plugin/.mcp.json": _json({"mcpServers": {NAME: self.setup.server()}}),
            "plugin/hooks/hooks.json": _json(
                {"hooks": {event: hooks_for(event, kind) for event, kind in HOOKS.items()}}
            ),
            "plugin/skills/loop/SKILL.md": f"---\n{front}\n---\n{loop_command.instructions('$ARGUMENTS')}\n",
        }
        # Claude Code keeps a copy of each version, so the version follows the content.
        version = f"1.0.0-{zlib.crc32(repr(files).encode())}"
        about = {"name": NAME, "description": "Scheduled prompts that wake the agent"}
        market = {"name": NAME, "owner": {"name": NAME}, "plugins": [about | {"source": "./plugin"}]}
        manifests = {
            "plugin/.claude-plugin/plugin.json": about | {"version": version},
            ".claude-plugin/marketplace.json": market,
        }
        return files | {name: _json(content) for name, content in manifests.items()}

    def diagnose(self, installed: bool) -> Diagnosis:
        if block := inbound_block(self.setup.environ, os.getcwd()):
            return Diagnosis("CronWait", False, [f'{block}; set it to "accept", or remove it.'])
        if any(self.setup.environ.get(name) for name in _NO_INBOX):
            return Diagnosis(REWAKE.route if installed else "CronWait", installed, [])
        return Diagnosis(INBOX.route, True, [])


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
