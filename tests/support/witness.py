"""Take one turn with an agent, with no store and no server."""

import anyio

from wakeloop.hosts.agents.runner import LocalAgentRunner
from wakeloop.scheduler.ports.agents import Launch, Turn


class Witness:
    """Keeps all that it is told. `answer` is True, False, or a coroutine function that gives one."""

    def __init__(self, answer=False):
        self.answer, self.requests, self.lines = answer, [], []
        self.session, self.tokens, self.cost_usd, self.session_cost_usd = None, 0, 0, 0

    def session_started(self, session):
        self.session = session

    def said(self, speaker, text):
        self.lines.append((speaker, text))

    def used(self, tokens, cost_usd, session_cost_usd):
        self.tokens, self.cost_usd = self.tokens + tokens, self.cost_usd + cost_usd
        self.session_cost_usd = self.session_cost_usd if session_cost_usd is None else session_cost_usd

    async def permit(self, request):
        self.requests.append(request)
        return await self.answer() if callable(self.answer) else self.answer

    async def server_connected(self):
        return True

    def turn(self, agent, folder, text, planning=False, autopilot=False, model=None, repo=None):
        """The next turn of this witness's run."""
        return Turn(
            run="run",
            key="key",
            launch=Launch(agent, model, autopilot=autopilot, plan_first=planning),
            repo=str(repo or folder),
            folder=str(folder),
            text=text,
            skill=None,
            session=self.session,
            planning=planning,
            text_is_untrusted=False,
            session_cost_usd=self.session_cost_usd,
        )

    def take(self, settings, environ, turn):
        """The reply, or None if `answer` cancelled `self.scope`, as a timeout would."""

        async def take():
            with anyio.CancelScope() as self.scope:
                return await LocalAgentRunner(settings, environ).take_turn(turn, self)

        return anyio.run(take)
