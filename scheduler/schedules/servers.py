"""What becomes of the runs of a `wakeloop serve` that has stopped."""

from ..delivery import outcomes
from ..jobs import ledger
from ..services import Services, atomic


def interrupt_abandoned(s: Services) -> None:
    for node in s.store.servers.nodes_at_work():
        if node != s.node and not s.peers.is_alive(node):
            interrupt_node(s, node)


@atomic
def interrupt_node(s: Services, node: str) -> None:
    """Settle what a server that died, or is stopping, had in hand."""
    for agent_run in s.store.agent_runs.under(node):
        interrupt_run(s, agent_run.id, "interrupted: wakeloop serve stopped; any work is kept")
    s.store.servers.delete(node)


@atomic
def interrupt_run(s: Services, run_id: str, reason: str) -> None:
    """A schedule's run that waits for permission goes on waiting, and the answer starts its agent again."""
    run, agent_run = s.store.runs.get(run_id), s.store.agent_runs.get(run_id)
    agent_run.node = None
    s.store.save(agent_run)
    if run.state == "waiting" and not run.fresh:
        run.repeat = True
        outcomes.make_due_again(s, run, None)  # Its agent then asks again.
    elif run.state == "started" and run.fresh and s.store.requests.owed_to(run.id):
        ledger.move(s, run, "due", "answered")
    elif run.state == "started":
        ledger.drop(s, s.store.jobs.get(run.job), run, "failed", "failed", reason)
