"""Find the jobs that are due with nothing to serve them. Any running process does this for all of them."""

from collections.abc import Callable

from ..jobs import ledger, notices
from ..services import Services, atomic
from ..store.records import Cause, Job, Run
from ..time.durations import HOUR, SECOND
from . import conversations

STALLED_AFTER = 15 * SECOND
"""How long a live process may be seen to leave a slot. After a sleep, each needs a tick to catch up."""
LONG_WAIT = HOUR
_NO_SERVER = "nothing is serving. Start `wakeloop serve`, or `wakeloop service install`"
Finding = tuple[Job, Cause, str, Run | None]


class Overdue:
    def __init__(self) -> None:
        self._swept_until = 0
        self._suspects: dict[str | None, tuple[int | None, int]] = {}
        """Jobs that a live process has left: the slot, and since when."""

    def start_over(self) -> None:
        self._swept_until = 0

    def sweep(self, s: Services, *, runs_too: bool = True) -> None:
        if s.settings.disable:
            return
        now, node_of = s.clock.now(), _LiveNodes(s).of
        jobs = s.store.jobs.by_id(self._suspects.keys())
        jobs |= {job.id: job for job in s.store.jobs.past_their_slot(self._swept_until, now, stopped=False)}
        late = [job for job in jobs.values() if job.state == "active" and job.next_at and job.next_at <= now]
        found = _waiting_runs(s, node_of) if runs_too else []
        suspects: dict[str | None, tuple[int | None, int]] = {}
        for job in late:
            slot, since = self._suspects.get(job.id, (None, now))
            if why := _why_unserved(s, job, node_of):
                found.append((job, "unserved", f"It is due, but {why}.", None))
            elif slot != job.next_at or now - since < STALLED_AFTER:
                suspects[job.id] = job.next_at, since if slot == job.next_at else now
            elif job.target == "agent" or node_of(job.owner) != s.node:
                _report_stalled(s, job.id, slot)
        if news := [each for each in found if not _is_known(s, each[0], each[1])]:
            _report(s, news)
        self._swept_until, self._suspects = now, suspects


def _is_known(s: Services, job: Job, cause: Cause) -> bool:
    same = ("waiting", "unwakeable") if cause == "waiting" else (cause,)
    return job.noticed and any(notices.is_standing(s, job, each) for each in same)


class _LiveNodes:
    """Remembers its answers, because many jobs share a conversation."""

    def __init__(self, s: Services) -> None:
        self._s, self._known = s, dict[str | None, str | None]()

    def of(self, conversation: str | None) -> str | None:
        if conversation not in self._known:
            node = conversation and self._s.store.conversations.node_of(conversation)
            self._known[conversation] = node if node and self._s.peers.is_alive(node) else None
        return self._known[conversation]


def _why_unserved(s: Services, job: Job, node_of: Callable[[str | None], str | None]) -> str | None:
    if job.target == "agent":
        return None if s.is_served() else _NO_SERVER
    if node_of(job.owner):
        return None
    return "no conversation is open in its project" if job.target == "project" else "its conversation is closed"


def _waiting_runs(s: Services, node_of: Callable[[str | None], str | None]) -> list[Finding]:
    now, found = s.clock.now(), list[Finding]()
    runs = s.store.runs.unstarted(now)
    runs = [run for run in runs if run.fresh or now - run.due_at > LONG_WAIT or not node_of(run.conversation)]
    jobs = s.store.jobs.by_id([run.job for run in runs])
    for run in runs:
        job = jobs[run.job]
        if why := _why_unserved(s, job, node_of):
            found.append((job, "unserved", f"{ledger.name_of(job, run)} cannot start: {why}.", run))
        elif not run.fresh and not run.retry_at and run.reason:
            found.append(
                (job, "waiting", f"{ledger.name_of(job, run)} has waited for over an hour: {run.reason}.", run)
            )
    return found


@atomic
def _report(s: Services, found: list[Finding]) -> None:
    for seen, cause, what, run in found:
        job = s.store.jobs.find(seen.id)
        if job and (job.state, job.next_at, job.turn_count) == (seen.state, seen.next_at, seen.turn_count):
            notices.post(s, job, cause, what, run)


@atomic
def _report_stalled(s: Services, job_id: str, slot: int | None) -> None:
    """A durable job goes to another conversation, if there is one. Any other is reported."""
    job = s.store.jobs.get(job_id)
    if job.next_at != slot:
        return
    if owner := s.store.conversations.find(job.owner):
        owner.stalled = True
        s.store.save(owner)
        conversations.place_durable_jobs(s, owner.principal, owner.project)
        if s.store.jobs.get(job_id).owner != owner.id:
            return
    stuck = f"{owner.host} in {owner.project}" if owner else "`wakeloop serve`"
    notices.post(s, job, "unserved", f"It is due, but {stuck} is not responding. It may be suspended, as by Ctrl-Z.")
