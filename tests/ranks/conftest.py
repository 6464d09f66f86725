import signal

import pytest
from jobs import Jobs


@pytest.fixture(scope="session", autouse=True)
def children_get_default_signals():
    """Under nohup or `&` a child would inherit an ignored signal, but exec resets a handled one."""
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def jobs(tmp_path):
    made = Jobs(tmp_path)
    yield made
    for process in made.started:
        process.end()
