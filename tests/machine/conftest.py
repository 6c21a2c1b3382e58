import pytest

from tests.support.worktrees import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
