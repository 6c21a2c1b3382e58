"""Stay with one agent for one turn: prepare its worktree, keep its record, relay its requests, and time it."""

import logging
from dataclasses import replace

import anyio
import anyio.to_thread

from ..access import requests
from ..engine import Engine
from ..errors import Refusal, StoreError
from ..ports.agents import AgentRunner, Speaker, Turn
from ..ports.worktrees import Work
from ..services import Services, atomic
from ..store.content import Content
from ..store.records import MICRO, AgentRun, Run
from ..text import storable
from ..time.clock import TICK
from ..time.durations import SECOND, format_duration
from ..worker import nothing
from . import agent_runs, archiving, asking, briefing, transcript
from .agent_runs import Ending

log = logging.getLogger("wakeloop")

SAVED_AFTER = SECOND


class Attendant:
    def __init__(self, engine: Engine, runner: AgentRunner, run_id: str, text: str | None = None) -> None:
        """`text` is given for a conversation's run, which the outbox has already composed."""
        self._s, self._worker, self._runner, self._run_id, self._text = (
            engine.services,
            engine.worker,
            runner,
            run_id,
            text,
        )
        self._engine, self._transcript = engine, transcript.Transcript()
        self._news, self._spoke, self._waiting_changed = anyio.Event(), anyio.Event(), anyio.Event()
        self._one_request_at_a_time = anyio.Lock()
        self._working = anyio.CancelScope()
        self._stopped_because = ""
        self._can_ask = False

    def hear(self, state: str) -> None:
        """The run's state in the store. A person may have answered, or ended the run."""
        self._news.set()
        if state not in ("started", "waiting", "noop"):
            self.stop("it was ended from outside")

    def stop(self, because: str) -> None:
        self._stopped_because = because
        self._working.cancel()

    async def attend(self) -> None:
        reply, error = None, ""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_time)
                tasks.start_soon(self._keep_saving)
                with self._working:
                    try:
                        reply = await self._runner.take_turn(await self._prepare(), self)
                    except Refusal as refusal:
                        error = str(refusal)
                    except Exception as surprise:  # One run's trouble must not end the others.
                        log.exception("Run %s failed", self._run_id)
                        error = f"wakeloop could not run it: {surprise!r}"
                tasks.cancel_scope.cancel()
            if reply is None:
                self.said("wakeloop", error := error or self._stopped_because)
        finally:
            self._save_transcript()
        ending = await self._examine(Ending(storable(reply or error), failed=reply is None))
        await self._worker.until_stored(agent_runs.finish, self._run_id, ending)

    async def _prepare(self) -> Turn:
        brief = await self._worker.until_stored(briefing.brief_agent, self._run_id, self._text)
        turn, self._can_ask = brief.turn, brief.agent.can_ask
        if schedule := brief.needs_worktree:
            create = self._s.worktrees.create
            tree = await anyio.to_thread.run_sync(create, turn.repo, schedule.base, brief.job.title, self._run_id)
            self._worker.post(briefing.note_worktree, self._run_id, tree)
            await self._worker.until_stored(nothing)  # No agent may work in a folder that the store does not know.
            if tree.warning:
                self.said("wakeloop", tree.warning)
            turn = replace(turn, folder=tree.folder)
        self.said("person" if brief.from_person else "prompt", turn.text)
        return turn

    async def _examine(self, ending: Ending) -> Ending:
        """Find what the turn left. A worktree with no work in it goes now, so that one message can say it all."""
        run, agent_run = await self._worker.until_stored(_read, self._run_id)
        if not run.fresh:
            return ending
        could_ask = self._can_ask and not ending.failed and run.state in ("started", "waiting")
        asks = could_ask and (agent_run.planning or agent_runs.ends_on_question(ending.text))
        try:
            work = await anyio.to_thread.run_sync(self._s.worktrees.work_in, agent_run) if agent_run.folder else Work()
            if work.kinds and not asks and agent_run.node == self._s.node:
                await anyio.to_thread.run_sync(self._s.worktrees.agent_ended, agent_run)
        except (Refusal, OSError) as refusal:
            work = Work((f"a worktree that cannot be read ({refusal})",))
        # If another process took this one for dead, the run may be going on elsewhere in this same worktree.
        if asks or work.kinds or agent_run.node != self._s.node:
            return ending._replace(asks=asks, work=work)
        saved = await anyio.to_thread.run_sync(archiving.remove_worktree, self._s, agent_run)
        return ending._replace(stays_because=saved) if isinstance(saved, str) else ending._replace(saved=saved)

    async def _keep_time(self) -> None:
        """Only working time counts. Waiting for a person does not, nor does the machine's sleep."""
        clock, left = self._s.clock, self._s.settings.run_timeout
        while left > 0:
            began, waiting, self._waiting_changed = clock.now(), self._one_request_at_a_time.locked(), anyio.Event()
            await clock.wait(began + (TICK if waiting else min(left, TICK)), self._waiting_changed)
            left -= 0 if waiting else max(0, min(clock.now() - began, TICK))
        self.stop(f"it timed out after {format_duration(self._s.settings.run_timeout)} (run_timeout)")

    async def _keep_saving(self) -> None:
        while True:
            await self._spoke.wait()
            await self._s.clock.wait(self._s.clock.now() + SAVED_AFTER, anyio.Event())
            self._spoke = anyio.Event()
            self._save_transcript()

    def _save_transcript(self) -> None:
        if entries := self._transcript.take_unsaved():
            self._worker.post(transcript.append, self._run_id, entries)

    def session_started(self, session: str) -> None:
        self._worker.post(_note_session, self._run_id, storable(session))

    def said(self, speaker: Speaker, text: str) -> None:
        self._transcript.add(speaker, text)
        self._spoke.set()

    def used(self, tokens: int, cost_usd: float, session_cost_usd: float | None) -> None:
        self._worker.post(_note_use, self._run_id, tokens, cost_usd, session_cost_usd)

    async def server_connected(self) -> bool:
        try:
            return (await self._worker.call(_read, self._run_id))[1].server is not None
        except StoreError:
            return False

    async def permit(self, request: Content) -> bool:
        try:
            async with self._one_request_at_a_time:
                self._waiting_changed.set()
                return await self._ask(request)
        finally:
            self._waiting_changed.set()

    async def _ask(self, content: Content) -> bool:
        self.said(
            "wakeloop", f"The agent asks for permission: {requests.as_text(requests.as_shown('permission', content))}"
        )
        self._save_transcript()
        self._news = anyio.Event()
        request = await self._worker.until_stored(asking.ask, self._run_id, "permission", content)
        try:
            while request and request.closed_at is None:
                await self._news.wait()
                self._news = anyio.Event()
                request = await self._worker.until_stored(asking.reread, request)
        except anyio.get_cancelled_exc_class():
            # Unless this process is ending, in which case the request outlasts it, the agent has taken it back.
            if request and not self._engine.tasks.cancel_scope.cancel_called:
                self._worker.post(asking.withdraw, request)
            raise
        if request is None or request.answer is None:
            return False
        # Stored first, or a restart would offer the same verdict again for an action that was carried out.
        await self._worker.until_stored(asking.mark_passed_on, request.id)
        self.said("person", request.answer)
        return request.answer == requests.ALLOW


def _read(s: Services, run_id: str) -> tuple[Run, AgentRun]:
    return s.store.runs.get(run_id), s.store.agent_runs.get(run_id)


@atomic
def _note_session(s: Services, run_id: str, session: str) -> None:
    agent_run = s.store.agent_runs.get(run_id)
    agent_run.session = session
    s.store.save(agent_run)


@atomic
def _note_use(s: Services, run_id: str, tokens: int, cost_usd: float, session_cost_usd: float | None) -> None:
    agent_run = s.store.agent_runs.get(run_id)
    agent_run.tokens += tokens
    agent_run.microusd += round(cost_usd * MICRO)
    if session_cost_usd is not None:
        agent_run.session_microusd = round(session_cost_usd * MICRO)
    s.store.save(agent_run)
