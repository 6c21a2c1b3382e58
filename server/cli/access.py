"""`token` and `move-store`."""

import os
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from typing import cast

from ...machine.project import find_project
from ...scheduler.access import tokens
from ...scheduler.delivery import conversations
from ...scheduler.errors import Refusal
from ...scheduler.schedules.servers import interrupt_abandoned
from ...scheduler.services import Services
from ...scheduler.store.moving import copy_store
from ...scheduler.store.sqlite import Sqlite
from ...scheduler.time.instants import iso
from ..wiring import SQLITE_FILE, open_services, with_store
from .output import print_json, print_table, report, to_the_second


@with_store
def token(s: Services, arguments: Namespace) -> None:
    action, name = arguments.action, arguments.name
    if (action in ("create", "revoke")) != bool(name) or (arguments.repo is not None and action != "create"):
        raise Refusal("Use `wakeloop token` with: create NAME [--repo DIR], revoke NAME, list, link or sign-out.")
    if action == "create":
        if arguments.repo is not None and not os.path.isdir(arguments.repo):
            raise Refusal(f"--repo {arguments.repo!r} is not a folder. Give the repo's path on the server.")
        repo = arguments.repo and find_project(arguments.repo)
        secret = tokens.create(s, name, repo)
        report(arguments.json, {"name": name, "repo": repo, "token": secret}, secret)
    elif action == "revoke":
        ended = tokens.revoke(s, name)
        report(
            arguments.json,
            {"name": name, "jobsEnded": ended},
            f"Revoked {name}.{f' Jobs ended with it: {ended}.' * bool(ended)}",
        )
    elif action == "link":
        server = min(s.store.servers.every(), key=lambda each: each.machine != s.machine, default=None)
        if server is None:
            raise Refusal("Nothing is serving. Start `wakeloop serve`, which prints a link itself.")
        link = tokens.sign_in_link(s, server.url)
        report(arguments.json, {"link": link}, link)
    elif action == "sign-out":
        tokens.sign_out_everyone(s)
        report(arguments.json, {}, "Every browser is signed out.")
    else:
        _list(s, arguments.json)


def _list(s: Services, as_json: bool) -> None:
    listed = [(each.name, each.repo, iso(each.created_at, s.settings.zone_name)) for each in s.store.tokens.named()]
    if as_json:
        print_json([{"name": name, "repo": repo, "createdAt": created} for name, repo, created in listed])
    else:
        rows = [(name, repo or "everything", to_the_second(created)) for name, repo, created in listed]
        print_table(("NAME", "REACHES", "CREATED"), rows, "No tokens.")


@with_store
def move_store(target: Services, arguments: Namespace) -> None:
    path, url = target.settings.home / SQLITE_FILE, target.settings.database_url
    if url is None or not path.exists():
        raise Refusal(f"This copies {path} into the database at database_url. It needs both; set database_url first.")
    from ...scheduler.store.postgres import describe_database

    source = open_services(replace(target.settings, database_url=None))
    with closing(source.store):
        interrupt_abandoned(source)
        conversations.close_abandoned(source)
        if source.is_served() or source.store.conversations.nodes_by_id():
            raise Refusal(
                f"{path} is in use, and would go on firing. Close your hosts and stop `wakeloop serve` first."
            )
        copied = copy_store(cast(Sqlite, source.store.database), target.store.database, describe_database(url))
    done = f"Copied {copied['jobs']} jobs and {copied['runs']} runs. {path} keeps its data, but refuses to be used."
    report(arguments.json, copied, done, "Put database_url in config.toml, so that every host and the service find it.")
