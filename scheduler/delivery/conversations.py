"""Conversations opening, closing and resuming, and which of them gets a durable job."""

from dataclasses import dataclass

from ..jobs import ledger, slots
from ..services import Services, atomic
from ..store.database import PEERS_CHANGED
from ..store.records import LOCAL_USER, SCHEDULES, Conversation, Job, Run
from ..store.rows import marks
from ..time.durations import format_duration
from . import outcomes

CLOSED = "its conversation was closed"
ANONYMOUS = "process-"
"""Starts the id of a conversation that its host did not name."""
BACKGROUND_ROUTE = "background"
IN_A_RUN = "run"
"""The host of a conversation inside a schedule's run."""


@dataclass(frozen=True)
class Identity:
    id: str
    host: str
    project: str
    principal: str = LOCAL_USER

    @classmethod
    def of(cls, conversation: Conversation) -> "Identity":
        return cls(conversation.id, conversation.host, conversation.project, conversation.principal)


def project_scope(who: Identity | Conversation) -> str:
    return f"project:{who.principal}:{who.project}"


@atomic
def open_conversation(s: Services, who: Identity, wakes: bool, *, insist: bool, resuming: bool) -> bool:
    """Deliver to a conversation from this process, unless another live one does and we do not `insist`."""
    conversation = s.store.find(Conversation, who.id)
    if conversation is None:
        conversation = s.store.insert(Conversation(who.id, who.host, who.project, who.principal, s.clock.now()))
    elif conversation.node == s.node:
        return True
    elif conversation.node and s.peers.is_alive(conversation.node):
        if not (insist or (resuming and conversation.background and is_server(s, conversation.node))):
            return False
        previous = conversation.node
        s.store.after_commit(lambda: s.peers.ring(previous, PEERS_CHANGED))
    else:
        close_conversation(s, who.id, conversation.node)
        if resuming:
            _drop_what_passed(s, who.id)
    if conversation.background and (resuming or insist):
        s.store.update(conversation, background=False)
        s.changed(SCHEDULES)
    left = project_scope(conversation)
    s.store.update(conversation, node=s.node, host=who.host, project=who.project, wakes=wakes, active_at=s.clock.now())
    for scope in {left, project_scope(who)}:
        _place_durable_jobs(s, scope)
    s.changed(who.id)
    return True


@atomic
def close_conversation(s: Services, conversation_id: str, node: str | None) -> None:
    """Close it, if `node` still holds it."""
    conversation = s.store.find(Conversation, conversation_id)
    if conversation is None or node is None or conversation.node != node:
        return
    for run in ledger.runs_in(s, conversation.id, "started"):
        if run.route == BACKGROUND_ROUTE:
            continue  # Whoever settles its agent records how it ended.
        if conversation.busy_until > s.clock.now():
            ledger.move(s, run, "cancelled", f"{CLOSED} during the turn")
        else:
            ledger.close(s, run)
    for monitor in s.store.all(Job, "owner = ? AND ending IS NULL AND kind = 'monitor'", conversation.id):
        ledger.move(s, ledger.waiting_run(s, monitor) or ledger.record(s, monitor, None), "cancelled", CLOSED)
        ledger.end_job(s, monitor, "finished")
    s.store.update(conversation, node=None, busy_until=0)
    if conversation.background:
        s.changed(SCHEDULES)
    outcomes.put_back(s, [run.id for run in ledger.runs_in(s, conversation.id, "sent")], node, may_have_arrived=True)
    _place_durable_jobs(s, project_scope(conversation))


def close_abandoned(s: Services) -> None:
    """Close the conversations of processes that died, and put back what they were sending."""
    holders = "SELECT node FROM conversations WHERE node IS NOT NULL"
    for (node,) in s.store.run(f"{holders} UNION SELECT sender FROM runs WHERE sender IS NOT NULL"):
        if node != s.node and not s.peers.is_alive(node):
            close_all(s, node)


@atomic
def close_all(s: Services, node: str) -> None:
    for (conversation_id,) in s.store.run("SELECT id FROM conversations WHERE node = ?", node):
        close_conversation(s, conversation_id, node)
    # Another process may have taken a conversation over while this one was sending to it.
    unfinished = [run_id for (run_id,) in s.store.run("SELECT id FROM runs WHERE sender = ?", node)]
    outcomes.put_back(s, unfinished, node, may_have_arrived=True)


def is_server(s: Services, node: str | None) -> bool:
    return bool(s.store.run("SELECT 1 FROM servers WHERE id = ?", node))


def is_open(s: Services, conversation: Conversation | None) -> bool:
    return bool(conversation and conversation.node and s.peers.is_alive(conversation.node))


@atomic
def set_wakes(s: Services, conversation_id: str, wakes: bool) -> None:
    conversation = s.store.get(Conversation, conversation_id)
    s.store.update(conversation, wakes=wakes)
    _place_durable_jobs(s, project_scope(conversation))


def mark_active(s: Services, conversation: Conversation) -> None:
    s.store.update(conversation, active_at=s.clock.now())
    _place_durable_jobs(s, project_scope(conversation))


def _drop_what_passed(s: Services, conversation_id: str) -> None:
    """On resuming, one-shots that passed and jobs that expired are skipped. The rest catch up as usual."""
    now = s.clock.now()
    passed = f"owner = ? AND {slots.ACTIVE} AND next_at <= ? AND NOT durable"
    gone = "(expires_at < ? OR (NOT recurring AND kind <> 'wakeup'))"
    for job in s.store.all(Job, f"{passed} AND {gone}", conversation_id, now, now):
        slots.skip_passed(s, job, CLOSED)
    for run in ledger.runs_in(s, conversation_id, "due"):
        skip_if_stale(s, run)


def skip_if_stale(s: Services, run: Run) -> None:
    if s.clock.now() - run.latest_at > s.settings.catch_up:
        ledger.move(s, run, "skipped", f"{CLOSED} for longer than catch_up ({format_duration(s.settings.catch_up)})")
        if job := s.store.find(Job, run.job):
            ledger.end_if_spent(s, job)


def _place_durable_jobs(s: Services, scope: str) -> None:
    """Each goes to its creator if open, else to the latest active conversation, preferring one that wakes."""
    durable = "scope = ? AND ending IS NULL AND durable"
    if not s.store.run(f"SELECT 1 FROM jobs WHERE {durable} LIMIT 1", scope):
        return
    _, principal, project = scope.split(":", 2)
    candidates = s.store.all(
        Conversation,
        "node IS NOT NULL AND principal = ? AND project = ? AND host <> ? ORDER BY wakes DESC, active_at DESC",
        *(principal, project, IN_A_RUN),
    )
    live_nodes = {node for node in {each.node for each in candidates} if node and s.peers.is_alive(node)}
    open_ids = [each.id for each in candidates if each.node in live_nodes]
    rightful, values = "CAST(NULL AS TEXT)", []
    if open_ids:
        rightful, values = f"CASE WHEN creator IN ({marks(open_ids)}) THEN creator ELSE ? END", [*open_ids, open_ids[0]]
    moved = s.store.run(
        f"UPDATE jobs SET owner = {rightful} WHERE {durable} AND COALESCE(owner, '') <> COALESCE({rightful}, '') "
        "RETURNING id, owner, run_count",
        *(*values, scope, *values),
    )
    for job_id, owner, run_count in moved:
        if run_count and (run := s.store.first(Run, "job = ? AND closed_at IS NULL AND state = 'due'", job_id)):
            if run.conversation is None:
                skip_if_stale(s, run)
            s.store.update(run, conversation=owner)
    for owner in {owner for _, owner, _ in moved}:
        s.changed(owner)
