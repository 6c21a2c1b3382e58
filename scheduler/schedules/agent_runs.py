"""The record of a run that `wakeloop serve` starts an agent for: beginning, questions, and ending."""

import os
import re
from typing import Literal

from ..delivery import turns
from ..errors import Missing, Refusal, shown
from ..jobs import failures, ledger
from ..services import Services, atomic
from ..store.records import SCHEDULES, AgentRun, Asking, Job, Run, Schedule
from ..watches import checks

AGENT_ROUTE = "agent"
LONGEST_ANSWER = 65_536
LONGEST_REPLY = 20_000
ALLOW, DENY = "allow", "deny"
_QUESTION_MARK = re.compile(r"[?\uff1f][\s*_`\"')\]]*$", re.MULTILINE)


def working_count(s: Services) -> int:
    """A run that waits for a person holds no place."""
    return s.store.value(
        "SELECT COUNT(*) FROM agent_runs WHERE node IS NOT NULL AND machine = ? AND asking IS NULL", s.machine
    )


def find_run(s: Services, run_id: str) -> Run:
    run = s.store.find(Run, run_id.strip().lower())
    if run is None:
        raise Missing(f"There is no run {shown(run_id)}. `wakeloop runs` shows the ids.")
    return run


def begin(s: Services, job: Job, run: Run, session: str | None = None) -> None:
    """Take a run for this process, for its first turn or the one after an answer."""
    agent_run = s.store.find(AgentRun, run.id)
    if agent_run is None:
        agent_run = s.store.insert(AgentRun(run.id, s.machine, job.project, os.urandom(16).hex(), session=session))
        if schedule := s.store.find(Schedule, job.id):
            s.store.update(agent_run, planning=schedule.plan_first)
            s.store.update(schedule, skipped=0)
            checks.attach(s, job, run)
            ledger.count_turn(s, job, run)
    s.store.update(agent_run, node=s.node, server=None)
    ledger.move(s, run, "started", sent_at=run.sent_at or s.clock.now(), route=run.route or AGENT_ROUTE)
    ledger.end_if_spent(s, job)


@atomic
def ask(s: Services, run_id: str, asking: Asking, question: str) -> bool:
    """Leave a run waiting for a person. False if it has ended, so that nobody would see the question."""
    run, agent_run = s.store.get(Run, run_id), s.store.get(AgentRun, run_id)
    if run.state != "started":
        return False
    question = question[-LONGEST_REPLY:] if asking == "question" else question[:LONGEST_REPLY]
    s.store.update(agent_run, asking=asking, question=question, answer=None, asked=agent_run.asked + 1)
    what = {"permission": "asks for permission", "question": "has a question", "plan": "has a plan to approve"}[asking]
    ledger.move(s, run, "waiting", f"the agent {what}")
    excerpt = question[-200:] if asking == "question" else question[:200]
    s.announce(run.job, f"The agent {what}: {excerpt}\nwakeloop answer {run.id}")
    s.changed(SCHEDULES)
    return True


def waiting_question(s: Services, run_id: str) -> tuple[Run, AgentRun]:
    run = find_run(s, run_id)
    agent_run = s.store.find(AgentRun, run.id)
    if run.state != "waiting" or agent_run is None or agent_run.answer is not None:
        raise Refusal(
            f"Run {run.id} is {run.state} and has nothing to answer. `wakeloop runs` shows which are waiting."
        )
    return run, agent_run


@atomic
def answer(s: Services, run_id: str, reply: str, asked: int | None = None) -> Run:
    """`reply` is `allow`, `deny` or any text. `asked` guards against answering a newer question unseen."""
    run, agent_run = waiting_question(s, run_id)
    if asked not in (None, agent_run.asked):
        raise Refusal(f"Run {run.id} has asked something else since. Read that first.")
    if not reply.strip() or len(reply) > LONGEST_ANSWER or "\0" in reply:
        raise Refusal(f"The answer {shown(reply)} must hold 1 to {LONGEST_ANSWER} characters and no NUL.")
    verdict = reply.strip().lower()
    if agent_run.asking == "permission":
        if verdict not in (ALLOW, DENY):
            raise Refusal(f"Run {run.id} asks for permission, and {shown(reply)} is no verdict. Answer allow or deny.")
        s.store.update(agent_run, answer=verdict, asking=None, question=None)
        ledger.move(s, run, "started")
    elif (agent_run.asking, verdict) == ("plan", DENY):
        s.store.update(agent_run, asking=None, question=None)
        ledger.move(s, run, "cancelled", "its plan was turned down")
    else:
        if (agent_run.asking, verdict) == ("plan", ALLOW):
            reply = "The plan is approved. Carry it out."
            s.store.update(agent_run, planning=False)
        s.store.update(
            agent_run, answer={ALLOW: "Yes.", DENY: "No."}.get(reply.lower(), reply), asking=None, question=None
        )
        ledger.move(s, run, "due", "answered", latest_at=s.clock.now())
    s.changed(SCHEDULES)
    return run


@atomic
def finish(
    s: Services, run_id: str, outcome: Literal["done", "failed"], text: str, work: list[str], can_ask: bool
) -> None:
    """Record how the agent's turn ended. `text` is its reply, or the error."""
    run, agent_run = s.store.get(Run, run_id), s.store.get(AgentRun, run_id)
    job, text = s.store.get(Job, run.job), text.strip()
    s.store.update(agent_run, node=None, asking=None, question=None, answer=None)
    s.changed(SCHEDULES)
    if outcome == "done":
        s.store.update(agent_run, reply=text[-LONGEST_REPLY:])
    if run.state == "waiting":
        ledger.move(s, run, "started")
    if run.conversation != SCHEDULES:
        return turns.report(s, run.conversation or "", outcome, [run.id], text[:500] if outcome == "failed" else None)
    if run.state == "noop" and work:
        ledger.reopen(s, run)
    if run.state != "started":
        return None
    if outcome == "done" and can_ask and (agent_run.planning or _ends_on_question(text)):
        ask(s, run.id, "plan" if agent_run.planning else "question", text)
        return None
    left = f"It left {' and '.join(work)} on {agent_run.branch}." if work else ""
    summary = " ".join(text.split())[: turns.LONGEST_SUMMARY]
    closed_at = None if work else s.clock.now()
    if outcome == "done":
        ledger.move(s, run, "done", left or None, summary=summary or None, closed_at=closed_at)
        failures.count_success(s, job)
    else:
        ledger.move(s, run, "failed", f"{summary} {left}".strip(), closed_at=closed_at)
        failures.count_failure(s, job, run, summary)
    if not (outcome == "failed" and job.alerted_at == s.clock.now()):
        s.announce(job.id, f"Run {run.id} {'finished' if outcome == 'done' else 'failed'}. {left} {summary}")
    return None


def _ends_on_question(reply: str) -> bool:
    """A question often comes just before a list of options, so the last two paragraphs count if the last is a list."""
    *earlier, last = re.split(r"\n\s*\n", reply)
    is_list = re.match(r"\s*(?:[-*]|\w[.)])\s", last)
    return bool(_QUESTION_MARK.search("\n".join([*earlier[-1:], last]) if is_list else last))


@atomic
def claim_for_server(s: Services, run_id: str, key: str | None) -> Run | None:
    """The run that a starting `wakeloop mcp` belongs to: it is the one we injected, or else the first."""
    agent_run = s.store.find(AgentRun, run_id)
    if agent_run is None or agent_run.node is None or (agent_run.server and key != agent_run.key):
        return None
    s.store.update(agent_run, server=s.node)
    return s.store.get(Run, run_id)
