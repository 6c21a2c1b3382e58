"""What a watch has seen, against what the model last received."""

from ..jobs import gate_report, ledger
from ..jobs.gate_report import BROKEN
from ..services import Services, atomic
from ..store.records import WATCHES, Job, Run, Watch
from .ports import CheckFailed

FAILURES_BEFORE_TELLING = 3


def request_check(s: Services, job: Job, slot: int, slots: int, final: bool) -> None:
    """A watched job's slot asks for a check. Slots that pass during a slow check join the next one."""
    s.store.run("UPDATE watches SET slot = ?, slots = slots + ?, final = ? WHERE id = ?", slot, slots, final, job.id)
    s.store.after_commit(lambda: s.recheck(WATCHES, 0))


@atomic
def record_check(s: Services, asked: Watch, result: str | None, failure: str = "") -> None:
    """`asked` is the watch as it was when the check began."""
    job, watch = s.store.get(Job, asked.id), s.store.find(Watch, asked.id)
    if watch is None or job.ending or watch.node != s.node:
        return
    failures = 0 if result is not None else watch.failures + 1
    if result is None and (failures >= FAILURES_BEFORE_TELLING or job.needs_approval):
        result = watch.latest if (watch.latest or "").startswith(BROKEN) else BROKEN + failure
    s.store.update(
        watch,
        node=None,
        slot=None if watch.slot == asked.slot else watch.slot,
        slots=watch.slots - asked.slots,
        checks=watch.checks + 1,
        failures=failures,
        failure=failure or None,
        latest=watch.latest if result is None else result,
    )
    waiting = ledger.waiting_run(s, job)
    # The last slot always runs, or the model would go on trusting a watch that has expired.
    if watch.latest != watch.baseline or asked.final:
        ledger.record_or_merge(s, job, asked.slot, asked.slots - 1, asked.final)
        s.changed(job.owner)
    else:
        s.store.update(watch, quiet=watch.quiet + asked.slots)
        if waiting and waiting.slot is not None and waiting.sent_at is None:
            ledger.move(s, waiting, "skipped", "the change was undone before it could be delivered")


async def first_check(s: Services, job: Job, *, seen: bool) -> str | None:
    """Check a new watch at once, so that a missing login shows. `seen`: whoever acts on changes reads the result."""
    watch = s.store.find(Watch, job.id)
    if watch is None or job.kind == "monitor" or (seen and watch.checks):
        return None
    try:
        result = await s.checker.check(watch, job.project)
    except CheckFailed as error:
        return gate_report.output(BROKEN + str(error), "the first check failed")
    counted = "UPDATE watches SET checks = checks + 1, latest = ?, baseline = COALESCE(?, baseline) WHERE id = ?"
    s.store.atomically(lambda: s.store.run(counted, result, result if seen else None, job.id))
    if watch.files:
        return f"{len(result.splitlines())} files match now."
    return gate_report.output(result, "the first check")


@atomic
def record_burst(s: Services, job_id: str, lines: str, *, last: bool = False) -> None:
    """A monitor's output, kept until it is sent."""
    job, watch = s.store.get(Job, job_id), s.store.find(Watch, job_id)
    if watch is None or job.ending:
        return
    s.store.update(watch, checks=watch.checks + 1, latest=gate_report.newest((watch.latest or "") + lines))
    run = ledger.waiting_run(s, job) or ledger.record(s, job, None)
    if last:
        s.store.update(run, final=True)
        s.store.update(watch, final=True, node=None)
    s.changed(job.owner)


def attach(s: Services, job: Job, run: Run) -> None:
    """Give a run that is about to be sent the change so far. `ledger.move` undoes this if it does not arrive."""
    if not job.watched:
        return
    watch = s.store.get(Watch, job.id)
    if job.kind == "monitor":
        detail = gate_report.output(watch.latest or "")
        s.store.update(watch, sent_run=run.id, previous=watch.latest, latest="")
    else:
        detail = gate_report.change(watch.baseline, watch.latest, files=watch.files is not None)
        s.store.update(watch, sent_run=run.id, previous=watch.baseline, baseline=watch.latest)
    s.store.update(run, detail=detail)
