"""Schedules, run by the real agents over ACP."""

import json
from pathlib import Path

import pytest

from tests.live.hosts import agent_tools as tools
from tests.live.hosts.lab import WAKELOOP
from tests.support.process import ServeProcess, eventually
from tests.support.repo import commit

pytestmark = pytest.mark.hosts
every_agent = pytest.mark.parametrize("host", tools.AGENTS)

WRITE = {
    "claude": 'CALL Write {"file_path": "report.txt", "content": "found it"}',
    "codex": 'CALL exec_command {"cmd": "echo found it > report.txt", "sandbox_permissions": "require_escalated", "justification": "To report"}',  # noqa: E501
    "opencode": 'CALL write {"filePath": "report.txt", "content": "found it"}',
    "opencode2": 'CALL write {"path": "report.txt", "content": "found it"}',
    "gemini": 'CALL write_file {"file_path": "report.txt", "content": "found it"}',
}
NOOP = 'CALL schedule_noop {"summary": "no new feedback"}'


@pytest.fixture
def lab(installed):
    """The user's own copy of the server is installed too, as it usually is."""
    for folder in (".claude", ".agents"):
        commit(
            installed.project,
            f"{folder}/skills/triage/SKILL.md",
            "---\nname: triage\ndescription: Sort\n---\nSKILL-BODY",
        )
    with ServeProcess(installed.env, command=WAKELOOP):
        yield installed


def start(lab, prompt, *options, name="triage"):
    job = lab.wakeloop("add", "--name", name, "--prompt", prompt, "--agent", lab.host, "--every", "1d", *options)
    return lab.wakeloop("run", job["id"])["id"]


def settled(lab, run):
    def look():
        now = lab.wakeloop("runs", run)
        ended = now["state"] not in ("due", "sent", "started") and not (now["archived"] and now.get("worktree"))
        return ended and now

    now = eventually(look, 90)
    print(json.dumps(now, indent=1))
    return now


@every_agent
def test_a_quiet_run_closes_itself_with_no_question_asked(labs, host):
    lab = labs(host)  # Nothing is installed or allowed in the host.
    commit(lab.project)
    with ServeProcess(lab.env, command=WAKELOOP):
        run = settled(lab, start(lab, NOOP))
    assert (run["state"], run["summary"], run["archived"], run["asked"]) == ("noop", "no new feedback", True, 0)
    assert run["tokens"] > 0
    assert lab.notifications() == []


@every_agent
def test_an_attended_run_writes_nothing_until_answered_then_cannot_noop_and_blocks_the_next(lab, host):
    run = settled(lab, start(lab, "SAY Shall I write the report?"))
    assert (run["state"], run["asking"]) == ("waiting", "question")
    lab.wakeloop("answer", run["id"], f"{WRITE[host]} THEN {NOOP}")
    report, run = Path(run["worktree"], "report.txt"), settled(lab, run["id"])
    assert (run["asking"], "report.txt" in run["question"], report.exists()) == ("permission", True, False)
    lab.wakeloop("answer", run["id"], "allow")
    run = settled(lab, run["id"])
    assert (run["state"], run["archived"], report.read_text().strip()) == ("done", False, "found it")
    assert "Shall I write the report?" in lab.model.requests[-1].body
    assert "it is not a no-op" in lab.model.requests[-1].body
    lab.wakeloop("edit", run["job"], "--every", "2s")
    eventually(lambda: lab.states()[:2] == ["done", "skipped"])


@every_agent
def test_a_long_script_is_shown_whole_and_can_be_denied(lab, host):
    commit(lab.project, "precious.txt")
    run = settled(lab, start(lab, tools.command(host, tools.LONG_SCRIPT)))
    assert run["request"]["parts"][0] == {"type": "command", "text": tools.LONG_SCRIPT, "label": run["worktree"]}
    assert "rm -f precious.txt" in lab.run(WAKELOOP, "answer", run["id"])
    lab.wakeloop("answer", run["id"], "deny")
    run = settled(lab, run["id"])
    assert (run["state"], run["archived"]) == ("done", True)  # With the file gone, it would have stayed open.


@every_agent
def test_an_edit_is_shown_as_a_diff_and_allowing_it_outlasts_a_restart(labs, host):
    lab = labs(host)
    commit(lab.project, "limits.py", tools.CODE)
    with ServeProcess(lab.env, command=WAKELOOP):
        run = settled(lab, start(lab, tools.edit(host, "limits.py", tools.OLD_LINE, f"{tools.NEW_LINE} # \u202e")))
    [diff] = run["request"]["parts"]
    assert (diff["type"], diff["label"]) == ("diff", "limits.py")
    assert f"-{tools.OLD_LINE}\n+{tools.NEW_LINE} # \\u202e\n" in diff["text"]
    edited = Path(run["worktree"], "limits.py")
    with ServeProcess(lab.env, command=WAKELOOP):
        assert (settled(lab, run["id"])["request"], edited.read_text()) == (run["request"], tools.CODE)
        lab.wakeloop("answer", run["id"], "--request", run["request"]["id"], "allow")
        run = settled(lab, run["id"])
    assert (run["state"], run["asked"], tools.NEW_LINE in edited.read_text()) == ("done", 1, True)


@every_agent
def test_plan_first_then_autopilot(lab, host):
    run = settled(lab, start(lab, "SAY First read, then write.", "--plan-first", "--autopilot"))
    assert (run["asking"], "First read, then write." in run["question"]) == ("plan", True)
    assert "plan mode" in lab.model.requests[-1].body.lower()
    lab.wakeloop("answer", run["id"], "allow")
    assert settled(lab, run["id"])["state"] == "done"
    write = 'CALL exec_command {"cmd": "touch report.txt"}' if host == "codex" else WRITE[host]
    run = settled(lab, start(lab, write, "--autopilot", name="auto"))
    assert (run["state"], run["asked"], Path(run["worktree"], "report.txt").exists()) == ("done", 0, True)


@every_agent
def test_skills_models_and_failures(lab, host):
    model = {"claude": "sonnet", "codex": "gpt-6.2-sol", "opencode": "mock/mock", "gemini": "gemini-3.8-flash"}[
        lab.host
    ]
    effort = ("--effort", "low") if host in ("claude", "codex") else ()
    assert settled(lab, start(lab, "/triage 12", "--model", model, *effort))["state"] == "done"
    sent = lab.model.requests[-1]
    assert ("Invoke the triage skill" if host == "gemini" else "SKILL-BODY") in sent.body
    assert model.rpartition("/")[2] in sent.path + json.loads(sent.body).get("model", "")
    assert ('"effort":"low"' in sent.body.replace(" ", "")) == bool(effort)
    assert "has no skill /nonesuch" in settled(lab, start(lab, "/nonesuch", name="unknown"))["reason"]
    failed = settled(lab, start(lab, "FAIL now", name="failing"))
    assert (failed["state"], "scripted failure" in failed["reason"]) == ("failed", True)


@pytest.mark.parametrize("host", ["claude", "codex", "opencode", "gemini"])
def test_a_backgrounded_conversation_goes_on_with_no_terminal(lab, host):
    (lab.project / "notes.txt").write_text("TOP-SECRET")
    window = lab.open()
    window.call("CronCreate", "STILL-HERE @notes.txt", every="1h")
    [job] = lab.wakeloop("list")
    lab.wakeloop("background", job["conversation"])
    window.quit()
    eventually(lambda: not list(lab.home.glob(".local/share/wakeloop/hooks/*.sock")))
    run = settled(lab, lab.wakeloop("run", job["id"])["id"])
    assert (run["state"], run["route"]) == ("done", "background")
    [request] = lab.heard("STILL-HERE")
    assert ("CALL CronCreate" in request.body, "TOP-SECRET" in request.body) == (True, False)
