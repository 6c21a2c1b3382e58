"""Start an agent for one turn, by whichever protocol it speaks."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import anyio
import anyio.to_thread

from ...machine.command import own_command
from ...machine.process_tree import CannotStart, process_tree, read_tail
from ...scheduler.errors import Refusal
from ...scheduler.ports.agents import Turn, Witness
from ...scheduler.settings import Settings
from ...scheduler.text import as_plain_text
from ..catalog import SESSION_VARIABLES
from .acp_connection import acp_connection
from .acp_session import AcpSession
from .catalog import AgentCatalog
from .plugin_socket import plugin_socket
from .profile import Profile, Start

LONGEST_OUTPUT_BYTES = 20_000
HOLD_SECONDS = 60
_EXPANDED_AS_TYPED = re.compile(r"(?<![\w\\])(?=@\S)|(?<=!)(?=[`{])")
# When serve is started from inside a host, these would send the run's servers and hooks to that host.
_OF_AN_OUTER_HOST = re.compile("|".join([*SESSION_VARIABLES, "WAKELOOP_CONVERSATION", "WAKELOOP_RUN_KEY"]))


class LocalAgentRunner:
    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        self._home = str(settings.home)
        self._environ = {name: value for name, value in environ.items() if not _OF_AN_OUTER_HOST.fullmatch(name)}
        self.catalog = AgentCatalog(settings, environ)

    async def take_turn(self, turn: Turn, witness: Witness) -> str:
        profile = self.catalog.profile(turn.launch.agent)
        environ = self._environ | {"WAKELOOP_RUN": turn.run, "WAKELOOP_HOME": self._home, "PWD": turn.folder}
        try:
            if profile.protocol == "plain":
                return await _run_plain(profile, turn, environ, witness)
            if turn.text_is_untrusted:
                # Agents attach @files and run !`commands` in what a person types, without asking.
                turn = replace(turn, text=_EXPANDED_AS_TYPED.sub("\\\\", turn.text))
            ours = {name: value for name, value in environ.items() if name.startswith("WAKELOOP_")}
            server = {"command": own_command(), "args": ["mcp"], "env": ours | {"WAKELOOP_RUN_KEY": turn.key}}
            with tempfile.TemporaryDirectory(prefix="wakeloop-") as scratch, ExitStack() as undo:
                start = Start(list(profile.command), environ, server, Path(scratch), undo=undo)
                await anyio.to_thread.run_sync(profile.adjust, start, turn)
                session = AcpSession(profile, start, turn, witness)
                try:
                    async with (
                        plugin_socket(start.plugin_socket, session.handle),
                        acp_connection(start.command, turn.folder, start.environ, session.handle) as agent,
                    ):
                        return await session.take_turn(agent)
                finally:
                    session.settle_usage()
        except CannotStart as error:
            raise Refusal(str(error)) from None

    async def check_hold(self, command: tuple[str, ...]) -> str | None:
        output = bytearray()
        try:
            with anyio.fail_after(HOLD_SECONDS):
                async with process_tree(command, self._home, self._environ) as tree:
                    await read_tail(tree.process.stdout, output, 200)
                    status = await tree.wait()
        except (CannotStart, TimeoutError) as error:
            return f"the hold command failed: {str(error) or f'it did not finish in {HOLD_SECONDS} s'}"
        said = " ".join(as_plain_text(output.decode(errors="replace")).split())
        return f"the hold command exited with {status}{f': {said}' if said else ''}" if status else None

    async def check_start(self, profile: Profile) -> str | None:
        """Why an agent does not start here, or None. A plain one would begin work, so it is only looked for."""

        async def ignore(*_: object) -> None:
            pass

        if not self.catalog.is_installed(profile):
            return f"`{profile.command[0]}` is not on the service's PATH"
        try:
            if profile.protocol == "acp":
                async with acp_connection(profile.command, self._home, self._environ, ignore):
                    pass
        except (Refusal, CannotStart) as error:
            return str(error)
        return None


async def _run_plain(profile: Profile, turn: Turn, environ: Mapping[str, str], witness: Witness) -> str:
    reply, errors = bytearray(), bytearray()
    async with process_tree(profile.command, turn.folder, environ, talking=True) as tree:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read_tail, tree.process.stdout, reply, LONGEST_OUTPUT_BYTES)
                tasks.start_soon(read_tail, tree.process.stderr, errors, LONGEST_OUTPUT_BYTES)
                if stdin := tree.process.stdin:
                    with suppress(anyio.BrokenResourceError, ConnectionError):  # It need not read its prompt.
                        async with stdin:
                            await stdin.send(turn.text.encode())
        finally:
            said, complained = (as_plain_text(output.decode(errors="replace")) for output in (reply, errors))
            if said:
                witness.said("agent", said)
            if complained:
                witness.said("tool", complained)
        if status := await tree.wait():
            raise Refusal(f"{profile.name} exited with status {status}. {(complained or said).strip()[-300:]}")
    return said
