"""What the store holds, one class per table. Names ending in `_at` or `_until` are instants."""

import json
from dataclasses import dataclass
from typing import ClassVar, Literal

JobKind = Literal["cron", "times", "every", "at", "wakeup", "monitor"]
Ending = Literal["fired", "finished", "deleted"]
"""`fired` is provisional: the job comes back if its last run is put back, or its loop goes on."""
RunState = Literal["due", "held", "sent", "started", "waiting", "done", "noop", "failed", "skipped", "cancelled"]

Asking = Literal["permission", "question", "plan"]

SCHEDULES = "wakeloop:schedules"
"""Stands where a conversation's id would, as the owner of every schedule."""
WATCHES = "wakeloop:watches"
"""The topic that is rung when a watch needs starting or stopping."""
ACCESS = "wakeloop:access"
"""The topic that is rung when a token is revoked."""
MICRO = 1_000_000
"""Money is stored in whole millionths of a dollar."""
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
    background: bool = False
    """`wakeloop serve` continues it while no host has it open."""


@dataclass(slots=True)
class Job(Record):
    table: ClassVar[str] = "jobs"

    kind: JobKind
    spec: str
    """The cron expression, the weekdays and times, the period or delay in milliseconds, or the instant."""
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
    turn_count: int = 0
    """The runs that went to a model."""
    max_runs: int | None = None
    watched: bool = False
    needs_approval: bool = False
    """Always with `paused`."""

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
    sender: str | None = None
    """The process that began sending it, until that is known to have finished."""
    receipt_due_at: int | None = None
    position: int | None = None
    """Its place in the conversation's replayable event stream."""
    closed_at: int | None = None
    """None while anything more may happen to it. For a schedule's run, when it was archived."""
    detail: str | None = None
    """What its watch saw."""


@dataclass(slots=True)
class Schedule(Record):
    """What a job has in addition if it is a schedule. None means the default at run time."""

    table: ClassVar[str] = "schedules"

    name: str
    agent: str | None = None
    model: str | None = None
    effort: str | None = None
    base: str | None = None
    autopilot: bool = False
    plan_first: bool = False
    proposed: bool = False
    """A model asked for it, so its agent must be one that asks first."""
    daily_tokens: int | None = None
    daily_microusd: int | None = None
    capped_at: int = 0
    skipped: int = 0
    """Slots skipped since its last run began."""
    reminded_at: int = 0


@dataclass(slots=True)
class AgentRun(Record):
    """What a run has in addition if `wakeloop serve` starts an agent for it."""

    table: ClassVar[str] = "agent_runs"

    machine: str
    repo: str
    key: str
    agent: str | None = None
    node: str | None = None
    """The process that its agent is running under."""
    server: str | None = None
    """The `wakeloop mcp` that belongs to it."""
    session: str | None = None
    folder: str | None = None
    """None once the worktree is removed."""
    git_folder: str | None = None
    branch: str | None = None
    base: str | None = None
    base_commit: str | None = None
    planning: bool = False
    asking: Asking | None = None
    asked: int = 0
    question: str | None = None
    answer: str | None = None
    reply: str | None = None
    tokens: int = 0
    microusd: int = 0


@dataclass(slots=True)
class Watch(Record):
    """What a job has in addition if it watches a command or files."""

    table: ClassVar[str] = "watches"

    command: str | None = None
    """A JSON list."""
    program: str | None = None
    files: str | None = None
    needs_pin: bool = False
    node: str | None = None
    """The process that is checking."""
    slot: int | None = None
    """The latest of the `slots` that wait for a check."""
    slots: int = 0
    final: bool = False
    latest: str | None = None
    """The last result; for a monitor, the output not yet sent."""
    baseline: str | None = None
    """The result that the model last received."""
    sent_run: str | None = None
    previous: str | None = None
    """What to go back to if `sent_run` does not arrive."""
    checks: int = 0
    quiet: int = 0
    """Slots that needed no run."""
    failures: int = 0
    failure: str | None = None

    @property
    def words(self) -> list[str]:
        return json.loads(self.command or "[]")


@dataclass(slots=True)
class Server(Record):
    """A running `wakeloop serve`; its id is its node."""

    table: ClassVar[str] = "servers"

    machine: str
    url: str
    agent_checks: str | None = None
    """JSON: for each agent, why it did not start, or null."""


@dataclass(slots=True)
class Token(Record):
    """A way into `wakeloop serve`. Its id is the principal of its conversations."""

    table: ClassVar[str] = "tokens"

    kind: Literal["token", "link", "session"]
    """A link is spent on a browser's session."""
    digest: str
    created_at: int
    name: str | None = None
    repo: str | None = None
    expires_at: int | None = None
