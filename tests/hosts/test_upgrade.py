"""What the real 0.1.0 installed, with another command and another home, counts as ours."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.homes import save, snapshot
from tests.support.process import wakeloop
from wakeloop.machine.service import service_plan

pytestmark = pytest.mark.anyio

HOSTS = ["codex", "opencode", "gemini", "cursor", "vscode", "claude-desktop"]
SETTINGS = {
    ".codex/config.toml": '# mine\nmodel = "o9"\n\n[tui]\ntheme = "dark"\n',
    ".gemini/settings.json": '{\n  "theme": "dark" // mine\n}\n',
}
# What `claude plugin` does to the settings when it adds a marketplace and a plugin.
CLAUDE = """#!/usr/bin/env python
import json, pathlib, sys
home = pathlib.Path.home()
print(*sys.argv[1:4], file=open(home.parent / "calls", "a"))
path = home / ".claude/settings.json"
if "add" in sys.argv:
    listing = {"wakeloop": {"source": {"source": "directory", "path": sys.argv[-1]}}}
    more = {"extraKnownMarketplaces": listing, "enabledPlugins": {"wakeloop@wakeloop": True}}
    path.write_text(json.dumps(json.loads(path.read_text()) | more))
"""


@pytest.fixture(params=["", "its $other home"], ids=["default home", "another home"])
def old(request, home, tmp_path, release, monkeypatch):
    """Runs 0.1.0, beside stand-ins for the programs that it calls."""
    save(tmp_path, "bin/claude", CLAUDE).chmod(0o755)
    save(tmp_path, "bin/systemctl", '#!/bin/sh\n[ "$2" != restart ]').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    env = os.environ | {"WAKELOOP_HOME": request.param and str(tmp_path / request.param), "WAKELOOP_DATABASE_URL": ""}
    return lambda *words, check=True: subprocess.run([release, *words], env=env, capture_output=True, check=check)


def files_in(home):
    return {name: about for name, about in snapshot(home).items() if about[0] is not None and ".local" not in name}


@pytest.mark.parametrize("upgrading", [False, True], ids=["uninstall", "install, then uninstall"])
async def test_all_that_it_installed_is_replaced_or_removed(world, home, old, release, upgrading):
    for name, text in SETTINGS.items():
        save(home, name, text)
    before = files_in(home)
    for host in HOSTS:
        old("install", host, "--allow-tools")
    if upgrading:
        assert [world.cli("install", host)[0]["left"] for host in HOSTS] == [[]] * len(HOSTS)
        server = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["wakeloop"]
        assert ("required" in server, server["default_tools_approval_mode"]) == (False, "approve")
        assert not any(str(release).encode() in about[0] for about in files_in(home).values())
    assert [world.cli("uninstall", host)[0]["left"] for host in HOSTS] == [[]] * len(HOSTS)
    assert files_in(home) == before


@pytest.mark.parametrize("action", ["install", "uninstall"])
async def test_codex_stops_requiring_us_even_where_the_user_added_to_our_table(world, home, old, action):
    old("install", "codex")
    config, skill = home / ".codex/config.toml", home / ".codex/skills/loop/SKILL.md"
    config.write_text(config.read_text().replace("required = true", "required = true\ntool_timeout_sec = 9"))
    skill.write_text(edited := skill.read_text() + "Be brief.\n")
    assert "`required = true`" in world.command("doctor")[1]
    world.cli(action, "codex")
    server = tomllib.loads(config.read_text())["mcp_servers"]["wakeloop"]
    assert ("required" in server, server["tool_timeout_sec"], skill.read_text()) == (False, 9, edited)


@pytest.mark.parametrize("edited", [False, True])
async def test_claudes_plugin_leaves_its_marketplace_unless_the_user_edited_it(world, home, tmp_path, old, edited):
    settings = save(home, ".claude/settings.json", '{"theme": "dark"}')
    old("install", "claude", "--allow-tools")
    [hooks] = tmp_path.glob("**/claude-plugin/plugin/hooks/hooks.json")
    hooks.write_text(hooks.read_text().replace("exec ", "say hi; exec " if edited else "exec "))
    assert world.cli("doctor")[0]["installed"]
    [result] = world.cli("install", "claude")
    assert (len(result["left"]), len(result["notes"]), "stays in use" in world.command("doctor")[1]) == (edited,) * 3
    assert ("wakeloop@wakeloop" in settings.read_text(), hooks.parents[2].exists()) == (edited, edited)
    world.cli("uninstall", "claude")
    assert (json.loads(settings.read_text()), hooks.exists()) == ({"theme": "dark"}, edited)
    assert (tmp_path / "calls").read_text().count("plugin marketplace remove") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it is about systemd")
def test_its_service_is_replaced_or_removed(home, tmp_path, old):
    old("service", "install", "--port", "9000", check=False)
    unit = home / ".config/systemd/user/wakeloop.service"
    assert service_plan(["/new/wakeloop"], tmp_path, os.environ).describe()[0] == f"edit {unit}"
    wakeloop("service", "uninstall")
    assert not unit.exists()
