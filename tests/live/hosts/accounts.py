"""Point each host at the scripted model, as a signed-in user who has already trusted the project."""

from pathlib import Path

OPENCODE_2 = Path(__file__).parents[3] / ".tools/opencode2/node_modules/.bin"
KEY = "sk-ant-dummy-00000000000000000000"


def claude(lab, server):
    off = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
    lab.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": lab.model.url} | dict.fromkeys(off, "1")
    permissions = {"defaultMode": "default", "allow": ["mcp__wakeloop"] if server else []}
    lab.write(".claude/settings.json", {"permissions": permissions})
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
        "projects": {str(lab.project): {"hasTrustDialogAccepted": True}},
        "mcpServers": {"wakeloop": {"command": server, "args": ["mcp"]}} if server else {},
    }
    lab.write(".claude.json", state)


def codex(lab, server):
    lab.env["MOCK_API_KEY"] = "dummy"
    config = f"""model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ daemon_updates = false, api_key_model_discovery = false, plugins = false, apps = false }}

[model_providers.mock]
name = "mock"
base_url = "{lab.model.url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"

[projects."{lab.project}"]
trust_level = "trusted"
"""
    registration = f"""
[mcp_servers.wakeloop]
command = "{server}"
args = ["mcp"]
default_tools_approval_mode = "approve"
"""
    lab.write(".codex/config.toml", config + (registration if server else ""))


def opencode(lab, server):
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    lab.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}
    options = {"baseURL": f"{lab.model.url}/v1", "apiKey": "dummy"}
    model = {"name": "mock", "cost": {"input": 1000, "output": 2000}, "limit": {"context": 200_000, "output": 8000}}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": model}}
    config = {"autoupdate": False, "share": "disabled", "model": "mock/mock", "enabled_providers": ["mock"]}
    config |= {"mcp": {"wakeloop": {"type": "local", "command": [server, "mcp"]}}} if server else {}
    lab.write(".config/opencode/opencode.json", config | {"provider": {"mock": provider}})


def opencode2(lab, server):
    """It has the same command as version 1, so its own folder goes first on PATH."""
    opencode(lab, server)
    lab.env["PATH"] = lab.env["PATH"].replace(":", f":{OPENCODE_2}:", 1)


def gemini(lab, server):
    lab.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": lab.model.url}
    lab.write(".gemini/trustedFolders.json", {str(lab.project): "TRUST_FOLDER"})
    settings = {
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "model": {"name": "gemini-2.5-pro"},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    settings |= {"mcpServers": {"wakeloop": {"command": server, "args": ["mcp"], "trust": True}}} if server else {}
    lab.write(".gemini/settings.json", settings)
