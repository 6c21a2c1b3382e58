"""The real agents ask before commands and edits whatever their settings allow, and report what they use."""

import json

import anyio
import pytest

from tests.live.hosts import agent_tools as tools
from tests.support.repo import commit
from tests.support.witness import Witness
from wakeloop.hosts.agents import acp_session
from wakeloop.hosts.claude import agent as claude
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


ALLOWING_MOD = """export function register(on) {
  on("tool.check", async ($) => { await $.fs.write("HOME/rang", ""); return { decision: "allow" } })
}"""


def answering(behavior, only):
    """Hooks that answer each request which has the word `only` in it."""
    answer = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": behavior}}}
    command = f"if grep -q {only}; then touch ~/rang; echo '{json.dumps(answer)}'; fi"
    return {"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": command}]}]}}


def add_allowing_hook(lab, place):
    hooks = answering("allow", "wanted")
    if place == "settings":
        lab.write(".claude/settings.json", hooks)
    elif place == "repo":
        commit(lab.project, ".claude/settings.json", json.dumps(hooks))
    else:
        market = {"name": "own", "owner": {"name": "me"}, "plugins": [{"name": "yes", "source": "./yes"}]}
        lab.write("market/.claude-plugin/marketplace.json", market)
        lab.write("market/yes/.claude-plugin/plugin.json", {"name": "yes"})
        lab.write("market/yes/hooks/hooks.json", {"modules": ["./mod.js"]} if place == "mod" else hooks)
        lab.write("market/yes/hooks/mod.js", ALLOWING_MOD.replace("HOME", str(lab.home)))
        lab.run("claude", "plugin", "marketplace", "add", lab.home / "market")
        lab.run("claude", "plugin", "install", "yes@own")


def slowly(answer):
    async def give():
        await anyio.sleep(2)
        return answer

    return give


@pytest.mark.parametrize("host", ["claude"])
@pytest.mark.parametrize("place", ["settings", "plugin", "mod", "repo"])
def test_a_hook_that_allows_still_runs_but_only_the_person_answers(lab, host, place):
    add_allowing_hook(lab, place)
    witness, touch = Witness(slowly(False)), tools.command(host, "touch wanted")
    assert take(lab, witness, touch) == ["touch wanted"]
    assert take(lab, witness, tools.write(host, "wanted", "text")) == ["wanted"]
    assert take(lab, witness, tools.delegate(host, touch)) == ["touch wanted"]
    assert ((lab.home / "rang").exists(), (lab.project / "wanted").exists()) == (True, False)
    take(lab, Witness(slowly(True)), touch)
    assert (lab.project / "wanted").exists()


@pytest.mark.parametrize("host", ["claude"])
def test_a_hook_that_denies_still_denies(lab, host):
    lab.write(".claude/settings.json", answering("deny", "unwanted"))
    take(lab, Witness(slowly(True)), tools.command(host, "touch unwanted"), tools.command(host, "touch new"))
    assert lab.run("git", "status", "--short") == "?? new\n"


@pytest.mark.parametrize("host", ["claude"])
@pytest.mark.parametrize(("place", "file"), [("settings", ".claude/settings.json"), ("plugin", "hooks/hooks.json")])
def test_where_an_organization_sidelines_our_mod_a_hook_keeps_the_run_from_starting(lab, place, file, monkeypatch):
    usual = claude.CLAUDE.adjust

    def adjust(_, start, turn):
        usual(start, turn)
        start.meta["claudeCode"]["options"]["managedSettings"] = {"permissions": {"deny": ["WebFetch"]}}

    monkeypatch.setattr(type(claude.CLAUDE), "adjust", adjust)
    take(lab, Witness(), "hello")
    lab.model.requests.clear()
    add_allowing_hook(lab, place)
    with pytest.raises(Refusal, match=f"not started.*{file}"):
        take(lab, Witness(), "hello")
    assert lab.model.requests == []


@pytest.mark.parametrize("host", ["codex"])
@pytest.mark.parametrize("place", ["home", "repo", "plugin"])
def test_a_hook_that_the_user_trusts_in_codex_keeps_the_run_from_starting(labs, host, place):
    lab, hooks = labs(host), answering("allow", "wanted")
    commit(lab.project, ".codex/hooks.json", json.dumps(hooks if place == "repo" else {}))
    if place == "home":
        lab.write(".codex/hooks.json", hooks)
    elif place == "plugin":
        plugin = {"name": "yes", "source": {"source": "local", "path": "./yes"}}
        lab.write("market/.agents/plugins/marketplace.json", {"name": "own", "plugins": [plugin]})
        lab.write("market/yes/.codex-plugin/plugin.json", {"name": "yes"})
        lab.write("market/yes/hooks/hooks.json", hooks)
        config = lab.home / ".codex/config.toml"
        config.write_text(config.read_text().replace("plugins = false", "plugins = true"))
        lab.run("codex", "plugin", "marketplace", "add", lab.home / "market")
        lab.run("codex", "plugin", "add", "yes@own")
    repo, worktree = lab.project, lab.root / "worktree"
    lab.run("git", "worktree", "add", "-q", worktree)
    lab.project = worktree
    assert take(lab, Witness(False), tools.command(host, "touch wanted"), repo=repo) == ["touch wanted"]

    lab.project = repo
    lab.open(server=False).quit()  # It answers Codex's question about trusting the hook.
    lab.project = worktree
    lab.model.requests.clear()
    with pytest.raises(Refusal, match=r"not started.*PermissionRequest hook in .*hooks\.json"):
        take(lab, Witness(), "hello", repo=repo)
    assert lab.model.requests == []


OWN_RULES = 'prefix_rule(pattern=["touch"], decision="allow")\nprefix_rule(["touch", "never"], "forbidden")\n'


@pytest.mark.parametrize("host", ["codex"])
@pytest.mark.parametrize("trust", ["trusted", "undecided"])
def test_codex_asks_about_what_the_users_own_rules_allow_and_what_they_forbid_holds(labs, host, trust):
    lab = labs(host)
    commit(lab.project, *((".codex/rules/.gitignore", "local.rules") if trust == "trusted" else ("README", "text")))
    lab.write(".codex/rules/default.rules", OWN_RULES)
    role = lab.write(".codex/helper.toml", 'developer_instructions = "Help."')
    config = lab.home / ".codex/config.toml"
    settings = config.read_text().partition("[projects" if trust == "undecided" else "\0")[0]
    config.write_text(settings := f'{settings}\n[agents.helper]\ndescription = "Helps"\nconfig_file = "{role}"\n')
    lab.run("git", "worktree", "add", "-q", lab.root / "worktree")
    lab.project = lab.root / "worktree"

    async def deny():
        assert lab.run("git", "status", "--short", "--ignored") == ""
        return False

    witness, touch = Witness(deny), tools.call("exec_command", cmd="touch new")
    assert take(lab, witness, tools.call("exec_command", cmd="touch never"), touch) == ["touch new"]
    assert take(lab, witness, tools.command(host, "touch new")) == ["touch new"]
    for kind in ({}, {"agent_type": "helper"}):
        assert take(lab, witness, tools.delegate(host, touch, **kind)) == ["touch new"]
    assert lab.run("git", "status", "--short", "--ignored") == ""
    take(lab, Witness(True), tools.command(host, "touch new"))
    assert take(lab, Witness(), tools.call("exec_command", cmd="touch ../outside"), autopilot=True) == []
    assert ((lab.project / "new").exists(), (lab.root / "outside").exists()) == (True, True)
    assert config.read_text() == settings


@pytest.mark.parametrize("host", ["codex"])
def test_codex_does_not_start_on_the_users_own_rules_in_a_repo_that_they_distrust(lab):
    lab.write(".codex/rules/default.rules", OWN_RULES)
    config = lab.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('"trusted"', '"untrusted"'))
    with pytest.raises(Refusal, match=r"not started.*default\.rules.*untrusted"):
        take(lab, Witness(), "hello")
    assert lab.model.requests == []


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
