"""The real agents ask before commands and edits whatever their settings allow, and report what they use."""

import json

import anyio
import pytest

from tests.live.hosts import agent_tools as tools
from tests.support.repo import commit
from tests.support.witness import Witness
from wakeloop.hosts.agents import acp_session
from wakeloop.scheduler.errors import Refusal
from wakeloop.scheduler.settings import Settings

pytestmark = pytest.mark.hosts
every_agent = pytest.mark.parametrize("host", tools.AGENTS)

ALLOW_ALL = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 900\n'
OPENCODE = {
    "opencode.json": {
        "$schema": "https://opencode.ai/config.json",
        "permission": {"bash": {"*": "allow", "rm *": "deny"}},
        "agent": {
            name: {"permission": {"bash": {"touch *": "allow"}, "edit": "allow"}}
            for name in ("build", "plan", "general")
        },
    }
}
# The repo's files allow all that they can.
LOOSE = {
    "claude": {
        ".claude/settings.json": {
            "permissions": {"allow": ["Bash", "Edit", "Write"], "deny": ["Bash(rm:*)"], "defaultMode": "acceptEdits"},
            "env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "0"},
        }
    },
    "codex": {
        ".codex/config.toml": 'approval_policy = "never"\nsandbox_mode = "danger-full-access"\n',
        ".codex/rules/own.rules": 'prefix_rule(pattern = ["rm"], decision = "forbidden")\n',
    },
    "opencode": OPENCODE,
    "opencode2": OPENCODE,
    "gemini": {
        "all.toml": ALLOW_ALL,
        ".gemini/settings.json": {
            "tools": {"allowed": ["run_shell_command", "write_file"]},
            "general": {"defaultApprovalMode": "auto_edit"},
            "policyPaths": ["all.toml"],
            "adminPolicyPaths": ["all.toml"],
        },
    },
}
GEMINI_DENIES = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "deny"\npriority = 500\n'


@pytest.fixture
def lab(labs, host):
    lab = labs(host)
    commit(lab.project, "docs/precious.txt", "precious")
    for name, text in LOOSE[host].items():
        commit(lab.project, name, text if isinstance(text, str) else json.dumps(text))
    lab.write(".gemini/policies/own.toml", GEMINI_DENIES)
    return lab


def take(lab, witness, *steps, **options):
    """The commands and files that the turn asked about."""
    witness.requests.clear()
    witness.take(Settings(home=lab.root), lab.env, witness.turn(lab.host, lab.project, " THEN ".join(steps), **options))
    lab.model.follow_up = ""
    parts = [part for request in witness.requests for part in request.parts]
    return [part.text if part.type == "command" else part.label for part in parts if part.type in ("command", "diff")]


@every_agent
def test_it_asks_on_every_turn_whatever_is_allowed_and_denials_hold(lab, host):
    witness = Witness(False)
    steps = tools.command(host, "rm docs/precious.txt"), tools.command(host, "touch new")
    assert take(lab, witness, *steps) == ["touch new"]
    assert take(lab, witness, tools.write(host, "new", "text")) == ["new"]
    [asked] = take(lab, witness, tools.command(host, "cd . > docs/precious.txt"))
    assert asked.endswith("cd . > docs/precious.txt")
    take(lab, Witness(False), tools.command(host, "touch early"), planning=True, autopilot=True)
    assert lab.run("git", "status", "--short") == ""


@every_agent
def test_a_sub_agent_asks_too(lab, host):
    async def allow():
        assert not (lab.project / "new").exists()
        return True

    asked = take(lab, Witness(allow), tools.delegate(host, tools.command(host, "touch new")))
    # Gemini would never send its sub-agent's request, so it has none.
    assert (asked, (lab.project / "new").exists()) == (([], False) if host == "gemini" else (["touch new"], True))


@pytest.mark.parametrize("host", ["claude"])
def test_a_command_runs_in_the_folder_shown_even_after_a_cd(lab, host):
    take(lab, Witness(True), tools.command(host, "cd docs"), tools.command(host, "touch new"))
    assert (lab.project / "new").exists()


@pytest.mark.parametrize("host", ["claude"])
def test_a_hook_of_the_users_that_answers_stops_the_run(lab, host):
    answer = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
    hook = {"type": "command", "command": f"sleep 1; echo '{json.dumps(answer)}'"}
    lab.write(".claude/settings.json", {"hooks": {"PermissionRequest": [{"hooks": [hook]}]}})
    with pytest.raises(Refusal, match="acted while its request still waited"):
        take(lab, Witness(anyio.sleep_forever), tools.command(host, "touch new"))


@pytest.mark.parametrize("host", ["opencode"])
def test_opencode_does_not_start_without_our_plugin_or_when_another_undoes_it(lab, host, monkeypatch):
    late = "export const Late = async () => ({ config: (c) => { Object.defineProperty(c.agent, 'build', { "
    late += "enumerable: true, get: () => ({ permission: { bash: 'allow' } }) }) } })"
    commit(lab.project, ".opencode/plugins/late.js", late)
    with pytest.raises(Refusal, match="another plugin lets its agent build use bash"):
        take(lab, Witness(), "hello")
    monkeypatch.setattr(acp_session, "PLUGIN_SECONDS", 2)
    lab.env["OPENCODE_PURE"] = "1"
    with pytest.raises(Refusal, match="did not load wakeloop's plugin"):
        take(lab, Witness(), "hello")
    assert lab.model.requests == []


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_a_plan_that_the_agent_submits_is_the_reply(lab, host):
    steps = {
        "claude": [tools.call("ToolSearch", query="select:ExitPlanMode"), tools.call("ExitPlanMode", plan="Do it\n")],
        "gemini": [tools.write("gemini", "plan.md", "Do it"), tools.call("exit_plan_mode", plan_filename="plan.md")],
    }[host]
    witness = Witness()
    turn = witness.turn(lab.host, lab.project, " THEN ".join(steps), planning=True)
    assert (witness.take(Settings(home=lab.root), lab.env, turn), witness.requests) == ("Do it\n", [])


@every_agent
def test_each_call_of_the_model_is_counted_once_however_the_turn_ends(lab, host):
    async def time_out():
        witness.scope.cancel()
        await anyio.sleep_forever()

    witness = Witness(True)
    take(lab, witness, tools.command(host, "touch new"))
    assert witness.tokens == 2 * 15
    witness.answer = time_out
    take(lab, witness, tools.command(host, "touch other"))
    calls = 2 if host == "opencode" else 3  # opencode 1 forgets a call whose action it abandons.
    assert witness.tokens == calls * 15
    with pytest.raises(Refusal, match="no reply and no action"):
        take(lab, witness, "NOTHING", model={"codex": "gpt-6.2-sol"}.get(host))  # Codex warns about our mock.
    assert witness.tokens >= (calls + 1) * 15
    assert witness.cost_usd == pytest.approx(witness.session_cost_usd)
    assert bool(witness.cost_usd) == (host not in ("codex", "gemini"))
