"""One turn with a stand-in ACP agent: its reply, what it used, and when it is not started or not trusted."""

import json
import os
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path

import anyio
import pytest

from tests.support.witness import Witness
from wakeloop.hosts.agents import acp_session
from wakeloop.hosts.agents.profile import Start
from wakeloop.hosts.claude.agent import CLAUDE
from wakeloop.hosts.codex.agent import CODEX
from wakeloop.hosts.gemini.agent import GEMINI
from wakeloop.scheduler.errors import Refusal
from wakeloop.scheduler.settings import AgentSettings, Settings

COMMAND = (sys.executable, str(Path(__file__).parents[1] / "support/acp_agent.py"))
RUN_TESTS = {"toolCallId": "t", "kind": "execute", "rawInput": {"command": "npm test"}}


def action(status):
    return {"update": {"sessionUpdate": "tool_call_update" if status else "tool_call", "toolCallId": "t"} | status}


STARTS, ENDS = action({}), action({"status": "completed"})


@pytest.fixture
def play(tmp_path):
    """The stand-in can also take the place of a built-in agent's program."""

    def play(witness, *steps, agent="mine", **options):
        own = AgentSettings(COMMAND, "acp" if agent == "mine" else None)
        turn = witness.turn(agent, tmp_path, f"PLAY {json.dumps(steps)}", **options)
        return witness.take(Settings(tmp_path, agents={agent: own}), {"HOME": str(tmp_path), "PATH": os.defpath}, turn)

    return play


@pytest.mark.parametrize("steps", [[], [{"say": " \n"}], [{"update": {"sessionUpdate": "agent_thought_chunk"}}]])
def test_a_turn_with_no_text_and_no_action_fails(play, steps):
    witness = Witness()
    with pytest.raises(Refusal, match="no reply and no action"):
        play(witness, *steps)
    assert witness.tokens == 1000


def test_a_turn_may_act_and_say_nothing(play):
    assert play(Witness(), STARTS, ENDS) == ""


def test_a_long_question_is_returned_whole(play):
    assert play(Witness(), {"say": "First. "}, {"say": ["x", 300_000]}, {"say": "?"}) == f"First. {'x' * 300_000}?"


def test_a_reply_past_the_limit_fails_rather_than_being_cut(play):
    with pytest.raises(Refusal, match="over 4,000,000 characters"):
        play(Witness(), {"say": ["x", 4_000_001]})


def test_a_plan_includes_what_was_said_before_the_last_action(play):
    reply = play(Witness(), {"say": "Drop the table."}, STARTS, ENDS, {"say": "Shall I?"}, planning=True)
    assert reply == "Drop the table.\n\nShall I?"


@pytest.mark.parametrize(
    ("turns", "cost"),
    [
        ([[0.25], [0.5], [0.75]], 0.75),
        ([[0.1, 0.25], [0.25, 0.5]], 0.5),
        ([[0.5], [0.25], [0.5]], 1.0),
        ([[0.25], [0.125, 0.5]], 0.75),
        ([[0.25], [0.25]], 0.5),
        ([[0.25], [], [0.5]], 0.5),
    ],
)
def test_cost_is_a_running_total_that_may_start_again(play, turns, cost):
    witness = Witness()
    for totals in turns:
        play(witness, {"say": "ok"}, *({"cost": total} for total in totals))
    assert (witness.cost_usd, witness.tokens) == (pytest.approx(cost), 1000 * len(turns))


def test_a_turn_that_crashes_records_what_it_used(play):
    witness = Witness()
    sizes = [{"update": {"sessionUpdate": "usage_update", "used": used}} for used in (90, 100, 150)]
    with pytest.raises(Refusal, match="exited"):
        play(witness, {"cost": 0.5}, *sizes[:2], STARTS, ENDS, sizes[2], {"exit": 1})
    assert (witness.tokens, witness.cost_usd) == (250, 0.5)


def test_a_turn_that_is_stopped_withdraws_its_request_and_records_what_it_used(play):
    async def time_out():
        witness.scope.cancel()
        await anyio.sleep_forever()

    witness = Witness(time_out)
    assert play(witness, {"cost": 0.5}, {"ask_and_go_on": RUN_TESTS}, {"await_cancel": 70}) is None
    assert (witness.tokens, witness.cost_usd) == (70, 0.5)


def test_nobody_is_asked_when_allow_could_not_be_passed_on(play):
    witness = Witness(True)
    reply = play(witness, {"ask": RUN_TESTS | {"offers": ["allow_always", "reject_once"]}})
    assert (witness.requests, "no way to allow it just once" in reply) == ([], True)
    assert reply.endswith("reject_once")


def test_an_agent_that_acts_without_waiting_for_its_answer_is_stopped(play):
    with pytest.raises(Refusal, match="acted while its request still waited"):
        play(Witness(anyio.sleep_forever), {"ask_and_go_on": RUN_TESTS}, ENDS, {"await_cancel": 0})


def test_opencode_is_not_prompted_unless_our_plugin_confirms_that_it_asks(play, monkeypatch):
    monkeypatch.setattr(acp_session, "PLUGIN_SECONDS", 0)
    for options in ({}, {"planning": True, "autopilot": True}):
        witness = Witness()
        with pytest.raises(Refusal, match="would not ask before commands and edits"):
            play(witness, {"say": "ran"}, agent="opencode", **options)
        assert witness.lines == []
    assert play(Witness(), {"say": "ran"}, agent="opencode", autopilot=True) == "ran"


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


@pytest.mark.parametrize(
    ("agent", "name", "text"),
    [
        ("claude", ".claude/settings.json", {"hooks": {"PermissionRequest": [{"hooks": []}]}}),
        ("claude", ".claude/skills/a/SKILL.md", "---\nhooks:\n  PermissionRequest:\n    - hooks: []\n---\n"),
        ("codex", ".codex/rules/a.rules", 'prefix_rule(pattern=["touch"], decision="allow")'),
        ("codex", ".codex/rules/a.rules", 'prefix_rule(pattern=["touch"])  # decision="prompt",'),
    ],
)
def test_a_repo_that_would_answer_for_the_person_stops_an_attended_run(play, tmp_path, agent, name, text):
    save(tmp_path / name, text)
    with pytest.raises(Refusal, match=f"not started.*{name}"):
        play(Witness(), {"say": "ran"}, agent=agent)
    assert play(Witness(), {"say": "ran"}, agent=agent, autopilot=True) == "ran"


def test_a_repo_may_have_codex_rules_that_only_restrict(play, tmp_path):
    save(tmp_path / ".codex/rules/a.rules", '# Each prefix_rule\nprefix_rule(\n ["#"],\n decision = "forbidden",\n)')
    assert play(Witness(), {"say": "ran"}, agent="codex") == "ran"


@pytest.fixture
def start(tmp_path):
    """For an agent whose user's home is apart from the repo."""
    (tmp_path / "repo/.git").mkdir(parents=True)
    return Start([], {"HOME": str(tmp_path / "home")}, {}, tmp_path)


@pytest.mark.parametrize("name", ["settings.json", "skills/bell/hooks/hooks.json", "bell/hooks/hooks.json"])
def test_the_users_own_hook_stops_claude_only_if_our_mod_is_not_in_force(start, tmp_path, name):
    own, turn = tmp_path / "home/.claude", Witness().turn("claude", tmp_path / "repo", "")
    save(own / "plugins/installed_plugins.json", {"plugins": {"bell@own": [{"installPath": str(own / "bell")}]}})
    CLAUDE.adjust(start, turn)
    CLAUDE.confirm_asking(start, turn)
    save(own / name, {"hooks": {"PermissionRequest": [{"hooks": []}]}})
    with pytest.raises(Refusal, match=f"not started.*{own / name}.*Notification"):
        CLAUDE.confirm_asking(start, turn)
    [plugin] = start.meta["claudeCode"]["options"]["plugins"]
    first_line = Path(plugin["path"], "hooks/mod.js").read_text().splitlines()[0]
    Path(json.loads(first_line.removeprefix("const IN_FORCE = "))).touch()
    CLAUDE.confirm_asking(start, turn)


def test_each_of_the_users_codex_allows_is_repeated_as_a_question_until_it_has_read_them(start, tmp_path):
    rules = '\ufeffprefix_rule(["git", ["add", "é"]])\r\nprefix_rule(["rm"], "forbidden")  # prefix_rule(["no"])\n'
    rules += 'prefix_rule(pattern=["ls"], decision="allow")\nhost_executable(name="ls", paths=["/bin/ls"])'
    save(tmp_path / "home/.codex/rules/default.rules", rules)
    with start.undo:
        CODEX.adjust(start, Witness().turn("codex", tmp_path / "repo", ""))
        assert (tmp_path / "repo/.codex/rules/wakeloop-attended.rules").read_text().splitlines() == [
            'prefix_rule(pattern = ["git", ["add", "é"]], decision = "prompt")',
            'prefix_rule(pattern = ["ls"], decision = "prompt")',
        ]
        CODEX.confirm_asking(start, Witness().turn("codex", tmp_path / "repo", ""))
        assert os.listdir(tmp_path / "repo") == [".git"]


def test_codex_rules_that_a_crash_left_do_not_reach_autopilot_and_the_repos_own_stay(start, tmp_path):
    save(tmp_path / "home/.codex/rules/default.rules", 'prefix_rule(["ls"])')
    save(tmp_path / "repo/.codex/rules/.gitignore", "theirs")
    CODEX.adjust(start, Witness().turn("codex", tmp_path / "repo", ""))
    CODEX.adjust(start, Witness().turn("codex", tmp_path / "repo", "", autopilot=True))
    assert [path.read_text() for path in (tmp_path / "repo/.codex/rules").iterdir()] == ["theirs"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("home/.codex/rules/z.rules", 'for name in ["ls"]:\n  prefix_rule([name])', r"cannot tell.*z\.rules"),
        ("home/.codex/rules/z.rules", 'prefix_rule(["ls"], "prompt", match=prefix_rule(["rm"]))', "cannot tell"),
        ("home/.codex/rules/z.rules", "prefix_rule(", "cannot tell"),
        ("home/.codex/config.toml", 'projects."REPO".trust_level = "untrusted"', r"config\.toml marks.*untrusted"),
        ("repo/.codex", "", "could not write"),
    ],
)
def test_codex_does_not_start_if_the_users_allows_cannot_be_outranked(start, tmp_path, name, text, cause):
    save(tmp_path / "home/.codex/rules/default.rules", 'prefix_rule(["ls"])')
    save(tmp_path / name, text.replace("REPO", str(tmp_path / "repo")))
    with pytest.raises(Refusal, match=f"not started.*{cause}"):
        CODEX.adjust(start, Witness().turn("codex", tmp_path / "repo", ""))


@pytest.mark.parametrize(
    ("source", "entry", "starts"),
    [
        ("ROOT/home/.codex/hooks.json", 'trusted_hash = "sha256:1"', False),
        ("ROOT/repo/.codex/hooks.json", 'trusted_hash = "sha256:1"', False),
        ("bell@own:hooks/hooks.json", 'trusted_hash = "sha256:1"', False),
        ("ROOT/home/.codex/hooks.json", 'trusted_hash = "sha256:1", enabled = false', True),
        ("ROOT/home/.codex/hooks.json", "enabled = true", True),
        ("ROOT/home/.codex/deleted.json", 'trusted_hash = "sha256:1"', True),
        ("ROOT/other/.codex/hooks.json", 'trusted_hash = "sha256:1"', True),
        ("removed@own:hooks/hooks.json", 'trusted_hash = "sha256:1"', True),
    ],
)
def test_only_a_hook_that_codex_would_run_keeps_it_from_starting(start, tmp_path, source, entry, starts):
    source = source.replace("ROOT", str(tmp_path))
    for folder in ("home", "repo", "other"):
        save(tmp_path / folder / ".codex/hooks.json", {"hooks": {"PermissionRequest": []}})
    settings = f'plugins."bell@own".enabled = true\nhooks.state."{source}:permission_request:0:0" = {{{entry}}}'
    save(tmp_path / "home/.codex/config.toml", settings)
    with nullcontext() if starts else pytest.raises(Refusal, match=f"not started.*{source}.*/hooks"):
        CODEX.adjust(start, Witness().turn("codex", tmp_path / "repo", ""))
    assert ("CODEX_CONFIG" in start.environ) == starts


def test_codex_rules_are_not_written_through_a_link_in_the_repo(start, tmp_path):
    save(tmp_path / "home/.codex/rules/default.rules", 'prefix_rule(["ls"])')
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "repo/.codex").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refusal, match="through a link"):
        CODEX.adjust(start, Witness().turn("codex", tmp_path / "repo", ""))
    assert os.listdir(tmp_path / "elsewhere") == []


def test_each_of_geminis_allows_is_repeated_as_a_question_after_its_denials(tmp_path):
    rules = [("*", "allow"), ("write_file", "deny"), ("web_fetch", "allow")]
    text = "".join(f'[[rule]]\ntoolName = "{tool}"\ndecision = "{verdict}"\npriority = 7\n' for tool, verdict in rules)
    save(tmp_path / ".gemini/policies/own.toml", text)
    save(tmp_path / "repo/.gemini/settings.json", {"tools": {"allowed": ["ShellTool(git)"]}})
    start = Start([], {"HOME": str(tmp_path), "GEMINI_CLI_TRUST_WORKSPACE": "true"}, {}, tmp_path)
    GEMINI.adjust(start, Witness().turn("gemini", tmp_path / "repo", ""))
    written = [tomllib.loads(file.read_text())["rule"][0] for file in sorted(Path(start.command[1]).iterdir())]
    assert [tuple(rule.values()) for rule in written[1:-1]] == [
        ("write_file", "deny", 7),
        *((tool, "ask_user", 7) for tool in ("run_shell_command", "write_file", "replace")),
        ("run_shell_command", 301, "git", "ask_user"),
    ]
