"""The parts that every operation works with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Concatenate, ParamSpec, TypeVar

from .errors import Refusal
from .ports.agents import Agents
from .ports.delivery import Notifier, SentinelResolver
from .ports.watches import Checker
from .ports.worktrees import Worktrees
from .settings import Settings
from .store.database import Peers
from .store.local_peers import machine_name
from .store.records import Job
from .store.store import Store
from .time.clock import Clock

P = ParamSpec("P")
T = TypeVar("T")

# What a node can be told to check again, besides a conversation.
SCHEDULES = "wakeloop:schedules"
WATCHES = "wakeloop:watches"
ACCESS = "wakeloop:access"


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
    """Asks this process's engine to check a topic no later than an instant."""

    @cached_property
    def machine(self) -> str:
        return machine_name(self.settings.home)

    def job_changed(self, job: Job, at: int = 0, topic: str | None = None) -> None:
        """Once the change is committed, have whoever serves the job check it by `at`."""
        if job.target == "agent":
            self.signal_servers(topic or SCHEDULES, at)
        else:
            self.signal_conversation(job.owner, at, topic)

    def signal_conversation(self, conversation: str | None, at: int = 0, topic: str | None = None) -> None:
        if conversation and (node := self.store.conversations.node_of(conversation)):
            self.signal(node, topic or conversation, at)

    def signal_servers(self, topic: str = SCHEDULES, at: int = 0) -> None:
        for node in self.store.servers.nodes():
            self.signal(node, topic, at)

    def signal(self, node: str, topic: str, at: int = 0) -> None:
        ours = node == self.node
        self.store.after_commit(partial(self.recheck, topic, at) if ours else partial(self.peers.signal, node, topic))

    def announce(self, job: Job, message: str) -> None:
        """A notification of news or a request. What will not happen is a notice instead."""
        self.store.after_commit(partial(self.notify, f"wakeloop: {job.title}", message))

    def is_served(self) -> bool:
        return any(map(self.peers.is_alive, self.store.servers.nodes()))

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
