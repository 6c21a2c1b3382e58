"""Stay with one agent for one turn: prepare its worktree, keep its record, relay its requests, and time it."""

import logging
from dataclasses import replace

import anyio
import anyio.to_thread

from ..delivery.label import command_name, due_event
from ..engine import until_stored
from ..errors import Refusal
from ..jobs import prompts
from ..ports import Delivery
from ..services import Services
from ..store.records import MICRO, AgentRun, Conversation, Job, Run, Schedule
from ..text import storable
from ..time.durations import format_duration
from . import agent_runs
from .editing import require_attended
from .ports import AgentRunner, Launch, Speaker, Turn
from .transcript import SAVED_AFTER, Transcript

log = logging.getLogger("wakeloop")


class Attendant:
    def __init__(self, s: Services, runner: AgentRunner, run_id: str, text: str | None = None) -> None:
        """`text` is given for a conversation's run, which the outbox has already composed."""
        self._s, self._runner, self._run_id, self._text = s, runner, run_id, text
        self._transcript = Transcript(s, run_id)
        self._news = anyio.Event()
        self._wake_timer = anyio.Event()
        self._one_request_at_a_time = anyio.Lock()
        self._working = anyio.CancelScope()
        self._stopped_because = ""
        self._deadline: int | None = s.clock.now() + s.settings.run_timeout
        self._can_ask = False

    def check_store(self) -> None:
        """A person may have answered, or archived the run."""
        self._news.set()
        if self._s.store.get(Run, self._run_id).state in ("cancelled", "failed"):
            self.stop("it was ended from outside")

    def stop(self, because: str) -> None:
        self._stopped_because = because
        self._working.cancel()

    async def attend(self) -> None:
        s, reply, error = self._s, None, ""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_time)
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
        await until_stored(s, self._transcript.save)
        agent_run = await until_stored(s, lambda: s.store.get(AgentRun, self._run_id))
        try:
            work = await anyio.to_thread.run_sync(s.worktrees.work_in, agent_run)
        except Refusal as refusal:
            work = [f"a worktree that cannot be read ({refusal})"]
        outcome, text = "failed" if reply is None else "done", storable(reply or error)
        await until_stored(s, lambda: agent_runs.finish(s, self._run_id, outcome, text, work, self._can_ask))

    async def _prepare(self) -> Turn:
        s = self._s
        run, agent_run = s.store.get(Run, self._run_id), s.store.get(AgentRun, self._run_id)
        job, schedule = s.store.get(Job, run.job), s.store.find(Schedule, run.job)
        launch = Launch.of(schedule) if schedule else Launch(s.store.get(Conversation, run.conversation).host)
        agent = s.agents.find(replace(launch, agent=agent_run.agent or launch.agent))
        self._can_ask = agent.can_ask
        self._save(agent=agent.name)
        if schedule:
            require_attended(schedule, agent.name, agent.can_ask)
        text, skill, typed_by_person = agent_run.answer or self._text, None, agent_run.answer is not None
        if text is None:
            if schedule and not agent_run.folder:
                await self._create_worktree(job, schedule)
            body = prompts.resolve(s, job.prompt, job.project, run.conversation)
            text = due_event(job, run, body, Delivery("", True, command_prefix=agent.command_prefix)).text
            skill = command_name(body)
            typed_by_person = body == job.prompt and not (job.watched or job.creator)
        self.said("person" if agent_run.answer else "prompt", text)
        return Turn(
            run=run.id,
            key=agent_run.key,
            launch=replace(launch, agent=agent.name),
            repo=job.project,
            folder=s.store.get(AgentRun, run.id).folder or job.project,
            text=text,
            skill=skill,
            session=agent_run.session,
            planning=agent_run.planning,
            text_is_untrusted=not typed_by_person,
        )

    async def _create_worktree(self, job: Job, schedule: Schedule) -> None:
        create = self._s.worktrees.create
        tree = await anyio.to_thread.run_sync(create, job.project, schedule.base, schedule.name, self._run_id)
        self._save(
            folder=tree.folder,
            git_folder=tree.git_folder,
            branch=tree.branch,
            base=tree.base,
            base_commit=tree.base_commit,
        )
        if tree.warning:
            self.said("wakeloop", tree.warning)

    async def _keep_time(self) -> None:
        """Only working time counts, so waiting for a person is not hanging."""
        clock = self._s.clock
        while self._deadline is None or clock.now() < self._deadline:
            self._wake_timer = anyio.Event()
            await clock.wait(self._deadline or clock.now() + self._s.settings.run_timeout, self._wake_timer)
            if self._transcript.has_unsaved:
                await clock.wait(clock.now() + SAVED_AFTER, anyio.Event())
                await until_stored(self._s, self._transcript.save)
        self.stop(f"it timed out after {format_duration(self._s.settings.run_timeout)} (run_timeout)")

    def _save(self, **changes: object) -> None:
        store = self._s.store
        store.atomically(lambda: store.update(store.get(AgentRun, self._run_id), **changes))

    def session_started(self, session: str) -> None:
        self._save(session=session)

    def said(self, speaker: Speaker, text: str) -> None:
        self._transcript.add(speaker, text)
        self._wake_timer.set()

    def used(self, tokens: int, cost_usd: float) -> None:
        add = "UPDATE agent_runs SET tokens = tokens + ?, microusd = microusd + ? WHERE id = ?"
        self._s.store.atomically(lambda: self._s.store.run(add, tokens, round(cost_usd * MICRO), self._run_id))

    def server_connected(self) -> bool:
        return self._s.store.get(AgentRun, self._run_id).server is not None

    async def permit(self, request: str) -> bool:
        s = self._s
        async with self._one_request_at_a_time:
            self.said("wakeloop", f"The agent asks for permission: {request}")
            self._transcript.save()
            if self._deadline is None or not agent_runs.ask(s, self._run_id, "permission", storable(request)):
                return False
            time_left, self._deadline = self._deadline - s.clock.now(), None
            try:
                while (verdict := s.store.get(AgentRun, self._run_id).answer) is None:
                    self._news = anyio.Event()
                    await self._news.wait()
            finally:
                self._deadline = s.clock.now() + time_left
            self.said("person", verdict)
            return verdict == agent_runs.ALLOW
