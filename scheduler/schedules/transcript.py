"""What was said in a run, kept in the store so that any machine can show it."""

from ..services import Services, atomic
from ..text import storable
from ..time.durations import SECOND
from .ports import Speaker

LONGEST_KEPT = 1_000_000
LONGEST_ENTRY = 20_000
SAVED_AFTER = SECOND


class Transcript:
    """Joins an agent's many small chunks into entries, and saves them in batches."""

    def __init__(self, s: Services, run_id: str) -> None:
        self._s, self._run_id = s, run_id
        self._unsaved: list[tuple[Speaker, str]] = []
        self._room = LONGEST_KEPT

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def add(self, speaker: Speaker, text: str) -> None:
        if self._room <= 0 and speaker in ("agent", "tool"):
            return
        text = storable(text[:LONGEST_ENTRY])
        self._room -= len(text)
        if speaker == "agent" and self._unsaved and self._unsaved[-1][0] == "agent":
            text = self._unsaved.pop()[1] + text
        self._unsaved.append((speaker, text))
        if self._room <= 0 and speaker in ("agent", "tool"):
            self._unsaved.append(("wakeloop", f"The transcript was cut at {LONGEST_KEPT:,} characters."))

    def save(self) -> None:
        if self._unsaved:
            _append(self._s, self._run_id, self._unsaved)
            self._unsaved = []


@atomic
def _append(s: Services, run_id: str, entries: list[tuple[Speaker, str]]) -> None:
    last = s.store.value("SELECT MAX(number) FROM transcripts WHERE run = ?", run_id) or 0
    for number, (speaker, text) in enumerate(entries, last + 1):
        s.store.run("INSERT INTO transcripts VALUES (?, ?, ?, ?)", run_id, number, speaker, text)


def read_transcript(s: Services, run_id: str) -> list[dict[str, str]]:
    entries: list[dict[str, str]] = []
    for speaker, text in s.store.run("SELECT speaker, text FROM transcripts WHERE run = ? ORDER BY number", run_id):
        if speaker == "agent" and entries and entries[-1]["speaker"] == "agent":
            entries[-1]["text"] += text
        else:
            entries.append({"speaker": speaker, "text": text})
    return entries
