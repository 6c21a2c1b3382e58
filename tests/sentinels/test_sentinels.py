"""The sentinels and loop.md."""

import os

import pytest

from tests.support.repo import commit, make_repo

pytestmark = pytest.mark.anyio


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.fixture
async def fire(world, agent):
    """Fire a sentinel job once more, and give the text under its label."""
    await agent.create("<<autonomous-loop>>", every="1m")

    async def once():
        agent.heard.clear()
        await world.jump(60)
        return agent.texts[0].partition("\n")[2] if agent.heard else None

    return once


async def test_the_built_in_prompts(world, agent, fire, snapshot):
    assert await fire() == snapshot(name="fixed")
    await agent.wake_in(60, "<<autonomous-loop-dynamic>>")
    assert {job["prompt"] for job in await agent.jobs()} == {"<<autonomous-loop>>", "<<autonomous-loop-dynamic>>"}
    await world.jump(60)
    assert max(agent.texts, key=len).partition("\n")[2] == snapshot(name="dynamic")


async def test_loop_md_is_looked_up_in_order_each_time(world, fire):
    for root, folder in [(world.home, ".claude"), (world.home, ".agents"), (world.project, ".claude")]:
        write(root / folder / "loop.md", f"from {root.name}/{folder}")
        assert await fire() == f"from {root.name}/{folder}"
    first = write(world.project / ".agents/loop.md", "first choice")
    assert await fire() == "first choice"
    write(first, b"\xef\xbb\xbf \r\n")
    assert await fire() == "from project/.claude"


async def test_a_custom_loop_still_learns_how_to_pace_itself(world, agent):
    write(world.project / ".agents/loop.md", "Watch the release branch.")
    await agent.wake_in(60, "<<autonomous-loop-dynamic>>")
    await world.jump(60)
    assert "Watch the release branch.\n\nThis loop sets its own pace" in agent.texts[0]


async def test_a_file_saved_on_windows_reads_like_a_clean_one(world, fire):
    write(world.project / ".agents/LOOP.md", "\ufeffone\r\ntwo é\r\n")
    assert await fire() == "one\ntwo é"


async def test_a_long_file_is_cut_on_a_character_boundary(world, fire):
    path = write(world.project / ".agents/loop.md", "a" + "é" * 20_000)
    assert await fire() == "a" + "é" * 12_499 + f"\n\n[loop.md was cut at 25,000 bytes; the rest is in {path}.]"
    write(path, "é" * 12_500)
    assert await fire() == "é" * 12_500


async def test_links_that_stay_in_the_project_or_start_at_home_are_followed(world, fire):
    (world.home / ".agents").mkdir()
    (world.home / ".agents/loop.md").symlink_to(write(world.root / "dotfiles.md", "from dotfiles"))
    assert await fire() == "from dotfiles"
    (world.project / ".agents").mkdir()
    (world.project / ".agents/loop.md").symlink_to(write(world.project / "notes.md", "from notes"))
    assert await fire() == "from notes"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path, secret: path.symlink_to(secret), "link out of the project"),
        (lambda path, secret: (path.parent.rmdir(), path.parent.symlink_to(secret.parent)), "link out of the project"),
        (lambda path, secret: path.mkdir(), "not a regular file"),
        (lambda path, secret: os.mkfifo(path), "not a regular file"),
        (lambda path, secret: path.symlink_to(path), "not a regular file"),
        (lambda path, secret: path.write_bytes("café".encode("latin-1")), "not UTF-8"),
        (lambda path, secret: path.write_bytes("hello".encode("utf-16-le")), "not UTF-8"),
    ],
)
async def test_an_unsafe_file_fails_the_run_and_the_job_recovers(world, fire, spoil, cause):
    folder = world.project / ".agents"
    folder.mkdir()
    spoil(folder / "loop.md", write(world.root / "private/loop.md", "SECRET"))
    assert await fire() is await fire() is None
    assert [(run["state"], cause in run["reason"]) for run in world.cli("runs")] == [("failed", True)] * 2
    assert len(world.notifications) == 1
    folder.rename(world.root / "spoiled")
    assert "maintenance pass" in await fire()


@pytest.mark.parametrize(
    ("link", "target", "secret"),
    [
        (".agents/loop.md", "../.env", ".env"),
        (".agents/loop.md", "../.git/config", None),
        (".agents/loop.md", "../.git/notes.md", ".git/notes.md"),
        (".agents/loop.md", "../CLAUDE.local.md", "CLAUDE.local.md"),
        (".agents/loop.md", "../untracked.md", "untracked.md"),
        (".agents/loop.md", "../*.md", "*.md"),
        (".agents/loop.md", "../tracked-link.md", ".env"),
        (".agents", "private", "private/loop.md"),
    ],
)
async def test_a_link_to_what_git_does_not_share_is_never_sent(world, fire, link, target, secret):
    (world.project / link).parent.mkdir(exist_ok=True)
    (world.project / link).symlink_to(target)
    (world.project / "tracked-link.md").symlink_to(".env")
    commit(make_repo(world.project), ".gitignore", ".env\n*.local.md\nprivate/\n")
    if secret:
        write(world.project / secret, "SECRET")
    assert await fire() is None
    assert [(run["state"], "may be private" in run["reason"]) for run in world.cli("runs")] == [("failed", True)]


async def test_a_link_to_tracked_markdown_or_to_the_other_folder_is_followed(world, fire):
    commit(make_repo(world.project), "docs/the loop.md", "from docs")
    (world.project / ".agents").symlink_to(".claude")
    path = write(world.project / ".claude/loop.md", "not committed")
    assert await fire() == "not committed"
    path.unlink()
    path.symlink_to("../docs/the loop.md")
    assert await fire() == "from docs"


async def test_outside_git_a_link_reaches_only_markdown(world, fire):
    (world.project / ".agents").mkdir()
    (world.project / ".agents/loop.md").symlink_to(write(world.project / ".env", "SECRET"))
    assert await fire() is None
