"""The parts that every operation works with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Concatenate, ParamSpec, TypeVar

from .errors import Refusal
from .ports import Notifier, SentinelResolver
from .schedules.ports import Agents, Worktrees
from .settings import Settings
from .store.database import Peers
from .store.local_peers import machine_name
from .store.records import SCHEDULES, Job
from .store.rows import Store
from .time.clock import Clock
from .watches.ports import Checker

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Services:
    settings: Settings
    store: Store
    peers: Peers
    clock: Clock
    resolve_sentinel: SentinelResolver
    notify: Notifier
    agents: Agents
    worktrees: Worktrees
    checker: Checker
    node: str | None = None
    """This process, once it delivers."""
    recheck: Callable[[str, int], None] = field(default=lambda topic, at: None)
    """Asks this process's engine to look at a topic no later than an instant."""

    @cached_property
    def machine(self) -> str:
        return machine_name(self.settings.home)

    def changed(self, owner: str | None, at: int = 0, topic: str | None = None) -> None:
        """Once the change is committed, have the processes that deliver for `owner` look at it by `at`."""
        if owner == SCHEDULES:
            nodes = self.store.run("SELECT id FROM servers")
        else:
            nodes = self.store.run("SELECT node FROM conversations WHERE id = ? AND node IS NOT NULL", owner)
        for (node,) in nodes:
            if node == self.node:
                self.store.after_commit(partial(self.recheck, topic or owner or "", at))
            else:
                self.store.after_commit(partial(self.peers.ring, node, topic or owner or ""))

    def title_of(self, job_id: str) -> str:
        return self.store.value("SELECT name FROM schedules WHERE id = ?", job_id) or f"job {job_id}"

    def announce(self, job_id: str, message: str) -> None:
        self.store.after_commit(partial(self.notify, f"wakeloop: {self.title_of(job_id)}", message))

    def alert(self, job: Job, kind: str, message: str, again_after_ms: int | None = None) -> None:
        """Tell the person once. The same kind stays quiet until the job succeeds, or `again_after_ms` passes."""
        now = self.clock.now()
        if job.alert == kind and (again_after_ms is None or now - job.alerted_at < again_after_ms):
            return
        self.store.update(job, alert=kind, alerted_at=now)
        self.announce(job.id, message)

    def require_enabled(self) -> None:
        if self.settings.disable:
            raise Refusal(
                "wakeloop is disabled (disable in config.toml, or WAKELOOP_DISABLE), so nothing would fire. "
                "The user can turn that setting off."
            )


def atomic(operation: Callable[Concatenate[Services, P], T]) -> Callable[Concatenate[Services, P], T]:
    """Make an operation one transaction. It may be run again, so it reads what it changes."""

    @wraps(operation)
    def in_transaction(services: Services, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return services.store.atomically(lambda: operation(services, *args, **kwargs))

    return in_transaction
