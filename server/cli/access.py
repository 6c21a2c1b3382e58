"""`token` and `move-store`."""

import os
from argparse import Namespace
from contextlib import closing
from dataclasses import replace

from ...machine.project import find_project
from ...scheduler.access import tokens
from ...scheduler.delivery import conversations
from ...scheduler.errors import Refusal
from ...scheduler.schedules.servers import interrupt_abandoned, is_served
from ...scheduler.services import Services
from ...scheduler.store.moving import copy_store
from ...scheduler.store.records import Server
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
        tokens.revoke(s, name)
        report(arguments.json, {"name": name}, f"Revoked {name}.")
    elif action == "link":
        server = s.store.first(Server, "TRUE ORDER BY machine <> ?", s.machine)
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
    listed = [(each.name, each.repo, iso(each.created_at, s.settings.zone_name)) for each in tokens.named(s)]
    if as_json:
        print_json([{"name": name, "repo": repo, "createdAt": created} for name, repo, created in listed])
    else:
        rows = [(name, repo or "everything", to_the_second(created)) for name, repo, created in listed]
        print_table(("NAME", "REACHES", "CREATED"), rows, "No tokens.")


@with_store
def move_store(target: Services, arguments: Namespace) -> None:
    path = target.settings.home / SQLITE_FILE
    if target.settings.database_url is None or not path.exists():
        raise Refusal(f"This copies {path} into the database at database_url. It needs both; set database_url first.")
    source = open_services(replace(target.settings, database_url=None))
    with closing(source.store.database):
        interrupt_abandoned(source)
        conversations.close_abandoned(source)
        if is_served(source) or source.store.run("SELECT 1 FROM conversations WHERE node IS NOT NULL"):
            raise Refusal(
                f"{path} is in use, and would go on firing. Close your hosts and stop `wakeloop serve` first."
            )
        copied = copy_store(source.store.database, target.store.database)
    done = f"Copied {copied['jobs']} jobs and {copied['runs']} runs. {path} is unchanged, and no longer used."
    report(arguments.json, copied, done)
