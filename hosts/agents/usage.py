"""What one turn used, told to the run as it becomes known, so that a turn that fails has a record too."""

from ...machine.jsonc import look_up
from ...scheduler.ports.agents import Witness
from .message import Message


class Usage:
    """From ACP, where a cost is the running total of the session, and tokens come with the end of the turn."""

    def __init__(self, witness: Witness, session_cost_usd: float) -> None:
        self._witness = witness
        self._total_usd: float = session_cost_usd
        self._total_reported = self._total_moved = False
        self._earlier_calls = self._latest_call = 0

    def before_prompt(self, update: Message) -> None:
        """A total that is given as a conversation opens is what this turn's cost is added to."""
        if (total := _cost_in(update)) is not None:
            self._total_usd, self._total_moved = total, True

    def on_update(self, update: Message) -> None:
        total = _cost_in(update)
        # An update with a cost sums the turn up, and repeats the size of its last call of the model.
        if isinstance(used := update.get("used"), int) and (total is None or not self._earlier_calls):
            self._latest_call = used
        if total is None:
            return
        self._total_reported = True
        if total != self._total_usd:
            # A total that falls has started again from nothing, as Claude's does after it is killed.
            added = total - self._total_usd if total > self._total_usd else total
            self._total_usd, self._total_moved = total, True
            self._witness.used(0, added, total)

    def on_action_ended(self) -> None:
        """The model is called anew after each action."""
        self._earlier_calls, self._latest_call = self._earlier_calls + self._latest_call, 0

    def settle(self, result: Message) -> None:
        """`result` is the answer to the prompt. Without one, the sizes of the model's calls stand in for its tokens."""
        # A finished turn is not free after one that was not, so the same total again is a new count.
        counted_anew = self._total_reported and not self._total_moved and result.get("stopReason") == "end_turn"
        tokens = _tokens_in(result) or self._earlier_calls + self._latest_call
        self._witness.used(tokens, self._total_usd if counted_anew else 0, None)


class PluginUsage(Usage):
    """Our plugin reports each call of the model, sub-agents' too. ACP's figures add only what the plugin missed."""

    def __init__(self, witness: Witness, session_cost_usd: float) -> None:
        super().__init__(witness, session_cost_usd)
        self._tokens, self._reported_usd = 0, 0.0

    def on_call(self, tokens: int, cost_usd: float, by_sub_agent: bool) -> None:
        self._tokens += tokens
        self._total_usd += 0 if by_sub_agent else cost_usd
        self._witness.used(tokens, cost_usd, self._total_usd)

    def on_update(self, update: Message) -> None:
        self._reported_usd = _cost_in(update) or self._reported_usd

    def settle(self, result: Message) -> None:
        total = max(self._total_usd, self._reported_usd)
        self._witness.used(max(0, _tokens_in(result) - self._tokens), total - self._total_usd, total)


def _tokens_in(result: Message) -> int:
    tokens = look_up(result, ("usage", "totalTokens"))
    return max(0, tokens) if isinstance(tokens, int) else 0


def _cost_in(update: Message) -> float | None:
    match update.get("cost"):
        case {"currency": "USD", "amount": int(amount) | float(amount)} if 0 <= amount < float("inf"):
            return round(amount, 6)  # As the store keeps it, or an unchanged total could seem to have fallen.
        case _:
            return None
