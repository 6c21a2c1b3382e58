"""Whether a run has left work, and whether that work has since been merged."""

import json
from contextlib import suppress
from typing import NamedTuple

from ...scheduler.errors import Refusal
from ...scheduler.ports.worktrees import Work
from ...scheduler.text import printable
from .commands import NETWORK_SECONDS, Git
from .commits import Commits, Place
from .site import Site
from .uncommitted import find_changes

MOST_COMMITS_COMPARED = 500
MOST_PATHS_NAMED = 500


class PullRequest(NamedTuple):
    url: str
    state: str
    head: str


def has_uncommitted(site: Site, commits: Commits) -> bool:
    with site.scratch() as scratch:
        return bool(find_changes(site, scratch, commits.head))


def work_in(site: Site) -> Work:
    commits, kinds, where = Commits(site), list[str](), list[str]()
    if is_changed := has_uncommitted(site, commits):
        kinds.append("uncommitted or untracked changes")
    places, told = commits.places(), set[str]()
    for place in places:
        if not place.commits <= told:
            told |= place.commits
            count, name = len(place.commits), place.branch or commits.pin(place.tip)
            on = name if place.branch else f"a detached HEAD ({name})"
            kinds.append(f"{count} commit{'s' * (count > 1)} beyond {site.base} on {on}")
            where.append(name)
    for stash in commits.stashes():
        where.append(commits.pin(stash.commit, "stash-"))
        kinds.append(f"a stash ({stash.name}, kept as {where[-1]})")
    commits.pin_strays()  # A run can stay open for longer than a reflog lasts.
    for branch in _branches(site, places):
        if _is_pushed(site, branch):
            try:
                kinds += [f"a pull request ({request.url})" for request in _pull_requests(site.git, branch)]
            except Refusal as refusal:
                kinds.append(f"a pushed branch that may have a pull request ({refusal})")
    if is_changed and commits.head_branch in commits.branches:
        where.append(commits.head_branch or site.branch)
    if not kinds:
        return Work()
    return Work(tuple(map(printable, kinds)), printable(where[0]) if where else site.branch)


def is_settled(site: Site) -> bool:
    commits = Commits(site)
    if has_uncommitted(site, commits) or commits.stashes():
        return False
    places, requests = commits.places(), list[PullRequest]()
    for branch in _branches(site, places):
        # Once a branch is deleted from its remote, nothing here need show that it was ever pushed.
        if site.bases.remotes and (places or _is_pushed(site, branch)):
            with suppress(Refusal):  # Without gh, git still sees a merge.
                requests += _pull_requests(site.git, branch)
    if any(request.state == "OPEN" for request in requests):
        return False
    heads = [head for request in requests if request.state == "MERGED" and (head := site.git.commit(request.head))]
    if all(_is_merged(site, place, commits.base_tips, heads) for place in places):
        return True
    with suppress(Refusal):
        site.bases.find(site.base)
    tips = site.bases.tips(site.base)
    return tips != commits.base_tips and all(_is_merged(site, place, tips, heads) for place in places)


def _is_merged(site: Site, place: Place, base_tips: list[str], merged_heads: list[str]) -> bool:
    git, known = site.git, [site.base_commit, *base_tips]
    if not (left := place.commits.intersection(git.commits([place.tip], beyond=[*known, *merged_heads]))):
        return True
    # A squash or a rebase makes new commits, so look for the same changes instead.
    if not (arrived := git.commits(base_tips, beyond=[site.base_commit, place.tip])[-MOST_COMMITS_COMPARED:]):
        return False
    if not (fork := git.attempt("merge-base", place.tip, *known)):
        return False
    paths = git.records("diff-tree", "-r", "--name-only", "-z", fork, place.tip)
    landed = set(_patch_ids(git, arrived, paths))
    squashed, rebased = _patch_ids(git, [f"{place.tip} {fork}"], paths), _patch_ids(git, list(left), paths)
    return bool(landed.intersection(squashed)) or (len(rebased) == len(left) and landed.issuperset(rebased))


def _patch_ids(git: Git, commits: list[str], paths: list[str]) -> list[str]:
    """One for each commit that changes anything. A commit may be followed by the one to compare it with."""
    options = ("--patch", "--full-index", "--unified=0", "--no-ext-diff", "--no-textconv")
    within = [f":(literal){path}" for path in paths] if len(paths) <= MOST_PATHS_NAMED else []
    asked = "".join(f"{commit}\n" for commit in commits)
    patches = git.attempt("diff-tree", "--stdin", *options, "--", *within, stdin=asked) or ""  # A partial clone fails.
    return git("patch-id", "--stable", stdin=f"{patches}\n").split()[::2]


def _branches(site: Site, places: list[Place]) -> list[str]:
    return list(dict.fromkeys([site.branch, *(place.branch for place in places if place.branch)]))


def _is_pushed(site: Site, branch: str) -> bool:
    is_followed = f"branch.{branch}.remote" in site.trust.values
    return is_followed or bool(site.git("for-each-ref", f"refs/remotes/*/{branch}"))


def _pull_requests(git: Git, branch: str) -> list[PullRequest]:
    asking = ["gh", "pr", "list", "--head", branch, "--state", "all", "--json", "url,state,headRefOid"]
    try:
        listed = json.loads(git.run(asking, seconds=NETWORK_SECONDS))
        return [PullRequest(*(str(request.get(key)) for key in ("url", "state", "headRefOid"))) for request in listed]
    except (ValueError, TypeError, AttributeError):
        raise Refusal("gh gave an answer that could not be read") from None
