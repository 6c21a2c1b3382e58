"""Ask the user for approval through their host, in either protocol era."""

from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...machine.jsonc import look_up
from ...scheduler.store.content import Content
from .dialogs import dialog_for

_KEY = "approval"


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
        context, client = self._context, self._context.session.client_params
        form = types.ElicitationCapability(form=types.FormElicitationCapability())
        if not client or not context.session.check_client_capability(types.ClientCapabilities(elicitation=form)):
            return None
        if not (dialog := dialog_for(content, client.client_info.name)):
            return None
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                answer = (await context.session.elicit_form(*dialog, context.request_id)).model_dump()
            except MCPError:
                return None
        elif self.earlier_subject == subject:  # Otherwise a file changed while they were reading, so we ask again.
            answer = look_up(dict(context.params or {}), ("inputResponses", _KEY))
        else:
            params = types.ElicitRequestFormParams(message=dialog.message, requested_schema=dialog.form)
            requests: types.InputRequests = {_KEY: types.ElicitRequest(params=params)}
            raise AnswerNeeded(types.InputRequiredResult(input_requests=requests, request_state=subject))
        action, approve = look_up(answer, ("action",)), look_up(answer, ("content", "approve"))
        if action == "accept" and isinstance(approve, bool):
            return approve
        return False if action == "decline" else None
