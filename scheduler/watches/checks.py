"""What a watch has seen, against what the model last received."""

from ..jobs import gate_report, ledger, notices
from ..jobs.gate_report import BROKEN
from ..ports.watches import CheckFailed
from ..services import WATCHES, Services, atomic
from ..store.records import Job, Watch
from ..time.triggers import trigger_of

FAILURES_BEFORE_TELLING = 3


@atomic
def record_check(s: Services, asked: Watch, result: str | None, failure: str = "") -> None:
    """`asked` is the watch as it was when the check began."""
    job, watch = s.store.jobs.get(asked.id), s.store.watches.find(asked.id)
    if watch is None or not job.is_live or watch.node != s.node:
        return
    watch.failures, watch.failure = 0 if result is not None else watch.failures + 1, failure or None
    if result is not None:
        notices.clear(s, job, ["watch"])
    elif watch.failures >= FAILURES_BEFORE_TELLING or job.state == "unapproved":
        result = watch.latest if (watch.latest or "").startswith(BROKEN) else BROKEN + failure
        if job.state != "unapproved":
            notices.post(s, job, "watch", f"{BROKEN}{failure}", told=job.target != "agent")
    watch.node, watch.slot = None, None if watch.slot == asked.slot else watch.slot
    watch.slots, watch.checks = max(0, watch.slots - asked.slots), watch.checks + 1
    watch.latest = watch.latest if result is None else result
    # The last slot always runs, or the model would go on trusting a watch that has expired.
    wakes = job.state != "paused" and (watch.latest != watch.baseline or asked.final)
    watch.quiet += 0 if wakes else asked.slots
    s.store.save(watch)
    if wakes and not (job.state == "unapproved" and job.target == "agent"):
        ledger.record_or_merge(s, job, asked.slot, asked.slots - 1, asked.final)
        s.job_changed(job)
    elif (waiting := ledger.waiting_run(s, job)) and waiting.slot is not None and waiting.sent_at is None:
        ledger.drop(s, job, waiting, "skipped", "as planned", "the change was undone before it could be delivered")


def unchecked(s: Services, job: Job, *, seen: bool) -> Watch | None:
    """A job's watch, if it should be checked at once so that a missing login shows."""
    watch = s.store.watches.find(job.id) if job.watched and job.state != "unapproved" else None
    return watch if watch and trigger_of(job).has_slots and not (seen and watch.checks) else None


async def check_first(s: Services, watch: Watch, project: str) -> tuple[str | None, str]:
    """The result, or None, and what to show of it. It does not use the store."""
    try:
        result = await s.checker.check(watch, project)
    except CheckFailed as error:
        return None, gate_report.output(BROKEN + str(error), "the first check failed")
    if watch.files:
        return result, f"{len(result.splitlines())} files match now."
    return result, gate_report.output(result, "the first check")


@atomic
def record_first(s: Services, job_id: str, result: str | None, *, seen: bool) -> None:
    """`seen`: whoever acts on changes reads the result."""
    if result is not None and (watch := s.store.watches.find(job_id)):
        watch.checks, watch.latest, watch.baseline = watch.checks + 1, result, result if seen else watch.baseline
        s.store.save(watch)


@atomic
def record_burst(s: Services, job_id: str, lines: str, *, last: bool = False) -> None:
    """A monitor's output, kept until it is sent."""
    job, watch = s.store.jobs.get(job_id), s.store.watches.find(job_id)
    if watch is None or not job.is_live:
        return
    watch.checks, watch.latest = watch.checks + 1, gate_report.newest((watch.latest or "") + lines)
    run = ledger.waiting_run(s, job) or ledger.record(s, job, None)
    if last:
        run.final, watch.final, watch.node = True, True, None
        s.store.save(run)
    s.store.save(watch)
    s.job_changed(job)


@atomic
def claim(s: Services, job_id: str, node: str | None) -> tuple[Job, Watch] | None:
    """Take a watch that no other live process is running."""
    watch = s.store.watches.find(job_id)
    if watch is None or watch.node != node or (node and node != s.node and s.peers.is_alive(node)):
        return None
    watch.node = s.node
    s.store.save(watch)
    return s.store.jobs.get(job_id), watch


@atomic
def release(s: Services, job_id: str) -> None:
    """This process has stopped running it, so whoever has its conversation now can."""
    watch = s.store.watches.find(job_id)
    if watch and watch.node == s.node:
        watch.node = None
        s.store.save(watch)
        s.job_changed(s.store.jobs.get(job_id), topic=WATCHES)
