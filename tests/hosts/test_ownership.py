"""install and uninstall change only what wakeloop wrote and nobody has edited, and can put everything back."""

import json
import os
import shutil
import subprocess
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.homes import save, snapshot
from wakeloop.hosts.catalog import INSTALLABLE
from wakeloop.machine import jsonc

pytestmark = pytest.mark.anyio

LOOP_FILES = {
    "claude": ".claude/skills/wakeloop/commands/loop.md",
    "codex": ".codex/skills/loop/SKILL.md",
    "opencode": ".config/opencode/commands/loop.md",
    "gemini": ".gemini/commands/loop.toml",
}
HOOK_FILES = {"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json", "cursor": ".cursor/hooks.json"}
LIVED_IN = {
    ".claude/settings.json": '{"permissions": {"allow": []}}',
    ".codex/config.toml": 'model = "o9"\n\n[mcp_servers]\n\n# Looks\n[tui]\ntheme = "dark"',
    ".codex/hooks.json": '{ "hooks": { } }',
    ".config/opencode/tui.json": "",
    ".config/opencode/opencode.jsonc": "// nothing yet",
    ".gemini/settings.json": "\ufeff{}\r\n",
    ".cursor/hooks.json": '{"hooks": {"stop": [{"command": "say done"}]}}\n\n',
}


@pytest.fixture(autouse=True)
def no_real_hosts(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path.read_text()


@pytest.mark.parametrize("files", [{}, LIVED_IN], ids=["new", "lived in"])
async def test_any_order_of_installs_and_uninstalls_leaves_the_home_as_it_was(world, home, monkeypatch, files):
    monkeypatch.delenv("WAKELOOP_HOME")
    for name, text in files.items():
        save(home, name, text)
    (home / ".gemini/commands").mkdir(parents=True)
    before = snapshot(home)
    actions = st.sampled_from([("install",), ("install", "--allow-tools"), ("uninstall",)])
    places = st.sampled_from(["/opt/wakeloop", "/it's $here/wakeloop"])

    @settings(max_examples=15)
    @given(st.lists(st.tuples(actions, st.sampled_from(list(INSTALLABLE)), places), min_size=5, max_size=12))
    def check(steps):
        for action, host, place in [*steps, *((("uninstall",), host, "/opt/wakeloop") for host in INSTALLABLE)]:
            monkeypatch.setattr("sys.argv", [place])
            assert world.cli(*action, host)[0]["left"] == []
        assert snapshot(home) == before

    check()


@pytest.mark.parametrize("form", ["file", "link", "dangling link", "folder", "not UTF-8"])
@pytest.mark.parametrize("host", LOOP_FILES)
async def test_the_users_own_loop_command_is_named_and_left_and_the_rest_is_installed(world, home, host, form):
    path = save(home, LOOP_FILES[host], b"Use wakeloop to loop" + b"\xe9" * (form == "not UTF-8"))
    if "link" in form:
        path.rename(home / "dotfile")
        path.symlink_to(home / ("dotfile" if form == "link" else "gone"))
    elif form == "folder":
        path.unlink()
        path.mkdir()
    before = snapshot(home)
    assert str(path) in world.cli("uninstall", host)[0]["left"][0]
    status, out, _ = world.command("install", host)
    assert (status, f"{path} is your own" in out) == (0, True)
    assert before.items() < snapshot(home).items()
    assert next(report for report in world.cli("doctor") if report["host"] == host)["installed"]
    world.cli("uninstall", host)
    assert snapshot(home) == before


@pytest.mark.parametrize("host", LOOP_FILES)
async def test_a_file_of_ours_that_the_user_edited_is_theirs(world, home, host):
    world.cli("install", host)
    edited = replace_in(home / LOOP_FILES[host], "Then do the task now.", "Then wait.")
    for action in ("install", "uninstall"):
        assert [LOOP_FILES[host] in line for line in world.cli(action, host)[0]["left"]] == [True]
        assert (home / LOOP_FILES[host]).read_text() == edited


async def test_a_file_that_another_version_wrote_is_updated(world, home, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("wakeloop.sentinels.loop_command.DESCRIPTION", "Older words")
        world.cli("install", "gemini")
    assert world.cli("install", "gemini")[0]["left"] == []
    assert "Older words" not in (home / LOOP_FILES["gemini"]).read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [("env WAKELOOP", "say hi; env WAKELOOP"), (' stop"', ' stop >>log"'), ("env WAKELOOP", "env A=b WAKELOOP")],
)
@pytest.mark.parametrize("host", HOOK_FILES)
async def test_a_hook_that_the_user_edited_is_kept_and_not_doubled(world, home, host, old, new):
    world.cli("install", host)
    path = home / HOOK_FILES[host]
    edited = replace_in(path, old, new)
    assert world.cli("install", host)[0]["left"]
    assert path.read_text() == edited
    assert world.cli("uninstall", host)[0]["left"]
    assert path.read_text().count(new) == edited.count(new)
    assert host != "cursor" or json.loads(path.read_text())["version"] == 1


@pytest.mark.parametrize("command", ["wakeloop", "/usr/local/bin/wakeloop", "uvx"])
async def test_a_server_that_the_user_registered_is_theirs(world, home, command):
    save(home, ".gemini/settings.json", json.dumps({"mcpServers": {"wakeloop": {"command": command, "args": ["mcp"]}}}))
    save(home, ".codex/config.toml", f'[mcp_servers.wakeloop]\ncommand = "{command}"\nargs = ["mcp"]\n')
    save(home, ".claude/settings.json", '{"permissions": {"allow": ["mcp__plugin_wakeloop_wakeloop"]}}')
    before = snapshot(home)
    for action in (["uninstall"], ["install", "--allow-tools"], ["install"], ["uninstall"]):
        assert [len(result["left"]) for result in world.cli(*action)] == [action == ["uninstall"], 1, 1]
        assert f'"{command}"' in (home / ".gemini/settings.json").read_text()
    assert snapshot(home) == before


@pytest.mark.parametrize("addition", ['"timeout": 9,', "// mine\n"])
async def test_what_the_user_adds_to_our_server_survives_a_move_and_an_uninstall(world, home, monkeypatch, addition):
    world.cli("install", "gemini", "--allow-tools")
    path = home / ".gemini/settings.json"
    replace_in(path, '"args"', f'{addition} "args"')
    monkeypatch.setattr("sys.argv", ["/moved/wakeloop"])
    world.cli("install", "gemini")
    assert jsonc.parse(path.read_text())["mcpServers"]["wakeloop"]["command"] == "/moved/wakeloop"
    assert "mcpServers.wakeloop in" in world.cli("uninstall", "gemini")[0]["left"][0]
    assert (addition in path.read_text(), "hook" in path.read_text(), "trust" in path.read_text()) == (
        True,
        False,
        False,
    )


async def test_what_follows_our_table_in_codexs_config_keeps_its_comment(world, home):
    path = save(home, ".codex/config.toml", 'model = "o9"\n')
    world.cli("install", "codex")
    added = '\n# Looks\n[tui]\ntheme = "dark"\n'
    path.write_text(path.read_text() + added)
    world.cli("uninstall", "codex")
    assert path.read_text() == 'model = "o9"\n' + added


async def test_each_edit_of_the_users_file_is_backed_up_privately(world, home):
    path = save(home, ".gemini/settings.json", '{"apiKey": "one"}')
    for action, edit in (("install", ("one", "two")), ("uninstall", ("two", "three"))):
        content = path.read_bytes()
        [line] = [line for line in world.cli(action, "gemini")[0]["changes"] if "back up to" in line]
        backup = world.store / "backups" / line.rpartition("/")[2]
        assert (backup.read_bytes(), backup.stat().st_mode & 0o777) == (content, 0o600)
        replace_in(path, f'"{edit[0]}"', f'"{edit[1]}"')


async def test_a_file_keeps_its_owner_and_its_other_names(world, home):
    path, config = save(home, ".gemini/settings.json", "{}"), save(home, ".codex/config.toml", "")
    os.link(config, home / "dotfile")
    if os.getuid() == 0:
        os.chown(path, 1234, 5678)
    before = snapshot(home)
    world.cli("install")
    assert snapshot(home)[".gemini/settings.json"][1:] == before[".gemini/settings.json"][1:]
    assert "wakeloop" in (home / "dotfile").read_text()
    world.cli("uninstall")
    assert snapshot(home) == before


async def test_a_file_of_ours_that_was_moved_into_dotfiles_is_emptied_and_not_deleted(world, home):
    world.cli("install", "gemini")
    path = home / ".gemini/settings.json"
    path.symlink_to(path.rename(home / "dotfile"))
    world.cli("uninstall", "gemini")
    assert (path.is_symlink(), json.loads(path.read_text())) == (True, {})


@pytest.mark.parametrize("record", [None, "{oops", '{"files": 3}'])
@pytest.mark.parametrize("host", INSTALLABLE)
async def test_uninstall_needs_no_record(world, home, host, record):
    world.cli("install", host, "--allow-tools")
    shutil.rmtree(world.store)
    if record:
        save(world.store, "installed.json", record)
    assert world.cli("uninstall", host)[0]["left"] == []
    assert [path for path in home.rglob("*") if path.is_file()] == []


def commands_in(value):
    if isinstance(value, dict) and " hook " in str(value.get("command")):
        return [value["command"]]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [command for each in inner for command in commands_in(each)]


@pytest.mark.parametrize("script", [None, "#!/gone/python\n", "#!/bin/sh\necho broken >&2; exit 2\n"])
async def test_no_hook_blocks_its_host_when_the_command_is_missing_or_broken(world, home, monkeypatch, script):
    monkeypatch.setattr("sys.argv", [str(home / "bin/wakeloop")])
    if script:
        save(home, "bin/wakeloop", script).chmod(0o755)
    for host in INSTALLABLE:
        world.cli("install", host)
    commands = {command for path in home.rglob("*.json") for command in commands_in(json.loads(path.read_text()))}
    assert len(commands) == 19
    for command in commands:
        done = subprocess.run(command, shell=True, env={"PATH": "/usr/bin:/bin"}, input=b"{}", capture_output=True)
        assert (done.returncode, bool(done.stderr)) == ((0, False) if command.endswith("wake") else (1, True))


async def test_codex_users_are_told_whose_hooks_need_trust(world, home):
    def trust(position):
        config.write_text(f'{config.read_text()}\n[hooks.state."{hooks}:{position}:0"]\ntrusted_hash = "sha256:0"\n')

    mine = {"hooks": [{"type": "command", "command": "say done"}]}
    hooks = save(home, ".codex/hooks.json", json.dumps({"hooks": {"UserPromptSubmit": [mine]}}))
    config = save(home, ".codex/config.toml", "")
    trust("user_prompt_submit:0")
    assert world.cli("install", "codex")[0]["notes"] == []
    assert "wakeloop's hooks are not trusted" in world.command("doctor")[1]
    hooks.write_text(jsonc.put(hooks.read_text(), ["hooks", "Stop", 1], mine))
    trust("stop:1")
    [note] = world.cli("uninstall", "codex")[0]["notes"]
    assert "Your hook `say done` moves up" in note
    assert len(tomllib.loads(config.read_text())["hooks"]["state"]) == 2


@pytest.mark.parametrize(
    ("name", "text"), [("command/loop.md", "mine"), ("opencode.json", '{"command": {"loop": {"template": "mine"}}}')]
)
async def test_opencodes_other_places_for_a_loop_command_are_not_hidden(world, home, name, text):
    path = save(home, f".config/opencode/{name}", text)
    [left] = world.cli("install", "opencode")[0]["left"]
    assert (str(path) in left, (home / LOOP_FILES["opencode"]).exists()) == (True, False)


@pytest.mark.parametrize(
    ("host", "name", "cause"),
    [("gemini", ".gemini/settings.json", "read-only"), ("claude", ".claude/skills/wakeloop/SKILL.md", "your own")],
)
async def test_a_host_is_left_whole_if_its_file_is_read_only_or_our_folder_is_taken(world, home, host, name, cause):
    save(home, name, "{}").chmod(0o444)
    before = snapshot(home)
    assert (cause in world.cli_refusal("install", host), snapshot(home)) == (True, before)


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
async def test_allowed_tools_stay_allowed_until_that_is_taken_back(world, home, host):
    def contents():
        return {name: about[0] for name, about in snapshot(home).items()}

    world.cli("install", host)
    asking = contents()
    world.cli("install", host, "--allow-tools")
    assert world.cli("install", host)[0]["changes"] == []
    assert contents() != asking
    world.cli("install", host, "--no-allow-tools")
    assert contents() == asking
