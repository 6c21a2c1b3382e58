import pytest

from tests.support.process import ServeProcess, wakeloop
from tests.support.repo import AGENTS, make_repo


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/config.toml").write_text(AGENTS)
    return make_repo(tmp_path / "project")


@pytest.fixture
def server(repo):
    with ServeProcess() as server:
        yield server


@pytest.fixture
def token(repo):
    return wakeloop("token", "create", "tests").stdout.strip()
