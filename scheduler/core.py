"""The parts that every operation works with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from .clock import Clock
from .errors import Refusal
from .ports import Notifier, PromptResolver
from .records import Job
from .settings import Settings
from .store.database import Peers
from .store.rows import Store

P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class Scheduler:
    settings: Settings
    store: Store
    peers: Peers
    clock: Clock
    resolve: PromptResolver
    notify: Notifier
    node: str | None = None
    """This process, once it delivers."""
    look_again: Callable[[str, int], None] = field(default=lambda topic, at: None)
    """Asks this process's engine to look at a topic no later than an instant."""

    def changed(self, conversation: str | None, at: int = 0) -> None:
        """Have whichever process holds `conversation` look at it by `at`, once the change is committed."""
        node = self.store.value("SELECT node FROM conversations WHERE id = ?", conversation)
        if conversation and node == self.node:
            self.store.after_commit(lambda: self.look_again(conversation, at))
        elif conversation and node:
            self.store.after_commit(lambda: self.peers.ring(node, conversation))

    def alert(self, job: Job, kind: str, message: str, again_after_ms: int | None = None) -> None:
        """Tell the person once. The same kind stays quiet until the job succeeds, or `again_after_ms` passes."""
        now = self.clock.now()
        if job.alert == kind and (again_after_ms is None or now - job.alerted_at < again_after_ms):
            return
        self.store.update(job, alert=kind, alerted_at=now)
        self.store.after_commit(lambda: self.notify(f"wakeloop: job {job.id}", message))

    def require_enabled(self) -> None:
        if self.settings.disable:
            raise Refusal(
                "wakeloop is disabled (disable in config.toml, or WAKELOOP_DISABLE), so nothing would fire. "
                "The user can turn that setting off."
            )


def atomic(operation: Callable[Concatenate[Scheduler, P], T]) -> Callable[Concatenate[Scheduler, P], T]:
    """Make an operation one transaction. It may be run again, so it reads what it changes."""

    @wraps(operation)
    def in_transaction(scheduler: Scheduler, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return scheduler.store.atomically(lambda: operation(scheduler, *args, **kwargs))

    return in_transaction
