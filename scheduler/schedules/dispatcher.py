"""The part of `wakeloop serve` that starts schedules' runs and tidies up after them."""

import logging
from collections.abc import Generator
from contextlib import contextmanager, suppress

import anyio.to_thread

from ..engine import Engine, until_stored
from ..errors import Refusal, StoreError
from ..store.records import SCHEDULES, AgentRun, Run, Server
from ..time.durations import MINUTE, SECOND
from . import admission, archiving, servers
from .attendant import Attendant
from .background import Background
from .ports import AgentRunner

log = logging.getLogger("wakeloop")

REVIEW_EVERY = 5 * MINUTE
HOLD_PASS_LASTS = SECOND


@contextmanager
def dispatching(engine: Engine, runner: AgentRunner, url: str) -> Generator["Dispatcher"]:
    s = engine.services
    dispatcher = Dispatcher(engine, runner, Server(s.node or "", s.machine, url))
    dispatcher.enrol()
    engine.add_duty(SCHEDULES, dispatcher.look)
    try:
        yield dispatcher
    finally:
        with suppress(StoreError):  # The next process to start does it instead.
            servers.interrupt_node(s, s.node or "")


class Dispatcher:
    def __init__(self, engine: Engine, runner: AgentRunner, server: Server) -> None:
        self.server = server
        self._engine, self._s, self._runner = engine, engine.services, runner
        self._attendants: dict[str, Attendant] = {}
        self._background = Background(engine, self._attend)
        self._reviewed: set[str] = set()
        self._reviewing = self._checking_hold = False
        self._review_at = 0
        self._hold_reason: str | None = None
        self._hold_known_until = 0

    def enrol(self) -> None:
        """Also after a long sleep, in which others may have taken this process for dead."""
        store = self._s.store
        if store.find(Server, self.server.id) is None:
            store.atomically(lambda: store.insert(self.server))

    def look(self) -> int:
        self.enrol()
        s, now = self._s, self._s.clock.now()
        servers.interrupt_abandoned(s)
        for attendant in self._attendants.values():
            attendant.check_store()
        self._background.look()
        hold_checked = not s.settings.hold_command or now < self._hold_known_until
        admitted = admission.admit(s, admission.Gate(frozenset(self._reviewed), hold_checked, self._hold_reason))
        self._reviewed.clear()
        for run_id in admitted.starting:
            self._attend(run_id)
        if admitted.needs_hold_check and not self._checking_hold:
            self._checking_hold = True
            self._engine.tasks.start_soon(self._check_hold)
        if (admitted.to_review or now >= self._review_at) and not self._reviewing:
            self._reviewing, self._review_at = True, now + REVIEW_EVERY
            self._engine.tasks.start_soon(self._review, admitted.to_review)
        return min(admitted.look_at, self._hold_known_until) if self._hold_reason and hold_checked else admitted.look_at

    def _attend(self, run_id: str, text: str | None = None) -> Attendant:
        attendant = self._attendants[run_id] = Attendant(self._s, self._runner, run_id, text)

        async def attend() -> None:
            try:
                await attendant.attend()
            except Exception:  # The other runs go on.
                log.exception("The end of run %s could not be recorded", run_id)
            finally:
                if self._attendants.get(run_id) is attendant:
                    del self._attendants[run_id]
            await self._tidy(run_id)

        self._engine.tasks.start_soon(attend)
        return attendant

    async def _check_hold(self) -> None:
        s = self._s
        self._hold_reason = await self._runner.check_hold(s.settings.hold_command)
        self._hold_known_until = s.clock.now() + (s.settings.min_interval if self._hold_reason else HOLD_PASS_LASTS)
        self._checking_hold = False
        self._engine.recheck(SCHEDULES)

    async def _review(self, blocking: list[str]) -> None:
        """Archive the finished runs whose work is merged or gone: those that block a slot, or else all."""
        candidates = [run.id for run in await until_stored(self._s, lambda: archiving.reviewable(self._s))]
        for run_id in [run_id for run_id in candidates if run_id in blocking or not blocking]:
            await self._tidy(run_id, review=True)
        self._reviewed.update(blocking)
        self._reviewing = False
        self._engine.recheck(SCHEDULES)

    async def _tidy(self, run_id: str, *, review: bool = False) -> None:
        s = self._s
        try:
            run, agent_run = s.store.get(Run, run_id), s.store.get(AgentRun, run_id)
            if review and run.closed_at is None and await anyio.to_thread.run_sync(s.worktrees.is_settled, agent_run):
                run = archiving.close(s, run_id)
            if run.closed_at is not None and agent_run.folder:
                archiving.forget_worktree(s, run_id, await anyio.to_thread.run_sync(s.worktrees.remove, agent_run))
        except Refusal as refusal:
            log.warning("The worktree of run %s was left as it is: %s", run_id, refusal)
