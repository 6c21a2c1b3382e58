"""What a request shows to the person who must answer it."""

from dataclasses import dataclass
from typing import Literal

PartType = Literal["command", "diff", "plan", "text"]


@dataclass(frozen=True)
class Part:
    type: PartType
    text: str
    """Exactly as it will run or be written. A diff is in the unified format."""
    label: str = ""
    """What it is, or the file or folder that it concerns."""


@dataclass(frozen=True)
class Content:
    title: str
    """Empty for a plan or a question, which is just its text."""
    parts: tuple[Part, ...] = ()
    whole: bool = True
    """False if some of what the answer would allow is missing, so that it can only be denied."""
