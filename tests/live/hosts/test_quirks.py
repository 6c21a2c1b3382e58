"""What only one host does."""

import json
import re
import time

import psutil
import pytest

from tests.live.hosts.lab import WAKELOOP
from tests.live.hosts.test_agents import settled, start
from tests.live.hosts.test_installed import nudge
from tests.support.process import ServeProcess, eventually
from tests.support.repo import commit

pytestmark = pytest.mark.hosts


def only(host):
    return pytest.mark.parametrize("host", [host])


def change_settings(lab, name, **settings):
    lab.write(name, json.loads((lab.home / name).read_text()) | settings)


@only("claude")
def test_claude_with_no_inbox_is_woken_by_the_hook(installed):
    # The server is not shown the socket, as on Bedrock, Vertex and Foundry.
    for path in installed.home.glob("**/.mcp.json"):
        servers = json.loads(path.read_text())
        servers["mcpServers"]["wakeloop"]["env"] = {"CLAUDE_CODE_MESSAGING_SOCKET": ""}
        path.write_text(json.dumps(servers))
    window = installed.open()
    window.say("AGAIN please")
    window.type("my draft")
    eventually(lambda: installed.states().count("done") >= 3, 60)
    assert {run["route"] for run in installed.runs()[:3]} == {"claude-rewake-hook"}
    assert "my draft" in window.screen()


@only("claude")
def test_claude_that_refuses_messages_is_not_sent_any(installed):
    change_settings(installed, ".claude/settings.json", crossSessionInbound="refuse")
    assert "crossSessionInbound" in installed.open().call("CronCreate", "UNHEARD", at="2s")
    assert "UNHEARD" in eventually(installed.notifications)[0]
    assert (installed.states(), installed.heard("UNHEARD")) == (["due"], [])


@only("claude")
def test_headless_claude_is_not_held_up_and_is_told_the_truth(installed):
    installed.run("claude", "-p", 'CALL CronCreate {"prompt": "p", "every": "1h"}')
    assert "exits when this turn ends" in installed.model.requests[-1].body


@only("codex")
def test_codex_builds_no_backlog_after_esc_and_gives_a_message_back(installed):
    lab, window = installed, installed.open()
    window.say("SLOW 1")
    time.sleep(2)
    window.call("CronCreate", "TICK", every="3s")
    window.say("SLOW 30")
    eventually(lambda: len(lab.heard("SLOW")) == 2)
    window.interrupt()
    eventually(lambda: lab.states()[-2:] == ["sent", "due"] and lab.runs()[-1]["merged"] >= 2)
    [notice] = lab.notifications()
    assert "paused its queue" in notice
    before = len(lab.heard("TICK"))
    lab.wakeloop("delete", lab.runs()[0]["job"])
    eventually(lambda: lab.states()[-2:] == ["cancelled", "cancelled"])
    window.say("hello")
    eventually(lambda: lab.heard("hello"))
    time.sleep(2)
    assert len(lab.heard("TICK")) == before


@only("codex")
@pytest.mark.timeout(300)
def test_a_quick_loop_does_not_keep_a_codex_thread_alive_after_quit(installed):
    window = installed.open()
    window.call("CronCreate", "TICK", every="10s")
    window.say("/quit")
    eventually(lambda: installed.wakeloop("list")[0]["status"] == "closed", 160)


@only("codex")
def test_codex_runs_a_skill_in_its_own_spelling(installed):
    installed.write(".codex/skills/review/SKILL.md", "---\nname: review\ndescription: Review\n---\nSKILL-BODY")
    installed.open().call("CronCreate", "/review 1234", at="2s")
    assert eventually(lambda: installed.heard("SKILL-BODY"))[0].text.startswith("$review 1234\n")


@only("codex")
@pytest.mark.parametrize("options", [[], ["--no-daemon"]], ids=["daemon", "no daemon"])
def test_no_process_has_the_prompt_in_its_arguments_while_codex_is_woken(installed, options):
    installed.open(*options).call("CronCreate", "WAKE-UP", at="3s")
    seen, deadline = set(), time.monotonic() + 30
    while not installed.heard("WAKE-UP") and time.monotonic() < deadline:
        seen |= {word for process in psutil.process_iter(["cmdline"]) for word in process.info["cmdline"] or []}
    assert [word for word in seen if "WAKE-UP" in word] == []
    eventually(lambda: installed.states() == ["done"])
    print("seconds from due to the model:", installed.lateness("WAKE-UP", installed.runs()[0]))


@only("codex")
def test_doctor_sees_which_hooks_codex_trusts(installed):
    assert "hooks are not trusted" in installed.run(WAKELOOP, "doctor")
    installed.open()
    assert "hooks are not trusted" not in installed.run(WAKELOOP, "doctor")


@only("codex")
def test_headless_codex_has_our_tools_in_its_first_turn_if_it_waits_for_them(installed):
    installed.run(
        "codex", "exec", "-c", "mcp_optional_startup_grace_ms=20000", 'CALL CronCreate {"prompt": "p", "every": "1h"}'
    )
    assert "exits when this turn ends" in installed.model.requests[-1].body


@only("opencode")
def test_opencode_stays_in_plan_mode(installed):
    window = installed.open()
    window.press("Tab")
    window.call("CronCreate", "WAKE-UP", at="2s")
    [request] = eventually(lambda: installed.heard("WAKE-UP"))
    assert "plan mode" in request.text.lower()
    assert "from plan to build" not in request.text


@only("gemini")
def test_gemini_is_woken_by_a_background_command_where_its_user_allows_that(installed):
    tools = {"shell": {"backgroundCompletionBehavior": "inject"}}
    change_settings(installed, ".gemini/settings.json", tools=tools, experimental={"modelSteering": True})
    window = installed.open()
    command = (
        window.call("CronCreate", "WAKE-UP", at="12s").rpartition("To be woken instead, run `")[2].partition("`")[0]
    )
    window.say(f"CALL run_shell_command {json.dumps({'command': command, 'is_background': True})}")
    eventually(lambda: "Allow once" in window.screen())
    window.press("Enter")
    eventually(lambda: installed.heard("WAKE-UP"))
    eventually(lambda: installed.states() == ["done"])
    assert installed.notifications() == []


@pytest.mark.parametrize("host", ["claude", "codex", "opencode", "gemini"])
def test_a_scheduled_prompt_cannot_read_files_or_run_commands_as_typed_text_can(installed, host):
    secret = installed.write("secret.txt", "TOP-SECRET")
    (installed.project / "notes.txt").write_text("TOP-SECRET")
    window = installed.open()
    window.call("CronCreate", f"/review @{secret} @notes.txt !`cat notes.txt` !{{cat notes.txt}} WAKE-UP", at="2s")
    nudge(window)
    assert "TOP-SECRET" not in eventually(lambda: installed.heard("WAKE-UP"))[0].body


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_watch_is_approved_in_the_host_and_costs_no_request_until_it_changes(installed, host):
    lab, window, status = installed, installed.open(), installed.write("status", "pending")
    window.say(f"CALL CronCreate {json.dumps({'prompt': 'Look', 'every': '1s', 'watch': ['cat', str(status)]})}")
    eventually(lambda: "without asking again?" in window.screen())
    time.sleep(2)  # Hosts ignore keys that come as a dialog opens.
    assert lab.wakeloop("list")[0]["watch"]["checks"] == 0
    window.press(*{"claude": ["Space", "Down", "Enter"], "codex": ["Up", "Enter"]}[host])
    eventually(lambda: len(lab.model.requests) == 2)
    eventually(lambda: lab.wakeloop("list")[0]["watch"]["turnsSaved"] >= 5)
    assert len(lab.model.requests) == 2
    lab.write("next", "failed").rename(status)
    eventually(lambda: lab.states()[-1:] == ["done"])
    assert ["| +failed" in request.text for request in lab.model.requests[2:]] == [True]


@only("claude")
def test_claude_over_http_is_woken_by_a_task_and_stays_free_meanwhile(labs, host):
    lab = labs(host)
    change_settings(lab, ".claude/settings.json", permissions={"defaultMode": "default", "allow": ["mcp__wakeloop"]})
    with ServeProcess(lab.env, command=WAKELOOP) as server:
        token = lab.wakeloop("token", "create", "laptop", "--repo", lab.project)["token"]
        remote = ("--transport", "http", "wakeloop", f"{server.url}/mcp", "--header", f"Authorization: Bearer {token}")
        lab.run("claude", "mcp", "add", *remote)
        window = lab.open(server=False)
        window.call("CronCreate", "WAKE-UP", at="12s")
        [handle] = {found for each in lab.model.requests for found in re.findall(r"\bh[0-9a-f]{32}\b", each.body)}
        window.call("CronWait", conversation=handle)
        window.say("MEANWHILE")
        [woken] = eventually(lambda: lab.heard("WAKE-UP"))
        assert lab.heard("MEANWHILE")[0].at < woken.at
        print("seconds from due to the model:", lab.lateness("WAKE-UP", lab.runs()[0]))


@only("opencode")
@pytest.mark.parametrize(
    ("permission", "states"),
    [
        ({"bash": {"touch forbidden*": "deny", "touch other": "allow"}}, ["done", "waiting"]),
        ({"bash": "deny"}, ["done", "done"]),
        ({"*": "deny", "bash": {"touch other": "allow"}}, ["done", "waiting"]),
        ({"*": "allow"}, ["waiting", "waiting"]),
    ],
    ids=["one command", "every command", "all but one", "nothing"],
)
def test_an_attended_opencode_does_not_offer_what_its_user_has_denied(installed, permission, states):
    change_settings(installed, ".config/opencode/opencode.json", permission=permission)
    commit(installed.project)
    with ServeProcess(installed.env, command=WAKELOOP):
        calls = {
            name: f'CALL bash {{"command": "touch {name}", "description": "x"}}' for name in ("forbidden", "other")
        }
        runs = [settled(installed, start(installed, call, name=name)) for name, call in calls.items()]
        assert [run["state"] for run in runs] == states
        assert [*installed.home.rglob("forbidden"), *installed.home.rglob("other")] == []
