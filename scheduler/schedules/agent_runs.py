"""The record of a run that `wakeloop serve` starts an agent for: its beginning and its ending."""

import os
import re
from typing import NamedTuple

from ..delivery import turns
from ..jobs import failures, gate, ledger, states
from ..ports.delivery import AGENT_ROUTE
from ..ports.worktrees import Saved, Work
from ..services import Services, atomic
from ..store.content import Content, Part
from ..store.records import AgentRun, Job, Run
from ..text import brief
from . import archiving, asking

LONGEST_REPLY = 100_000
_QUESTION_MARK = re.compile(r"[?\uff1f][\s*_`\"')\]]*$", re.MULTILINE)


class Ending(NamedTuple):
    """How an agent's turn ended."""

    text: str
    """Its reply, or the error."""
    failed: bool
    asks: bool = False
    """It waits for a person to read its plan or question."""
    work: Work = Work()
    saved: Saved | None = None
    """Set if its worktree has been removed."""
    stays_because: str | None = None
    """Why a worktree with no work in it could not be."""


def begin(s: Services, job: Job, run: Run, session: str | None = None) -> None:
    """Take a run for this process, for its first turn or the one after an answer."""
    agent_run = s.store.agent_runs.find(run.id)
    if agent_run is None:
        agent_run = AgentRun(run.id, s.machine, job.project, os.urandom(16).hex(), "open" if run.fresh else "archived")
        if session:
            agent_run.session, agent_run.session_microusd = session, s.store.agent_runs.session_total(session)
        s.store.insert(agent_run)
        if schedule := s.store.schedules.find(job.id):
            agent_run.planning, schedule.skipped, run.sent_at = schedule.plan_first, 0, s.clock.now()
            s.store.save(schedule)
            gate.attach_change(s, job, run)
            ledger.count_turn(s, job, run)
    agent_run.node, agent_run.server, run.route = s.node, None, run.route or AGENT_ROUTE
    s.store.save(agent_run)
    ledger.move(s, run, "started")


@atomic
def finish(s: Services, run_id: str, ending: Ending) -> None:
    run, agent_run = s.store.runs.get(run_id), s.store.agent_runs.get(run_id)
    if agent_run.node != s.node:
        return  # This is a second try at a commit that went through, or another process took ours for dead.
    text = ending.text.strip()
    agent_run.node = agent_run.follow_up = None
    agent_run.work_branch = ending.work.branch or agent_run.work_branch
    if not ending.failed:
        agent_run.reply = text if len(text) <= LONGEST_REPLY else f"[The start is cut.] {text[-LONGEST_REPLY:]}"
    if run.state == "noop" and ending.work.kinds:  # It went on to change things.
        run.summary, agent_run.archive_state = None, "open"
        ledger.move(s, run, "started")
    s.store.save(agent_run)
    s.store.requests.forget_owed(run.id)
    s.signal_servers()
    if run.state == "waiting":
        ledger.move(s, run, "started")
    if not run.fresh:
        turns.report(s, run.conversation or "", "failed" if ending.failed else "done", [run.id], text)
    elif ending.asks and run.state == "started":
        part = Part("plan" if agent_run.planning else "text", text)
        asking.ask(s, run.id, "plan" if agent_run.planning else "question", Content("", (part,)))
    else:
        _conclude(s, s.store.jobs.get(run.job), run, agent_run, ending)


def _conclude(s: Services, job: Job, run: Run, agent_run: AgentRun, ending: Ending) -> None:
    summary, left = brief(ending.text, turns.LONGEST_SUMMARY), ""
    if ending.saved:
        archiving.note_saved(s, agent_run, ending.saved)
        left = " ".join(archiving.whereabouts(ending.saved))
    elif ending.work.kinds:
        left = f"It left {' and '.join(ending.work.kinds)}, in {agent_run.folder}."
    if run.state != "started":
        if left and run.state == "cancelled" and agent_run.archive_state != "requested":
            ledger.explain(s, run, f"{run.reason}. {left}")
            s.announce(job, f"Run {run.id} was stopped. {left}")
    elif ending.failed:
        if not failures.fail(s, job, run, f"{summary} {left}".strip()) and left:
            s.announce(job, f"Run {run.id} failed too. {left}")
    else:
        run.summary = summary or None
        ledger.move(s, run, "done", left or None)
        failures.count_success(s, job)
        s.announce(job, " ".join(filter(None, [f"Run {run.id} finished.", left, summary])))
    if ending.stays_because:
        archiving.keep_open(s, job, run, agent_run, ending.stays_because)
    states.end_if_spent(s, job)


def ends_on_question(reply: str) -> bool:
    """A question often comes just before a list of options, so the last two paragraphs count if the last is a list."""
    *earlier, last = re.split(r"\n\s*\n", reply.strip())
    is_list = re.match(r"\s*(?:[-*]|\w[.)])\s", last)
    return bool(_QUESTION_MARK.search("\n".join([*earlier[-1:], last]) if is_list else last))


@atomic
def claim_for_server(s: Services, run_id: str, key: str | None) -> Run | None:
    """The run that a starting `wakeloop mcp` belongs to: it is the one we injected, or else the first."""
    agent_run = s.store.agent_runs.find(run_id)
    if agent_run is None or agent_run.node is None or (agent_run.server not in (None, s.node) and key != agent_run.key):
        return None
    agent_run.server = s.node
    s.store.save(agent_run)
    return s.store.runs.get(run_id)
