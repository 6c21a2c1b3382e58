"""How to recognise what 0.1.0 installed. It kept no record of what it wrote; later releases do."""

COMMAND = "/any/wakeloop"
"""Its hooks ran the command directly."""

FILES = frozenset(
    {
        "9a404edd341239cc",  # Claude Code: plugin/.mcp.json
        "2d8e72b8696d7ec3",  # Claude Code: plugin/hooks/hooks.json
        "9ff2c52078669184",  # Claude Code: plugin/skills/loop/SKILL.md
        "52ea7b3a6277733f",  # Claude Code: plugin/.claude-plugin/plugin.json
        "eec2c380b06f466f",  # Claude Code: .claude-plugin/marketplace.json
        "bded4ed0613364b3",  # Codex: skills/loop/SKILL.md
        "2fa5a26484abdddb",  # Gemini CLI: commands/loop.toml
        "e9d62f9ac91117b9",  # VS Code: hooks/wakeloop.json
        "d1297b0f66eb156d",  # opencode: plugins/wakeloop.js
        "587ea693e1c36e91",  # opencode: wakeloop-tui.js
        "4cfba059637ccc70",  # opencode: commands/loop.md
    }
)
"""The `fingerprint` of each file that was wholly its own."""

CLAUDE_MARKETPLACE = "claude-plugin"
CLAUDE_FILES = (
    "plugin/.mcp.json",
    "plugin/hooks/hooks.json",
    "plugin/skills/loop/SKILL.md",
    "plugin/.claude-plugin/plugin.json",
    ".claude-plugin/marketplace.json",
)

_SETTINGS = (
    "HOME CONVERSATION RUN RUN_KEY TIMEZONE MIN_INTERVAL MAX_JOBS EXPIRY CATCH_UP JITTER MAX_RUNS_PER_HOUR DISABLE "
    "AGENT AGENTS MAX_WORKING RUN_TIMEOUT HOLD_COMMAND MODEL_SCHEDULES NOTIFY WATCH_TIMEOUT WATCH_ENV ALLOWED_HOSTS "
    "DATABASE_URL "
)
CODEX_SERVER = {
    "required": True,
    "env_vars": [
        *("TZ", "CODEX_HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY"),
        *(f"WAKELOOP_{name}" for name in _SETTINGS.split()),
    ],
}
