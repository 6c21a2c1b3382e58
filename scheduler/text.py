"""Other people's text, made safe to show or to store."""

import re

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def printable(text: str) -> str:
    """Control characters become escapes, so that nothing steers a terminal or hides from a person."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def visible(text: str) -> str:
    """Text to be approved: lines and tabs stay, and every character that draws nothing becomes an escape."""
    lines = ("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))
    return _BLANK.sub(lambda found: ascii(found[0])[1:-1], "\n".join(lines))


def brief(text: str, width: int) -> str:
    """One line, with any cut marked."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else f"{line[: width - 3]}..."


def as_plain_text(output: str) -> str:
    """A program's output without its terminal escapes and invisible characters."""
    return _UNPRINTABLE.sub("", _ESCAPES.sub("", output).replace("\r\n", "\n").replace("\r", "\n"))


def storable(text: str) -> str:
    """JSON can hold half a character, which UTF-8 cannot."""
    return text.replace("\0", "").encode(errors="replace").decode()
