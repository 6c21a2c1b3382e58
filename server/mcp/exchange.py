"""One HTTP request, and whether its client stayed for the answer."""

from collections.abc import Callable

EXCHANGE = "wakeloop.exchange"


class Exchange:
    def __init__(self) -> None:
        self.answered = False
        self._dropped = False
        self._undo: list[Callable[[], None]] = []

    def if_dropped(self, undo: Callable[[], None]) -> None:
        if self._dropped:
            undo()
        else:
            self._undo.append(undo)

    def end(self) -> None:
        if not (self.answered or self._dropped):
            self._dropped = True
            for undo in self._undo:
                undo()
