"""The peers of a process that has no store."""

from collections.abc import Callable


class NoPeers:
    def is_alive(self, node: str) -> bool:
        return False

    def signal(self, node: str, topic: str) -> None:
        pass

    def join(self) -> str:
        return "alone"

    def register(self, *, present: bool) -> None:
        pass

    async def listen(self, on_signal: Callable[[str], None]) -> None:
        pass

    def leave(self) -> None:
        pass
