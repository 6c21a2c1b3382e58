"""`wakeloop service install` and `uninstall`."""

import json
import os
import time
from argparse import Namespace

from ...machine.command import own_command
from ...machine.service import logout_warning, service_changes
from ...scheduler.errors import Refusal
from ...scheduler.services import Services
from ...scheduler.store.records import Server
from ...scheduler.text import printable
from ..wiring import with_store

START_SECONDS = 20
CHECK_SECONDS = 150


@with_store
def service(s: Services, arguments: Namespace) -> None:
    installing = arguments.action == "install"
    command = [own_command(), "serve", "--host", arguments.host, "--port", str(arguments.port), "--check-agents"]
    earlier = {server.id for server in s.store.servers.every()}
    changes = service_changes(command if installing else None, s.settings.home, os.environ)
    for change in changes:
        if lines := change.describe():
            print(*map(printable, lines), sep="\n", flush=True)
            if not arguments.dry_run:
                change.apply()
    if not changes:
        print("The service is not installed.")
    if installing and not arguments.dry_run:
        server = _started(s, earlier)
        print(f"It is serving at {server.url}. To sign in: wakeloop token link")
        problems: dict[str, str | None] = json.loads(server.agent_checks or "{}")
        for agent, problem in problems.items():
            print(printable(f"{agent}: {problem or 'starts inside the service'}"))
        if not problems:
            print("It found no agent on its PATH. Install one, then run this again.")
        if warning := logout_warning():
            print(warning)


def _started(s: Services, earlier: set[str]) -> Server:
    """The service's own server, once it has tried each agent."""
    began = time.monotonic()
    while True:
        server = next(
            (each for each in s.store.servers.every() if each.machine == s.machine and each.id not in earlier), None
        )
        if server and server.agent_checks:
            return server
        if time.monotonic() - began > (CHECK_SECONDS if server else START_SECONDS):
            raise Refusal(
                "The service was installed but is not serving; its port may be taken. See `journalctl --user -u "
                f"wakeloop`, or on macOS {s.settings.home / 'serve.log'}."
            )
        time.sleep(0.2)
