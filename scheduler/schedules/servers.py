"""Whether any `wakeloop serve` is running, and what becomes of the runs of one that has stopped."""

from ..jobs import ledger
from ..services import Services, atomic
from ..store.records import SCHEDULES, AgentRun, Run, Server


def is_served(s: Services) -> bool:
    return any(s.peers.is_alive(node) for (node,) in s.store.run("SELECT id FROM servers"))


def serving_notes(s: Services) -> list[str]:
    advice = "Nothing is serving, so it will not run. Start `wakeloop serve`, or `wakeloop service install`."
    return [] if is_served(s) else [advice]


def interrupt_abandoned(s: Services) -> None:
    """Settle what a `wakeloop serve` that died, or is stopping, had in hand."""
    for server in s.store.all(Server, "TRUE"):
        if not s.peers.is_alive(server.id):
            interrupt_node(s, server.id)


@atomic
def interrupt_node(s: Services, node: str) -> None:
    for agent_run in s.store.all(AgentRun, "node = ?", node):
        s.store.update(agent_run, node=None, asking=None, question=None)
        run = s.store.get(Run, agent_run.id)
        if run.state in ("started", "waiting"):
            # It stays open until a look at its worktree shows that there is nothing to keep.
            closed_at = None if run.conversation == SCHEDULES else s.clock.now()
            ledger.move(s, run, "failed", "interrupted: wakeloop serve stopped; any work is kept", closed_at=closed_at)
            s.announce(run.job, f"Run {run.id} was {run.reason}.")
    s.store.run("DELETE FROM servers WHERE id = ?", node)
