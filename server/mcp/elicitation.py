"""Ask the user for approval through their host, in either protocol era."""

from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...machine.jsonc import look_up
from ...scheduler.access.requests import as_text
from ...scheduler.store.content import Content

_KEY = "approval"
# With no field to fill in, some hosts would accept on the user's behalf.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Approve"}},
    "required": ["approve"],
}


class AnswerNeeded(Exception):
    """From 2026-07-28 a server cannot ask in mid-call: it answers with the question, and the client calls again."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Elicitation:
    def __init__(self, context: ServerRequestContext[Any]) -> None:
        self._context = context

    @property
    def earlier_subject(self) -> str | None:
        state = (self._context.params or {}).get("requestState")
        return state if isinstance(state, str) else None

    async def approves(self, content: Content, subject: str) -> bool | None:
        context, message = self._context, f"wakeloop: allow this?\n{as_text(content)}"
        form = types.ElicitationCapability(form=types.FormElicitationCapability())
        if not context.session.check_client_capability(types.ClientCapabilities(elicitation=form)):
            return None
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                answer = (await context.session.elicit_form(message, _FORM, context.request_id)).model_dump()
            except MCPError:
                return None
        elif self.earlier_subject == subject:  # Otherwise a file changed while they were reading, so we ask again.
            answer = look_up(dict(context.params or {}), ("inputResponses", _KEY))
        else:
            request = types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=_FORM))
            raise AnswerNeeded(types.InputRequiredResult(input_requests={_KEY: request}, request_state=subject))
        action = look_up(answer, ("action",))
        if action == "accept":
            return look_up(answer, ("content", "approve")) in (True, None)
        return False if action == "decline" else None
