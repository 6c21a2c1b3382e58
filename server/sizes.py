"""A limit on how many values a JSON message holds. Checking each of a million costs far more than its bytes do."""

import re

MOST_VALUES = 10_000
TOO_MANY_VALUES = f"The message holds more than {MOST_VALUES:,} values; that is the limit. Send shorter lists."
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def has_too_many_values(message: bytes) -> bool:
    def separators(text: bytes) -> int:
        return text.count(b",") + text.count(b"[") + text.count(b"{")

    return separators(message) > MOST_VALUES and separators(_STRING.sub(b"", message)) > MOST_VALUES
