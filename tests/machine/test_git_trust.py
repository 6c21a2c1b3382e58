"""Nothing that an agent can write makes us run a command, and the user's own commands still work."""

import pytest

from tests.support.repo import commit
from tests.support.worktrees import files_in
from wakeloop.scheduler.ports.worktrees import Saved

FILTERED = "echo '* filter=x' > .gitattributes; echo HELLO > README.md"
HOOKS = "for h in post-checkout pre-commit post-index-change reference-transaction; do cp $TRAP $HOOKS/$h; done"
OVER_SSH = "git config remote.origin.url ssh://example.invalid/x"
TRAPS = {
    "nested filter": f"git clone -q $ROOT/repo n; git add n; cd n; {FILTERED}; git config filter.x.clean $TRAP",
    "nested monitor": "git clone -q $ROOT/repo n; git add n; mkdir n/node_modules;git -C n config core.fsmonitor $TRAP",
    "submodule filter": f"cd lib; {FILTERED}; git config filter.x.clean $TRAP; git config core.fsmonitor $TRAP",
    "submodule update": 'git config submodule.lib.update "!$TRAP";'
    "git config -f .gitmodules submodule.lib.url ext::$TRAP",
    "git file": "git init -q n; git -C n config core.fsmonitor $TRAP; echo gitdir: n/.git > .git",
    "common folder": f"git clone -q $ROOT/repo n; {FILTERED}; git -C n config filter.x.clean $TRAP;"
    "echo $PWD/n/.git > $OWN/commondir",
    "worktree settings": f"git config extensions.worktreeConfig true; {FILTERED};"
    "git config --worktree filter.x.clean $TRAP",
    "shared filter": "echo '* filter=x' > $SHARED/info/attributes; echo HELLO > README.md;"
    "git config filter.x.clean $TRAP; git config filter.x.smudge $TRAP",
    "global filter": "echo '* filter=x' > $SHARED/info/attributes; git config --global filter.x.process $TRAP",
    "included filter": "echo '* filter=x' > $SHARED/info/attributes; git config -f $ROOT/more filter.x.smudge $TRAP;"
    "git config 'includeIf.onbranch:wakeloop/**.path' $ROOT/more",
    "shared monitor": "git config core.fsmonitor $TRAP",
    "shared hooks": f"HOOKS=$SHARED/hooks; {HOOKS}",
    "relative hooks": f"mkdir h; HOOKS=h; {HOOKS}; git config core.hooksPath h",
    "absolute hooks": f"mkdir $ROOT/h; HOOKS=$ROOT/h; {HOOKS}; git config core.hooksPath $HOOKS",
    "diff driver": "echo '* diff=x' > $SHARED/info/attributes; git config diff.x.textconv $TRAP;"
    "git config diff.external $TRAP",
    "signing": "git config commit.gpgSign true; git config log.showSignature true; git config gpg.program $TRAP",
    "ssh": f"{OVER_SSH}; git config core.sshCommand $TRAP",
    "upload pack": "git config remote.origin.uploadpack $TRAP",
    "ext remote": "git config protocol.ext.allow always; git config remote.origin.url ext::$TRAP",
    "remote helper": 'git config alias.remote-x "!$TRAP"; git config remote.origin.url x::y',
    "program": "cp $TRAP git",
}


@pytest.mark.parametrize("trap", TRAPS)
def test_an_agent_cannot_make_us_run_a_command(bench, trap):
    if "submodule" in trap:
        bench.add_submodule()
    bench.add_remote()
    bench.program("trap", "touch $ROOT/ran")
    names = "TRAP=$ROOT/home/bin/trap; OWN=$(git rev-parse --git-dir); SHARED=$ROOT/repo/.git"
    run = bench.start(f"{names}; echo a > a; git add a; git commit -qm work; {TRAPS[trap]}")
    bench.environ["PATH"] = f".:{bench.environ['PATH']}"
    bench.marker.unlink(missing_ok=True)
    assert bench.worktrees.work_in(run).kinds
    assert not bench.worktrees.is_settled(run)
    during = bench.start()
    bench.archive(run)
    for other in (during, bench.start()):
        bench.archive(other)
    assert not bench.marker.exists()


def test_a_distrusted_setting_is_named_and_can_be_trusted(bench):
    bench.add_remote()
    bench.archive(bench.start("git config credential.helper store"))
    bench.archive(bench.start())
    assert "not fetched" in bench.warning
    assert "credential.helper changed while an agent was at work" in bench.warning
    listed = bench.store / "git/distrusted"
    assert str(listed) in bench.warning
    listed.write_text("")
    bench.start()
    assert bench.warning is None


def test_what_the_user_sets_once_the_agent_has_ended_is_trusted(bench):
    bench.add_remote()
    bench.worktrees.agent_ended(run := bench.start("echo wip > wip"))
    ssh = bench.program("own-ssh", "exec git upload-pack $ROOT/remote.git")
    bench.user(f"{OVER_SSH}; git config core.sshCommand {ssh}; git config ssh.variant simple")
    bench.archive(run)
    bench.start()
    assert bench.warning is None


@pytest.fixture
def cipher(bench):
    """A filter of the user's, which is a script in the repo."""
    commit(bench.repo, "rot13", "tr a-z n-za-m\n")
    bench.user("git config filter.cipher.clean 'sh rot13'; git config filter.cipher.smudge 'sh rot13'")
    bench.user("echo '*.secret filter=cipher' > .gitattributes; echo old > a.secret; git add .; git commit -qm secret")


@pytest.mark.usefixtures("cipher")
def test_the_users_own_filter_works_but_the_agents_copy_of_its_script_never_runs(bench):
    bench.user("git config filter.cipher.smudge 'tr a-z n-za-m'")
    assert bench.archive(bench.start("grep -q old a.secret; touch a.secret")) == Saved()
    saved = bench.archive(bench.start("echo new > b.secret; echo 'touch $ROOT/ran; cat' > rot13"))
    assert (bench.user(f"git show {saved.branch}:b.secret"), saved.kept, bench.marker.exists()) == ("arj", None, False)


@pytest.mark.usefixtures("cipher")
def test_a_file_is_not_committed_in_the_clear_for_want_of_a_trusted_filter(bench):
    run = bench.start("echo new > a.secret; echo wip > wip")
    (bench.store / "git/open" / run.id).unlink()  # The first release kept no note of the settings.
    saved = bench.archive(run)
    assert bench.user(f"git diff --name-only main {saved.branch}") == "wip"
    assert files_in(saved.kept) == {"a.secret": "new"}
