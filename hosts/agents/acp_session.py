"""One turn with an ACP agent: open its conversation, make sure of its mode, and prompt it."""

import asyncio
from contextlib import suppress
from typing import Any

import anyio
import anyio.to_thread
from acp import RequestError

from ...machine.jsonc import look_up
from ...scheduler.errors import Refusal, shown
from ...scheduler.ports.agents import Turn, Witness
from .acp_connection import AcpAgent
from .message import Message
from .profile import SERVER, Profile, Start, must_ask
from .progress import Progress
from .usage import PluginUsage, Usage

COMMANDS_SECONDS = 10
SERVER_SECONDS = 30
PLUGIN_SECONDS = 30
CANCEL_SECONDS = 2


class AcpSession:
    def __init__(self, profile: Profile, start: Start, turn: Turn, witness: Witness) -> None:
        self._profile, self._start, self._turn, self._witness = profile, start, turn, witness
        self._id = turn.session or ""
        self._options: list[Message] = []
        self._commands: list[str] = []
        self._commands_announced = anyio.Event()
        self._plugin_lists_skills = False
        self._plugin_loaded = anyio.Event()
        self._plugin_problem: str | None = (
            "it did not load wakeloop's plugin. Check that its plugins are not turned off"
        )
        self._prompted = False
        self._result: Message = {}
        self._usage = (PluginUsage if start.plugin_socket else Usage)(witness, turn.session_cost_usd)
        self._progress = Progress(profile, start, turn, witness, self._usage)

    async def take_turn(self, agent: AcpAgent) -> str:
        await self._open(agent)
        await self._configure(agent)
        await self._require_asking()
        await self._require_skill()
        await self._require_server()
        with self._progress.working:
            await self._prompt(agent)
        return self._progress.reply(self._result.get("stopReason"))

    def settle_usage(self) -> None:
        """Call it once the agent has ended, when no more reports can come."""
        self._usage.settle(self._result)

    async def _prompt(self, agent: AcpAgent) -> None:
        self._prompted = True
        prompt = [{"type": "text", "text": self._turn.text}]
        # A task of its own outlives a cancellation, because the agent's answer to that says what the turn used.
        answer = asyncio.create_task(agent.request("session/prompt", sessionId=self._id, prompt=prompt))
        try:
            self._result = await asyncio.shield(answer)
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(CANCEL_SECONDS, shield=True), suppress(ConnectionError, Refusal):
                self._progress.withdraw_requests()
                await agent.connection.send_notification("session/cancel", {"sessionId": self._id})
                self._result = await answer
            raise
        finally:
            answer.cancel()
            self._progress.withdraw_requests()

    async def _open(self, agent: AcpAgent) -> None:
        server = self._start.server
        variables = [{"name": name, "value": value} for name, value in server["env"].items()]
        servers = [server | {"name": SERVER, "env": variables}] if self._start.inject_server else []
        params: Message = {"cwd": self._turn.folder, "mcpServers": servers, "_meta": self._start.meta}
        if self._id:
            resumes = look_up(agent.capabilities, ("sessionCapabilities", "resume")) is not None
            opened = await agent.request("session/resume" if resumes else "session/load", sessionId=self._id, **params)
        else:
            opened = await agent.request("session/new", **params)
            self._id = opened["sessionId"]
            self._witness.session_started(self._id)
        self._options = opened.get("configOptions") or []

    async def _configure(self, agent: AcpAgent) -> None:
        """The model goes first, because it decides which efforts and modes there are."""
        profile, launch = self._profile, self._turn.launch
        if launch.model and not await self._set_option(agent, "model", launch.model):
            await agent.request("session/set_model", sessionId=self._id, modelId=launch.model)
        wanted = {"thought_level": launch.effort, **profile.options(self._turn)}
        for category, value in wanted.items():
            if value and not await self._set_option(agent, category, value):
                raise Refusal(
                    f"{profile.name} has no {category} option for this model, so {shown(value)} cannot be set."
                )
        # Most agents act without asking by default, and forget their mode when a conversation is loaded.
        mode = profile.autopilot_mode if launch.autopilot else profile.attended_mode
        mode = profile.plan_mode if self._turn.planning else mode
        if mode and not await self._set_option(agent, "mode", mode):
            try:
                await agent.request("session/set_mode", sessionId=self._id, modeId=mode)
            except Refusal as refusal:
                raise Refusal(f"{profile.name} did not take mode {mode}, so it was not started. {refusal}") from None

    async def _set_option(self, agent: AcpAgent, category: str, value: str) -> bool:
        """False if the agent has no such option."""
        option = next((each for each in self._options if each.get("category") == category), None)
        if option is None:
            return False
        try:
            answer = await agent.request(
                "session/set_config_option", sessionId=self._id, configId=option["id"], value=value
            )
        except Refusal as refusal:
            choices = ", ".join(str(each.get("value")) for each in option.get("options", []) if "value" in each)
            raise Refusal(
                f"{self._profile.name} did not take {option['id']} {shown(value)}; it offers {choices}. {refusal}"
            ) from None
        self._options = answer.get("configOptions") or self._options
        now = next((each.get("currentValue") for each in self._options if each["id"] == option["id"]), None)
        if category == "mode" and now != value:
            raise Refusal(f"{self._profile.name} stayed in mode {now} when asked for {value}, so it was not started.")
        return True

    async def _require_skill(self) -> None:
        """Agents answer an unknown one with a shrug, or with nothing, which would pass for a finished run."""
        skill = self._turn.skill
        if skill is None:
            return
        with anyio.move_on_after(COMMANDS_SECONDS if self._profile.command_prefix else 0):
            while not self._profile.has_skill(skill, self._commands, self._start, self._turn):
                self._commands_announced = anyio.Event()
                await self._commands_announced.wait()
        if not self._profile.has_skill(skill, self._commands, self._start, self._turn):
            raise Refusal(
                f"{self._profile.name} has no skill /{skill}. A project's skill must be committed to the base branch."
            )

    async def _require_server(self) -> None:
        """Some agents drop an injected server silently, and some start it only with the first prompt."""
        if self._profile.starts_server_first:
            with anyio.move_on_after(SERVER_SECONDS):
                while not await self._witness.server_connected():
                    await anyio.sleep(0.05)
                return
            raise Refusal(f"{self._profile.name} did not start wakeloop's MCP server. Check its MCP settings.")

    async def _require_asking(self) -> None:
        if not must_ask(self._turn):
            return
        await anyio.to_thread.run_sync(self._profile.confirm_asking, self._start, self._turn)
        if self._start.plugin_socket:
            with anyio.move_on_after(PLUGIN_SECONDS):
                await self._plugin_loaded.wait()
            if self._plugin_problem:
                raise Refusal(
                    f"{self._profile.name} was not started, because it would not ask before commands and edits: "
                    f"{self._plugin_problem}."
                )

    async def handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        if method == "session/update":
            self._on_update(params["update"])
        elif method == "session/request_permission":
            return {"outcome": await self._progress.on_request(params["toolCall"], params["options"])}
        elif method == "_wakeloop/loaded":
            self._plugin_problem = params.get("problem")
            self._plugin_loaded.set()
        elif method == "_wakeloop/skills":
            self._commands, self._plugin_lists_skills = params, True
            self._commands_announced.set()
        elif method == "_wakeloop/used" and isinstance(self._usage, PluginUsage):
            self._usage.on_call(int(params["tokens"]), float(params["cost"]), params["sessionId"] != self._id)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _on_update(self, update: Message) -> None:
        if update.get("sessionUpdate") == "available_commands_update" and not self._plugin_lists_skills:
            self._commands = [command["name"] for command in update["availableCommands"]]
            self._commands_announced.set()
        elif self._prompted:
            self._progress.on_update(update)
        else:
            self._usage.before_prompt(update)  # The rest is a loaded conversation being replayed.
