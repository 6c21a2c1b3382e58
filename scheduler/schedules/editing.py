"""Add, propose and edit schedules."""

from dataclasses import asdict, dataclass, fields, replace

from ..delivery.conversations import Identity
from ..errors import Refusal, shown
from ..jobs import gate as watch_setup
from ..jobs import ledger, lifecycle, slots
from ..jobs.gate import WatchRequest
from ..jobs.prompts import check_prompt
from ..jobs.timing import When, plan_timing
from ..services import Services, atomic
from ..store.records import MICRO, SCHEDULES, Job, Schedule
from .ports import Launch
from .servers import serving_notes

LONGEST_NAME = 80
LARGEST_LIMIT = 10**12
_TEXTS = ("name", "agent", "model", "effort", "base")
_ANY_JOB = ("prompt", "cron", "every", "at", "days", "times", "timezone", "max_runs")


@dataclass(frozen=True)
class Draft:
    """A schedule as a person describes it. In an edit, None keeps a value, and an empty or zero one clears it."""

    name: str | None = None
    prompt: str | None = None
    repo: str | None = None
    cron: str | None = None
    every: str | None = None
    at: str | None = None
    days: str | None = None
    times: str | None = None
    timezone: str | None = None
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    base: str | None = None
    autopilot: bool | None = None
    plan_first: bool | None = None
    watch: list[str] | None = None
    watch_files: str | None = None
    max_runs: int | None = None
    daily_tokens: int | None = None
    daily_cost: float | None = None

    @property
    def when(self) -> When:
        return When(self.cron, self.every, self.at, None, self.timezone, self.days, self.times)


def add(s: Services, draft: Draft, *, proposer: Identity | None = None) -> lifecycle.Created:
    """With a `proposer`, the schedule is a model's and waits for approval."""
    s.require_enabled()
    for name in ("name", "prompt", "repo"):
        if not getattr(draft, name):
            raise Refusal(f"A schedule needs a {name}. Give one.")
    if not (proposer or draft.times or draft.days or draft.cron or draft.every or draft.at):
        raise Refusal("A schedule needs a cadence. Give times (such as 09:00,18:00), cron, every or at.")
    _check_values(draft)
    return _add(s, _with_checked_repo(s, draft, "", None), proposer)


def edit(
    s: Services, job_id: str, draft: Draft, *, paused: bool | None = None, lift_expiry: bool = False
) -> lifecycle.Created:
    """Change any job: all of it or, if anything is refused, none."""
    job = lifecycle.find(s, job_id)
    schedule = s.store.find(Schedule, job.id)
    _check_values(draft)
    checked = _with_checked_repo(s, draft, job.project, schedule.base) if schedule else draft

    def change() -> lifecycle.Created:
        notes = _edit(s, job.id, checked) if checked != Draft() else []
        if lift_expiry:
            lifecycle.lift_expiry(s, job.id)
        if paused is not None:
            (lifecycle.pause if paused else lifecycle.resume)(s, job.id)
        return lifecycle.Created(s.store.get(Job, job.id), notes)

    return s.store.atomically(change)


def _check_values(draft: Draft) -> None:
    for name in ("max_runs", "daily_tokens", "daily_cost"):
        if not 0 <= (getattr(draft, name) or 0) <= LARGEST_LIMIT:
            raise Refusal(f"{name} {getattr(draft, name)} is outside 0 to {LARGEST_LIMIT}. Use 0 for no limit.")
    for name in _TEXTS:
        text = getattr(draft, name)
        if text and (len(text) > LONGEST_NAME or not text.isprintable() or text.strip().startswith("-")):
            raise Refusal(
                f"{name} {shown(text)} must be one line of up to {LONGEST_NAME} characters, with no leading -."
            )


def _with_checked_repo(s: Services, draft: Draft, repo: str, base: str | None) -> Draft:
    """Outside any transaction, because git may go to the network."""
    if draft.repo in (None, "", repo) and draft.base in (None, "", base):
        return draft
    base = base if draft.base is None else draft.base.strip()
    return replace(draft, repo=s.worktrees.check(draft.repo or repo, base))


@atomic
def _add(s: Services, draft: Draft, proposer: Identity | None) -> lifecycle.Created:
    check_prompt(draft.prompt or "")
    job_id = s.store.new_id(Job)
    schedule, repo, notes = _checked(s, Schedule(job_id, "", proposed=proposer is not None), draft, "")
    timing = plan_timing(draft.when, s.settings, s.clock.now(), job_id)
    job = lifecycle.new_job(s, job_id, timing, draft.prompt or "", repo, SCHEDULES, proposer.id if proposer else "")
    job.owner, job.max_runs = SCHEDULES, draft.max_runs or None
    if proposer:
        lifecycle.check_room(s, proposer)
        job.paused = job.needs_approval = True
    ledger.add_job(s, job)
    s.store.insert(schedule)
    watch_setup.set_watch(s, job, WatchRequest(draft.watch, draft.watch_files), by_model=proposer is not None)
    return lifecycle.Created(job, [*timing.notes, *notes, *serving_notes(s)])


def _edit(s: Services, job_id: str, draft: Draft) -> list[str]:
    job = lifecycle.find(s, job_id)
    schedule = s.store.find(Schedule, job.id)
    given = [field.name for field in fields(draft) if getattr(draft, field.name) is not None]
    if schedule is None and (wrong := [name for name in given if name not in _ANY_JOB]):
        raise Refusal(f"{wrong[0]} applies only to schedules, and {job.id} belongs to a conversation.")
    notes: list[str] = []
    if schedule:
        schedule, repo, notes = _checked(s, schedule, draft, job.project)
        s.store.update(schedule, **{name: value for name, value in asdict(schedule).items() if name != "id"})
        s.store.update(job, project=repo)
    if draft.prompt is not None:
        check_prompt(draft.prompt, self_paced=job.kind == "wakeup")
        s.store.update(job, prompt=draft.prompt)
    if draft.max_runs is not None:
        s.store.update(job, max_runs=draft.max_runs or None)
    if draft.when != When():
        notes += _retime(s, job, draft.when)
    if draft.watch is not None or draft.watch_files is not None:
        watch_setup.set_watch(s, job, WatchRequest(draft.watch, draft.watch_files), by_model=False)
    s.store.update(job, fingerprint="")  # It is no longer the job that its creator asked for.
    s.changed(job.owner)
    return notes


def _checked(s: Services, schedule: Schedule, draft: Draft, repo: str) -> tuple[Schedule, str, list[str]]:
    """The schedule with the draft applied, its repo, and what to tell the person."""
    texts = {name: getattr(draft, name) for name in _TEXTS}
    changes: dict[str, object] = {name: text.strip() or None for name, text in texts.items() if text is not None}
    changes |= {name: value for name in ("autopilot", "plan_first") if (value := getattr(draft, name)) is not None}
    if draft.daily_tokens is not None:
        changes["daily_tokens"] = draft.daily_tokens or None
    if draft.daily_cost is not None:
        changes["daily_microusd"] = round(draft.daily_cost * MICRO) or None
    changed = replace(schedule, **changes)
    if not changed.name:
        raise Refusal("A schedule needs a name. Give one.")
    if draft.agent:
        changed.proposed = False  # A person has now chosen its agent.
    repo = draft.repo or repo
    twin = s.store.value(
        "SELECT id FROM schedules JOIN jobs USING (id) WHERE name = ? AND project = ? AND ending IS NULL AND id <> ?",
        *(changed.name, repo, changed.id),
    )
    if twin:
        raise Refusal(f"This repo already has a schedule named {shown(changed.name)} ({twin}). Use another name.")
    if schedule.name and Launch.of(changed) == Launch.of(schedule):
        return changed, repo, []
    agent = s.agents.find(Launch.of(changed), installed=not changed.proposed)  # The approver may yet install it.
    require_attended(changed, agent.name, agent.can_ask)
    return changed, repo, list(agent.notes)


def require_attended(schedule: Schedule, agent: str, can_ask: bool) -> None:
    if schedule.proposed and not can_ask:
        raise Refusal(
            f"The default agent, {agent}, cannot be made to ask for permission, so a model cannot schedule it. "
            "The user can add the schedule with `wakeloop add`."
        )


def _retime(s: Services, job: Job, when: When) -> list[str]:
    if job.kind in ("wakeup", "monitor"):
        raise Refusal(f"{job.id} is a {job.kind}, which has no cadence to change.")
    if not (when.cron or when.every or when.at):
        old = When.of(job)
        if when.days or when.times:
            old = When(days=when.days or old.days, times=when.times or old.times)
        when = replace(old, timezone=when.timezone)
    when = replace(when, timezone=job.timezone if when.timezone is None else when.timezone)
    # From the latest slot that ran, if the clock has stepped back, so that none runs twice.
    start = max(s.clock.now(), s.store.value("SELECT MAX(slot) FROM runs WHERE job = ?", job.id) or 0)
    timing = plan_timing(when, s.settings, start, job.id)
    if (timing.kind, timing.spec, timing.timezone) == (job.kind, job.spec, job.timezone):
        return []
    slots.skip_passed(s, job, "the job was edited", ends=False)
    s.store.update(
        job,
        kind=timing.kind,
        spec=timing.spec,
        timezone=timing.timezone,
        human=timing.human,
        recurring=timing.recurring,
        jitter_ms=timing.jitter_ms,
        started_at=start,
        next_at=timing.first,
    )
    return list(timing.notes)
