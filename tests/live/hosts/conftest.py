from contextlib import ExitStack, closing

import pytest

from tests.live.hosts.lab import WAKELOOP, Lab


@pytest.fixture
def labs():
    with ExitStack() as stack:
        yield lambda host, **options: stack.enter_context(closing(Lab(host, **options)))


@pytest.fixture
def registered(labs, host):
    """A host that has the server and nothing else."""
    return labs(host, registered=True)


@pytest.fixture
def installed(labs, host):
    """A host that `wakeloop install` alone has set up."""
    lab = labs(host)
    lab.run(WAKELOOP, "install", lab.host, "--allow-tools")
    return lab
