"""Follow an ACP agent from its prompt to its reply: what it says, does and asks."""

import json
import os
from pathlib import Path

import anyio
import anyio.to_thread

from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn, Witness
from .message import Message
from .profile import Profile, Start
from .requests import Request
from .usage import Usage

LONGEST_REPLY = 4_000_000
LONGEST_ACTION = 500
_CANCELLED = {"outcome": "cancelled"}


class Progress:
    def __init__(self, profile: Profile, start: Start, turn: Turn, witness: Witness, usage: Usage) -> None:
        self._profile, self._start, self._turn, self._witness, self._usage = profile, start, turn, witness, usage
        self._calls: dict[str, Message] = {}
        self._waiting: dict[anyio.CancelScope, str] = {}
        self._unanswered: set[str] = set()
        self.working = anyio.CancelScope()
        """Cancelled if the agent goes ahead without an answer."""
        self._acted = self._failed = self._denied = self._over = False
        self._words: list[str] = []
        self._length = 0
        self._plan = self._not_asked = ""

    def reply(self, stop_reason: str | None) -> str:
        """Raises `Refusal` if the turn failed."""
        said = "".join(self._words)
        if self.working.cancel_called:
            raise Refusal(
                f"{self._profile.name} was stopped, because it acted while its request still waited for you. "
                "Check its settings and plugins for a hook that answers requests."
            )
        if self._plan:
            return self._plan
        if self._denied and not self._failed and stop_reason in ("cancelled", "end_turn"):
            said = said or "It stopped when permission was denied."
        elif self._failed or stop_reason != "end_turn":
            why = "an error" if self._failed else stop_reason
            raise Refusal(f"The agent stopped early ({why}). {said.strip()[-300:]}")
        if self._length > LONGEST_REPLY:
            raise Refusal(f"The agent's reply is over {LONGEST_REPLY:,} characters. Have it write a file instead.")
        if not said.strip() and not self._acted:
            raise Refusal(
                f"{self._profile.name} ended its turn with no reply and no action. "
                "Its model may have blocked the prompt or its own answer; try other words, or another model."
            )
        return f"{self._not_asked}\n\n{said}" if self._not_asked else said

    def on_update(self, update: Message) -> None:
        kind = update.get("sessionUpdate")
        if kind == "agent_message_chunk" and (text := update["content"].get("text")):
            self._add_words(text)
            self._witness.said("agent", text)
        elif kind in ("tool_call", "tool_call_update"):
            self._acted = True
            call = self._calls[update["toolCallId"]] = self._with_earlier(update)
            if kind == "tool_call" and not self._turn.planning:
                self._words, self._length = [], 0  # The reply is what it says after its last action.
            elif kind == "tool_call" and self._words:
                self._add_words("\n\n")  # But a plan is all that it says.
            if update.get("status") in ("completed", "failed"):
                self._witness.said("tool", f"{_in_short(call)} ({update['status']})")
                self._usage.on_action_ended()
                del self._calls[update["toolCallId"]]
                self._drop_requests_for(update["toolCallId"], update["status"] == "completed")
        elif kind == "usage_update":
            self._usage.on_update(update)
        self._failed |= self._profile.is_failure(update)

    def _add_words(self, text: str) -> None:
        self._length += len(text)
        if self._length <= LONGEST_REPLY:
            self._words.append(text)

    def _with_earlier(self, call: Message) -> Message:
        """An update or a request gives only what is new about a call."""
        earlier = self._calls.get(call.get("toolCallId", ""), {})
        merged = earlier | {key: value for key, value in call.items() if value}
        if isinstance(earlier.get("rawInput"), dict) and isinstance(call.get("rawInput"), dict):
            merged["rawInput"] = earlier["rawInput"] | call["rawInput"]  # opencode spreads them over several messages.
        return merged

    async def on_request(self, call: Message, options: list[Message]) -> Message:
        """The outcome to send back."""
        if self._over:
            return _CANCELLED
        self._acted = True
        request = Request.of(self._with_earlier(call), self._turn.folder)
        choices = {option["kind"]: option["optionId"] for option in reversed(options)}
        with anyio.CancelScope() as waiting:
            self._waiting[waiting] = request.id
            if request.kind in ("execute", "edit"):
                self._unanswered.add(request.id)  # It stays there if the agent takes its request back.
            try:
                allowed = await self._decide(request, can_allow_once="allow_once" in choices)
            finally:
                del self._waiting[waiting]
            self._unanswered.discard(request.id)
            self._denied = not allowed
            if (choice := choices.get("allow_once" if allowed else "reject_once")) is not None:
                return {"outcome": "selected", "optionId": choice}
        return _CANCELLED

    async def _decide(self, request: Request, can_allow_once: bool) -> bool:
        await anyio.to_thread.run_sync(self._profile.clarify, request, abandon_on_cancel=True)
        content = await anyio.to_thread.run_sync(request.content, abandon_on_cancel=True)
        if self._turn.planning and request.kind == "switch_mode":
            # Approving here would let the agent pick its next mode, so the plan is approved between turns instead.
            plans = [part.text for part in content.parts if part.type == "plan"]
            self._plan = "\n\n".join(plans or request.notes) or "".join(self._words).strip() or request.title
            return False
        if not can_allow_once:
            self._not_asked = (
                f'wakeloop denied "{content.title}" without asking you: {self._profile.name} offers no way to allow '
                "it just once, and an answer covers only the request that you are shown."
            )
            self._witness.said("wakeloop", self._not_asked)
            return False
        if self._turn.planning and request.kind == "edit" and len(request.edits) == 1:
            path = Path(os.path.realpath(Path(request.folder, request.edits[0]["path"])))
            if self._profile.is_plan_draft(path, self._start):
                return True  # The person is shown the plan once it is finished.
        return await self._witness.permit(content) and content.whole

    def _drop_requests_for(self, call_id: str, completed: bool) -> None:
        """Something else has decided them, so an answer would change nothing."""
        for waiting, about in self._waiting.items():
            if about == call_id:
                waiting.cancel()
        if completed and call_id in self._unanswered:
            self.working.cancel()

    def withdraw_requests(self) -> None:
        """The turn is over, so nobody is asked any more."""
        self._over = True
        for waiting in self._waiting:
            waiting.cancel()


def _in_short(call: Message) -> str:
    details = call.get("rawInput") or call.get("content")
    text = f"{call.get('title', 'a tool')} {json.dumps(details, ensure_ascii=False) if details else ''}".strip()
    return text if len(text) <= LONGEST_ACTION else f"{text[:LONGEST_ACTION]}... ({len(text):,} characters in all)"
