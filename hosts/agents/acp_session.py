"""One turn with an ACP agent: open its conversation, set its mode, prompt it, and relay what it asks."""

import json
from contextlib import suppress
from typing import Any

import anyio
from acp import RequestError

from ...machine.jsonc import look_up
from ...scheduler.errors import Refusal, shown
from ...scheduler.ports.agents import Turn, Witness
from ...scheduler.store.content import Content
from .acp_connection import AcpAgent
from .profile import SERVER, Message, Profile, Start

COMMANDS_SECONDS = 10
SERVER_SECONDS = 30
LONGEST_REPLY = 100_000


class AcpSession:
    def __init__(self, profile: Profile, start: Start, turn: Turn, witness: Witness) -> None:
        self._profile, self._start, self._turn, self._witness = profile, start, turn, witness
        self._id = turn.session or ""
        self._options: list[Message] = []
        self._commands: list[str] = []
        self._commands_announced = anyio.Event()
        self._tool_calls: dict[str, Message] = {}
        self._prompted = self._failed = self._denied = False
        self._reply = self._plan = ""
        self._cost_usd = 0.0

    async def take_turn(self, agent: AcpAgent) -> str:
        await self._open(agent)
        await self._configure(agent)
        await self._require_skill()
        await self._require_server()
        self._prompted = True
        try:
            result = await agent.request(
                "session/prompt", sessionId=self._id, prompt=[{"type": "text", "text": self._turn.text}]
            )
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(1, shield=True), suppress(ConnectionError):
                await agent.connection.send_notification("session/cancel", {"sessionId": self._id})
            raise
        finally:
            if self._cost_usd:
                self._witness.used(0, self._cost_usd, None)
        self._witness.used(look_up(result, ("usage", "totalTokens")) or 0, 0, None)
        if self._plan:
            return self._plan
        if self._denied and result.get("stopReason") == "cancelled":
            return self._reply or "It stopped when permission was denied."
        if self._failed or result.get("stopReason") != "end_turn":
            why = "an error" if self._failed else result.get("stopReason")
            raise Refusal(f"The agent stopped early ({why}). {self._reply.strip()[-300:]}")
        return self._reply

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
            await agent.request("session/set_mode", sessionId=self._id, modeId=mode)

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

    async def handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        if method == "session/update":
            self._on_update(params["update"])
        elif method == "session/request_permission":
            return await self._on_permission(params)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _on_update(self, update: Message) -> None:
        kind = update.get("sessionUpdate")
        if kind == "available_commands_update":
            self._commands = [command["name"] for command in update["availableCommands"]]
            self._commands_announced.set()
        elif not self._prompted:
            return  # A loaded conversation is replayed.
        elif kind == "agent_message_chunk" and (text := update["content"].get("text")):
            self._reply = (self._reply + text)[-LONGEST_REPLY:]
            self._witness.said("agent", text)
        elif kind in ("tool_call", "tool_call_update"):
            call = self._tool_calls[update["toolCallId"]] = self._with_earlier(update)
            if kind == "tool_call":
                self._reply = ""  # The reply is what it says after its last action.
            if update.get("status") in ("completed", "failed"):
                self._witness.said("tool", f"{_describe(call)[:500]} ({update['status']})")
                del self._tool_calls[update["toolCallId"]]
        elif kind == "usage_update" and look_up(update, ("cost", "currency")) == "USD":
            self._cost_usd = update["cost"]["amount"]
        self._failed |= self._profile.is_failure(update)

    def _with_earlier(self, call: Message) -> Message:
        """An update or a request gives only what is new about a call."""
        return self._tool_calls.get(call.get("toolCallId", ""), {}) | {
            key: value for key, value in call.items() if value
        }

    async def _on_permission(self, params: Message) -> Message:
        call = self._with_earlier(params["toolCall"])
        if self._turn.planning and call.get("kind") == "switch_mode":
            # Approving here would let the agent pick its next mode, so the plan is approved between turns instead.
            self._plan = str(look_up(call, ("rawInput", "plan")) or self._reply or _describe(call))
            allowed = False
        else:
            allowed = await self._witness.permit(Content(_describe(call)))
        self._denied = not allowed
        wanted = "allow_once" if allowed else "reject_once"
        option = next((each["optionId"] for each in params["options"] if each["kind"] == wanted), None)
        return {"outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}}


def _describe(call: Message) -> str:
    details = call.get("rawInput") or call.get("content")
    return f"{call.get('title', 'a tool')} {json.dumps(details, ensure_ascii=False) if details else ''}".strip()
