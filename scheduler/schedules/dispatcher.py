"""The part of `wakeloop serve` that starts schedules' runs and tidies up after them."""

import logging
from typing import NamedTuple

import anyio.to_thread

from ..delivery import upkeep
from ..engine import Engine
from ..ports.agents import AgentRunner
from ..services import SCHEDULES, Services
from ..store.records import Conversation, Server
from ..time.durations import MINUTE, SECOND
from . import admission, archiving, servers
from .attendant import Attendant
from .background import Background

log = logging.getLogger("wakeloop")

REVIEW_EVERY = 5 * MINUTE
HOLD_PASS_LASTS = SECOND


class _Survey(NamedTuple):
    admitted: admission.Admitted
    ours: dict[str, str]
    """The state of each run that the store says is under this process."""
    in_background: list[Conversation]
    to_archive: bool


class Dispatcher:
    def __init__(self, engine: Engine, runner: AgentRunner, url: str) -> None:
        self._engine, self._s, self._worker, self._runner = engine, engine.services, engine.worker, runner
        self._server = Server(self._s.node or "", self._s.machine, url)
        self._attendants: dict[str, Attendant] = {}
        self._background = Background(engine, self._stop)
        self._reviewed: set[str] = set()
        self._reviewing = self._checking_hold = False
        self._review_at = self._hold_known_until = 0
        self._hold_reason: str | None = None
        self._worker.post(self._enrol)
        engine.add_chore(SCHEDULES, self._dispatch)
        engine.last_steps.append(lambda s: servers.interrupt_node(s, self._server.id))

    def _enrol(self, s: Services) -> None:
        """Also after a long sleep, in which others may have taken this process for dead."""
        if s.store.servers.find(self._server.id) is None:
            s.store.atomically(lambda: s.store.insert(self._server))

    def _survey(self, s: Services, known: admission.Known) -> _Survey:
        self._enrol(s)
        servers.interrupt_abandoned(s)
        admitted, ended = admission.admit(s, known), s.store.agent_runs.ended_unarchived(s.machine)
        to_archive = any(each.archive_state == "requested" for each in ended)
        return _Survey(
            admitted, s.store.agent_runs.states_under(s.node), s.store.conversations.in_background(), to_archive
        )

    async def _dispatch(self) -> int:
        now, attended = self._s.clock.now(), dict(self._attendants)
        hold_checked = not self._s.settings.hold_command or now < self._hold_known_until
        known = admission.Known(frozenset(self._reviewed), hold_checked, self._hold_reason)
        admitted, ours, in_background, to_archive = await self._worker.call(self._survey, known)
        self._reviewed -= known.reviewed
        # Agents follow what the store says, not what `admit` returned, so a commit that seemed to fail strands none.
        for run_id, attendant in attended.items():
            attendant.hear(ours.get(run_id, "taken from us"))
        for run_id in ours.keys() - attended.keys():
            self._attendants[run_id] = Attendant(self._engine, self._runner, run_id, self._background.text_of(run_id))
            self._engine.tasks.start_soon(self._attend, run_id)
        self._background.update(in_background)
        if admitted.needs_hold_check and not self._checking_hold:
            self._checking_hold = True
            self._engine.tasks.start_soon(self._check_hold)
        if (admitted.to_review or to_archive or now >= self._review_at) and not self._reviewing:
            everything, self._reviewing = now >= self._review_at, True
            self._review_at = now + REVIEW_EVERY if everything else self._review_at
            self._engine.tasks.start_soon(self._review, admitted.to_review, everything)
        return (
            min(admitted.check_at, self._hold_known_until) if self._hold_reason and hold_checked else admitted.check_at
        )

    def _stop(self, run_id: str, because: str) -> None:
        if attendant := self._attendants.get(run_id):
            attendant.stop(because)

    async def _attend(self, run_id: str) -> None:
        try:
            await self._attendants[run_id].attend()
        except Exception as surprise:  # The other runs go on.
            log.exception("The end of run %s could not be recorded", run_id)
            self._worker.post(servers.interrupt_run, run_id, f"wakeloop could not record its end: {surprise!r}")
        del self._attendants[run_id]
        self._background.turn_ended(run_id)
        self._engine.recheck(SCHEDULES)

    async def _check_hold(self) -> None:
        s = self._s
        self._hold_reason = await self._runner.check_hold(s.settings.hold_command)
        self._hold_known_until = s.clock.now() + (s.settings.min_interval if self._hold_reason else HOLD_PASS_LASTS)
        self._checking_hold = False
        self._engine.recheck(SCHEDULES)

    async def _review(self, blocking: list[str], everything: bool) -> None:
        """Archive the ended runs that are to be, and those whose work is merged or gone."""
        for agent_run in await self._worker.until_stored(lambda s: s.store.agent_runs.ended_unarchived(s.machine)):
            if everything or agent_run.id in blocking or agent_run.archive_state == "requested":
                try:
                    saved = await anyio.to_thread.run_sync(archiving.remove_if_settled, self._s, agent_run)
                except Exception as surprise:
                    log.exception("Run %s could not be archived", agent_run.id)
                    saved = f"wakeloop could not archive it: {surprise!r}"
                if saved:
                    self._worker.post(archiving.record_removal, agent_run.id, saved, announce=True)
        if everything:
            await self._discard_old_files()
        self._reviewed.update(blocking)
        self._reviewing = False
        self._engine.recheck(SCHEDULES)

    async def _discard_old_files(self) -> None:
        """Kept files go when their run is due to leave the history, which waits for this."""
        before = self._s.clock.now() - upkeep.KEPT_FOR
        for run_id in await self._worker.until_stored(
            lambda s: s.store.agent_runs.with_old_kept_files(s.machine, before)
        ):
            try:
                await anyio.to_thread.run_sync(self._s.worktrees.discard_kept, run_id)
                self._worker.post(archiving.forget_kept, run_id)
            except Exception:
                log.exception("The kept files of run %s could not be removed", run_id)
