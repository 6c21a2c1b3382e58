"""What the store holds, one class per table. Names ending in `_at` or `_until` are instants."""

from dataclasses import dataclass
from typing import ClassVar, Literal

JobKind = Literal["cron", "every", "at", "wakeup"]
Ending = Literal["fired", "finished", "deleted"]
"""`fired` is provisional: the job comes back if its last run is put back, or its loop goes on."""
RunState = Literal["due", "sent", "started", "done", "noop", "failed", "skipped", "cancelled"]

LOCAL_USER = ""
"""The principal of everything that arrives over stdio or the command line."""


@dataclass(slots=True)
class Record:
    table: ClassVar[str]

    id: str

    def mark_damaged(self, what: str) -> None:
        """Called on a row that was read with a value blanked."""


@dataclass(slots=True)
class Conversation(Record):
    table: ClassVar[str] = "conversations"

    host: str
    project: str
    principal: str
    active_at: int
    node: str | None = None
    """The process that delivers to it; None while it is closed."""
    wakes: bool = False
    busy_until: int = 0
    job_count: int = 0
    """Kept beside the jobs so that checking the limit costs the same at any size."""
    last_position: int = 0


@dataclass(slots=True)
class Job(Record):
    table: ClassVar[str] = "jobs"

    kind: JobKind
    spec: str
    """The cron expression, the period or delay in milliseconds, or the instant."""
    timezone: str
    human: str
    prompt: str
    recurring: bool
    durable: bool
    scope: str
    """Who lists and deletes it: a conversation's id, or a project's key."""
    creator: str
    owner: str | None
    """The conversation that its runs go to; None while a durable job has none."""
    project: str
    fingerprint: str
    created_at: int
    started_at: int
    """Where `every` counts from."""
    next_at: int | None
    """None once no slot is left."""
    expires_at: int | None = None
    jitter_ms: int = 0
    paused: bool = False
    reason: str | None = None
    """Why the model chose a wakeup's delay, or why wakeloop paused the job."""
    ending: Ending | None = None
    ended_at: int | None = None
    failures: int = 0
    resting_until: int = 0
    alert: str | None = None
    alerted_at: int = 0
    last_run: str | None = None
    run_count: int = 0

    def mark_damaged(self, what: str) -> None:
        self.paused, self.reason = True, f"{what}; delete it and create it again"


@dataclass(slots=True)
class Run(Record):
    table: ClassVar[str] = "runs"

    job: str
    number: int
    """Its place among its job's runs."""
    slot: int | None
    due_at: int
    latest_at: int
    """The newest slot that it stands for."""
    conversation: str | None
    state: RunState = "due"
    reason: str | None = None
    summary: str | None = None
    missed: int = 0
    """Earlier slots that passed with no run of their own."""
    merged: int = 0
    """Later slots that joined it while it waited."""
    final: bool = False
    repeat: bool = False
    route: str | None = None
    attempts: int = 0
    retry_at: int = 0
    sent_at: int | None = None
    in_flight: bool = False
    """Sending began and is not known to have finished."""
    receipt_due_at: int | None = None
    position: int | None = None
    """Its place in the conversation's replayable event stream."""
    closed_at: int | None = None
    """None while anything more may happen to it."""
