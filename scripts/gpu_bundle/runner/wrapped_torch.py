"""A PyTorch model with hotrow's tables against the plain one."""

import re
import sys
from dataclasses import replace

from runner.host import BUNDLE, WITH_LIBRARIES
from runner.processes import Command, Outcome
from runner.session import Session

TESTS = ["-m", "pytest", "-q", "-p", "no:cacheprovider", BUNDLE / "python/test_same_training.py"]
TORCHRUN = ["-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def run_tests(session: Session, name: str, arguments: list[object], chosen: str) -> None:
    variables = {
        "PYTHONPATH": BUNDLE / "python",
        "HOTROW_TEST_DEVICE": session.platform.device,
        "GLOO_SOCKET_IFNAME": "lo",
        # The host's own plug-ins take seconds to import.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
    }
    chosen = "checkpoints and resident" if session.is_rehearsal else chosen
    words = [WITH_LIBRARIES, "--no-toolkit", sys.executable, *arguments, "-k", chosen]
    finished = session.processes.run(Command(name, words, variables))
    tallies = re.findall(r"\d+ passed.*", finished.output)
    if finished.outcome is Outcome.PASSED and not tallies:
        finished = replace(finished, outcome=Outcome.FAILED)
    session.report(finished, tallies[-1] if tallies else "")


def torch(session: Session) -> None:
    run_tests(session, "torch", TESTS, "")
    if session.cards < 2:
        session.table.add("torch-ranks", Outcome.SKIPPED, 0, "it needs a second GPU")
        return
    # After a failure on one rank, the ranks would be out of step.
    run_tests(session, "torch-ranks", [*TORCHRUN, *TESTS, "-x"], "sgd or checkpoints")
