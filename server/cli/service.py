"""`wakeloop service install` and `uninstall`."""

import json
import os
import time
from argparse import Namespace
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from ...hosts.catalog import SETTINGS_VARIABLES
from ...machine.command import own_command
from ...machine.installing.plan import Plan
from ...machine.service import logout_warning, service_plan
from ...scheduler.errors import Refusal
from ...scheduler.home import find_home
from ...scheduler.services import Services
from ...scheduler.store.records import Server
from ...scheduler.text import printable
from ..wiring import with_store

START_SECONDS = 20
CHECK_SECONDS = 150


def service(arguments: Namespace) -> None:
    installing = arguments.action == "install"
    command = [own_command(), "serve", "--host", arguments.host, "--port", str(arguments.port), "--check-agents"]
    plan = service_plan(command if installing else None, Path(find_home()), os.environ, SETTINGS_VARIABLES)
    if installing and not arguments.dry_run:
        _install(arguments, plan)
    else:  # This needs no store, so a bad one cannot keep the service from being removed.
        _show(plan, plan.describe() if arguments.dry_run else plan.apply())


def _show(plan: Plan, lines: Iterable[str]) -> None:
    for line in chain(lines, plan.left):
        print(printable(line), flush=True)
    if not (plan.describe() or plan.left):
        print("The service is not installed.")


def _install(arguments: Namespace, plan: Plan) -> None:
    @with_store
    def run(s: Services, arguments: Namespace) -> None:
        earlier = {server.id for server in s.store.servers.every()}
        _show(plan, plan.apply())
        server = _started(s, earlier)
        print(f"It is serving at {server.url}. To sign in: wakeloop token link")
        problems: dict[str, str | None] = json.loads(server.agent_checks or "{}")
        for agent, problem in problems.items():
            print(printable(f"{agent}: {problem or 'starts inside the service'}"))
        if not problems:
            print("It found no agent on its PATH. Install one, then run this again.")
        if warning := logout_warning():
            print(warning)

    run(arguments)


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
