"""The failures that callers are expected to show to a person or a model."""

LONGEST_SHOWN = 60


class Refusal(Exception):
    """A request that changed nothing. The message gives the value, the rule and the fix."""


class Missing(Refusal):
    """The job or run that a request names does not exist."""


class StoreError(Refusal):
    """The store could not be read or written. The same request may work later."""


class StoreLocked(StoreError):
    """Another program holds the store's write lock."""


class RuleBroken(Refusal):
    """The schema refused a change. Trying again would not help."""


UNREADABLE = (Refusal, ValueError, TypeError, ArithmeticError)
"""What working with a damaged row can raise."""


def shown(value: object) -> str:
    """Quote a caller's value for a message, short and with control characters escaped."""
    text = repr(value[: LONGEST_SHOWN + 1] if isinstance(value, str) else value)
    return text if len(text) <= LONGEST_SHOWN + 2 else f"{text[:LONGEST_SHOWN]}..."
