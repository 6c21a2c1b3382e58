"""The REST API's bodies. They describe `scheduler.views` for the OpenAPI document."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ...scheduler.schedules.editing import LARGEST_LIMIT
from ...scheduler.store.records import Asking, RunState

T = TypeVar("T")


def _as_integer(value: object) -> object:
    """JSON does not tell 5 from 5.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = BeforeValidator(_as_integer)
Limit = Annotated[int, Field(ge=0, le=LARGEST_LIMIT, description="0 means no limit."), Whole]


class _Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, strict=True)


class _Shown(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Cadence(_Sent):
    """Exactly one of `times`, `cron`, `every` and `at`."""

    times: str | list[str] | None = Field(None, examples=["09:00,18:00"])
    days: str | list[str] | None = Field(None, examples=["mon-fri"])
    cron: str | None = None
    every: str | None = None
    at: str | None = None
    timezone: str | None = None


class _Options(Cadence):
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    base: str | None = None
    autopilot: bool | None = None
    plan_first: bool | None = None
    watch: list[str] | None = None
    watch_files: str | None = None
    max_runs: Limit | None = None
    daily_tokens: Limit | None = None
    daily_cost: float | None = Field(None, ge=0, le=LARGEST_LIMIT, description="In US dollars. 0 means no limit.")


class NewSchedule(_Options):
    name: str
    prompt: str
    repo: str = Field(description="An absolute path on the server.")


class ScheduleChanges(_Options):
    """Left out or null keeps a value. An empty one clears it."""

    name: str | None = None
    prompt: str | None = None
    repo: str | None = None
    paused: bool | None = None


class Answer(_Sent):
    answer: str = Field(description="`allow`, `deny`, or a reply.")
    asked: Annotated[int, Whole] | None = Field(
        None, description="The run's `asked`, so that a newer question is not answered unseen."
    )


class Archiving(_Sent):
    save: bool = Field(False, description="Commit uncommitted changes to the run's branch first.")


class Approval(_Sent):
    digest: str = Field(description="From `/api/attention`, so that only what was shown is approved.")


class RunSummary(_Shown):
    id: str
    job: str
    due: str | None
    state: RunState
    reason: str | None
    summary: str | None
    late: bool
    missed: int
    merged: int


class RunDetails(RunSummary):
    sent_at: str | None
    route: str | None
    conversation: str | None
    final: bool
    repeat: bool
    by_hand: bool
    archived: bool | None
    agent: str | None = None
    worktree: str | None = None
    branch: str | None = None
    asking: Asking | None = None
    asked: int = 0
    question: str | None = None
    reply: str | None = None
    tokens: int = 0
    cost: float = 0
    notes: list[str] = []


class Entry(_Shown):
    speaker: str
    text: str


class RunWithTranscript(RunDetails):
    transcript: list[Entry]


class WatchDetails(_Shown):
    command: list[str] | None
    files: str | None
    checks: int
    turns_spent: int
    turns_saved: int
    failure: str | None


class JobDetails(_Shown):
    id: str
    name: str | None
    prompt: str
    repo: str
    kind: str
    human_schedule: str
    timezone: str
    recurring: bool
    durable: bool
    next_fire_at: str | None
    expires_at: str | None
    status: Literal["active", "paused", "needs approval", "not served", "closed"]
    paused: bool
    reason: str | None
    conversation: str | None
    host: str | None
    turns_spent: int
    max_runs: int | None
    watch: WatchDetails | None
    last_run: RunSummary | None
    recent_runs: list[RunSummary] = []
    cron: str | None = None
    every: str | None = None
    at: str | None = None
    days: str | None = None
    times: str | None = None
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    base: str | None = None
    autopilot: bool = False
    plan_first: bool = False
    daily_tokens: int | None = None
    daily_cost: float | None = None
    notes: list[str] = []


class Page(_Shown, Generic[T]):
    items: list[T]
    next_cursor: str | None


class Pending(_Shown):
    job: str
    description: str
    digest: str


class NamedRun(RunDetails):
    title: str


class Attention(_Shown):
    approvals: list[Pending]
    runs: list[NamedRun]


class Preview(_Shown):
    human_schedule: str
    next: list[str]
    notes: list[str]


class Choices(_Shown):
    repos: list[str]
    agents: list[str]
    timezone: str


class Deleted(_Shown):
    id: str
    notes: list[str]


class Problem(BaseModel):
    detail: str
