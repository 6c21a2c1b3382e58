"""What was said in a run, kept in the store so that any machine can show it."""

from ..ports.agents import Speaker
from ..services import Services, atomic
from ..text import storable

LONGEST_KEPT = 1_000_000
"""Characters of the agent's own output, in one turn. What a person was asked, and said, is always kept whole."""


class Transcript:
    """Joins an agent's many small chunks into entries, to be saved in batches."""

    def __init__(self) -> None:
        self._unsaved: list[tuple[Speaker, str]] = []
        self._room = LONGEST_KEPT

    def add(self, speaker: Speaker, text: str) -> None:
        limited = speaker in ("agent", "tool")
        if limited and self._room <= 0:
            return
        text = storable(text[: self._room] if limited else text)
        self._room -= len(text) * limited
        if speaker == "agent" and self._unsaved and self._unsaved[-1][0] == "agent":
            text = self._unsaved.pop()[1] + text
        self._unsaved.append((speaker, text))
        if limited and self._room <= 0:
            self._unsaved.append(("wakeloop", f"The transcript was cut at {LONGEST_KEPT:,} characters."))

    def take_unsaved(self) -> list[tuple[Speaker, str]]:
        entries, self._unsaved = self._unsaved, []
        return entries


@atomic
def append(s: Services, run_id: str, entries: list[tuple[Speaker, str]]) -> None:
    s.store.transcripts.append(run_id, entries)
