"""install, uninstall and doctor, on settings files as people really keep them."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.homes import save, snapshot
from wakeloop.machine import jsonc

pytestmark = pytest.mark.anyio

JSON_HOSTS = {
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": (".config/opencode/opencode.jsonc", "mcp"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".config/Code/User/mcp.json", "servers"),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers"),
}
SAVED_AS = {
    "plain": '{\n  "theme": "dark",\n  "SECTION": {\n    "other": {"command": "é"}\n  }\n}\n',
    "comments": '// mine\n{\n\t"theme": "dark", // not "light" }\n\t/* a, b */\n\t"url": "http://x/*y*/" // last\n}',
    "trailing commas": '{\n    "SECTION": {\n        "other": {},\n    },\n    "theme": "dark",\n}\n',
    "one line": '{"theme": "dark", "SECTION": {"other": {}}}',
    "empty containers": '{\n  "theme": "dark",\n  "SECTION": {},\n  "hooks": {"AfterAgent": []}\n}\n',
    "windows": '\ufeff{\r\n  "theme": "dark"\r\n}\r\n',
}


@pytest.fixture(autouse=True)
def no_real_hosts(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")


@pytest.mark.parametrize("theme", ["dark", "pale"], ids=["untouched", "edited meanwhile"])
@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("host", JSON_HOSTS)
async def test_a_json_file_gains_our_entry_and_is_restored_byte_for_byte(world, home, host, form, theme):
    name, section = JSON_HOSTS[host]
    original = SAVED_AS[form].replace("SECTION", section)
    path = save(home, name, original)
    world.cli("install", host, "--allow-tools")
    text = path.read_bytes().decode("utf-8-sig")
    settings = jsonc.parse(text)
    command = settings[section]["wakeloop"]["command"]
    assert (command[0] if host == "opencode" else command).startswith("/")
    assert str(world.store) in json.dumps(settings[section]["wakeloop"])
    assert settings["theme"] == "dark"
    assert text.count("\r\n") in (0, text.count("\n"))
    assert world.cli("install", host)[0]["changes"] == []
    path.write_bytes(path.read_bytes().replace(b'"dark"', f'"{theme}"'.encode()))
    world.cli("uninstall", host)
    assert path.read_bytes().decode() == original.replace("dark", theme)


@pytest.mark.parametrize("model", ["o9", "o10"], ids=["untouched", "edited meanwhile"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "servers",
    [
        "",
        'note = """\n[mcp_servers.wakeloop]\n"""',
        '[mcp_servers.other]\ncommand = "x" # keep\n',
        'mcp_servers = { other = { command = "x" } }\n',
    ],
)
async def test_codex_config_keeps_its_comments_and_servers(world, home, servers, newline, model):
    original = f'# mine\nmodel = "o9" # fast\n{servers}\n[tui]\ntheme = "dark"\n'.replace("\n", newline)
    path = save(home, ".codex/config.toml", original)
    world.cli("install", "codex")
    text = path.read_bytes().decode()
    ours = tomllib.loads(text)["mcp_servers"]["wakeloop"]
    assert (ours["args"], "required" in ours, ours["env"]) == (["mcp"], False, {"WAKELOOP_HOME": str(world.store)})
    assert "default_tools_approval_mode" not in ours
    assert all(comment in text for comment in ("# mine", "# fast"))
    assert world.cli("install", "codex")[0]["changes"] == []
    world.cli("install", "codex", "--allow-tools")
    assert tomllib.loads(path.read_text())["mcp_servers"]["wakeloop"] == ours | {
        "default_tools_approval_mode": "approve"
    }
    path.write_bytes(path.read_bytes().replace(b'"o9"', f'"{model}"'.encode()))
    world.cli("uninstall", "codex")
    assert path.read_bytes().decode() == original.replace("o9", model)


async def test_tools_are_allowed_only_when_the_user_says_so(world, home):
    status, out, _ = world.command("install", "gemini")
    assert (status, "--allow-tools" in out, "To start a loop: /loop 5m" in out) == (0, True, True)
    assert "trust" not in (home / ".gemini/settings.json").read_text()
    [result] = world.cli("install", "gemini", "--allow-tools")
    assert result["changes"][1:] == ["  set mcpServers.wakeloop.trust = true"]


async def test_the_users_hooks_stay_and_ours_are_updated_in_place(world, home, monkeypatch):
    mine = {"hooks": [{"type": "command", "command": "say done"}]}
    path = save(home, ".codex/hooks.json", json.dumps({"hooks": {"Stop": [mine]}}))
    world.cli("install", "codex")
    monkeypatch.setattr("sys.argv", ["/new place/it's/wakeloop"])
    world.cli("install", "codex")
    kept, ours = json.loads(path.read_text())["hooks"]["Stop"]
    assert kept == mine
    assert ours["hooks"][0]["command"].endswith("""'/new place/it'"'"'s/wakeloop' hook codex stop""")
    world.cli("uninstall", "codex")
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [mine]}}


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("gemini", ".gemini/settings.json", '{\n"theme": dark}', "line 2"),
        ("gemini", ".gemini/settings.json", '{"hooks": {}, "hooks": {}}', "'hooks' appears twice"),
        ("gemini", ".gemini/settings.json", '{"mcpServers": []}', "mcpServers has an unexpected type"),
        ("gemini", ".gemini/settings.json", "[]", "top level"),
        ("codex", ".codex/config.toml", "model = ", "not valid TOML"),
        ("codex", ".codex/config.toml", "mcp_servers = 3", "not a table"),
        ("claude", ".claude/settings.json", "{", "not valid JSON"),
    ],
)
async def test_a_file_that_cannot_be_used_is_named_and_nothing_is_written(world, home, host, name, text, cause):
    path = save(home, name, text)
    before = snapshot(home)
    status, _, err = world.command("install", host)
    assert (status, str(path) in err, cause in err) == (1, True, True)
    assert snapshot(home) == before


async def test_a_dry_run_shows_the_changes_and_makes_none(world, home):
    save(home, ".gemini/settings.json", "")
    save(home, ".cursor/mcp.json", "// nothing yet")
    before = snapshot(world.root)
    planned = world.cli("install", "--dry-run")
    assert snapshot(world.root) == before
    assert [result["host"] for result in planned] == ["gemini", "cursor"]
    assert world.cli("install") == planned


async def test_one_broken_host_does_not_stop_the_others(world, home):
    save(home, ".gemini/settings.json", "{oops")
    path = save(home, ".cursor/mcp.json", "{}")
    assert world.command("install")[0] == 1
    assert "wakeloop" in json.loads(path.read_text())["mcpServers"]


async def test_a_linked_file_stays_a_link_with_its_mode(world, home):
    real = save(home, "dotfiles/gemini.json", "{}")
    real.chmod(0o640)
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").symlink_to(real)
    world.cli("install", "gemini")
    assert (home / ".gemini/settings.json").is_symlink()
    assert ("wakeloop" in real.read_text(), real.stat().st_mode & 0o777) == (True, 0o640)


async def test_unknown_and_missing_hosts_are_named(world):
    assert "Use one of: claude, codex" in world.cli_refusal("install", "emacs")
    assert "No host was found" in world.cli_refusal("install")


async def test_doctor_gives_each_hosts_route_and_fix(world, home):
    save(home, ".claude/settings.json", "{")
    save(home, ".config/opencode/opencode.json", "{}")
    world.cli("install", "gemini")
    reports = {report["host"]: report for report in world.cli("doctor")}
    assert "not valid JSON" in reports["claude"]["fixes"][0]
    assert (reports["codex"]["found"], reports["opencode"]["wakesWhenIdle"]) == (False, False)
    assert "wakeloop install opencode" in reports["opencode"]["fixes"][0]
    assert (reports["gemini"]["installed"], reports["gemini"]["route"]) == (True, "end-of-turn hook")
    assert "backgroundCompletionBehavior" in world.command("doctor")[1]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a"/*\\,}\n', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from("abcd"), VALUES), st.sampled_from("abcde"), VALUES, st.sampled_from([None, 2]))
def test_an_edit_changes_one_value_and_keeps_every_comment(settings, key, value, indent):
    text = "/* top */" + json.dumps(settings, indent=indent).replace("\n", " // note, }\n")
    for edited, expected in [
        (jsonc.put(text, ["new", key], value), settings | {"new": {key: value}}),
        (jsonc.put(text, [key], value), settings | {key: value}),
        (jsonc.remove(text, [key]), {name: kept for name, kept in settings.items() if name != key}),
    ]:
        assert jsonc.parse(edited) == expected
        assert key in settings or edited.count("// note") == text.count("// note")


async def test_doctor_names_the_codex_setting_that_delays_our_server(world, home):
    save(home, ".codex/config.toml", "features.mcp_connection_sharing = false\n")
    assert "mcp_lazy_stdio_startup = false" in world.command("doctor")[1]
