"""What a job's prompt may be, and what it stands for."""

from ..errors import Refusal
from ..services import Services
from ..store.records import LOCAL_USER

FIXED = "<<autonomous-loop>>"
DYNAMIC = "<<autonomous-loop-dynamic>>"
LONGEST_BYTES = 65_536


def check_prompt(prompt: str, *, self_paced: bool = False) -> None:
    size = len(prompt.encode(errors="replace"))
    if not prompt.strip():
        raise Refusal("prompt is empty. Give the text that the agent should act on.")
    if size > LONGEST_BYTES:
        raise Refusal(f"prompt is {size} bytes; the limit is {LONGEST_BYTES}. Put the detail in a file and name it.")
    if "\0" in prompt:
        raise Refusal(f"prompt has a NUL character at position {prompt.index(chr(0))}, which no host takes. Remove it.")
    if self_paced and prompt.strip() == FIXED:
        raise Refusal(f"{FIXED} belongs to CronCreate. For a self-paced loop, send {DYNAMIC}.")
    if not self_paced and prompt.strip() == DYNAMIC:
        raise Refusal(f"{DYNAMIC} belongs to ScheduleWakeup. For a fixed cadence, send {FIXED}.")


def resolve(s: Services, prompt: str, project: str, conversation_id: str | None) -> str:
    """The text to send to a conversation now. Raises `Refusal` if there is none."""
    if prompt.strip() not in (FIXED, DYNAMIC):
        return prompt
    return s.resolve_sentinel(prompt.strip(), project, project_only=_is_limited_to_its_repo(s, conversation_id))


def _is_limited_to_its_repo(s: Services, conversation_id: str | None) -> bool:
    conversation = s.store.conversations.find(conversation_id)
    if conversation is None or conversation.principal == LOCAL_USER:
        return False
    token = s.store.tokens.find(conversation.principal)
    return token is None or token.repo is not None
