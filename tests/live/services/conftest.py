import shutil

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


@pytest.fixture
def page(server):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_context().new_page()
        surprises = []
        page.on("pageerror", lambda error: surprises.append(error))
        page.on("dialog", lambda dialog: surprises.append(dialog))
        page.on("request", lambda request: request.url.startswith(server.url) or surprises.append(request.url))
        yield page
        assert surprises == []
