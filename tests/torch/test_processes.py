"""What needs new processes: ranks under torchrun, and the order of imports."""

import os
import subprocess
import sys
from pathlib import Path

import hotrow
import pytest

HERE = Path(__file__).parent
ENVIRONMENT = {
    **os.environ,
    "PYTHONPATH": str(Path(hotrow.__file__).parents[1]),
    "GLOO_SOCKET_IFNAME": "lo",
}
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--nnodes=1",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]


def python(*arguments):
    result = subprocess.run(
        [sys.executable, *arguments], env=ENVIRONMENT, capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(("ranks", "chosen"), [(2, ""), (3, "sgd-accumulated")])
def test_the_same_training_on_ranks(ranks, chosen):
    tests = [HERE / "test_same_training.py", "-q", "-x", "-p", "no:cacheprovider", "-k", chosen]
    assert (
        python(*TORCHRUN, f"--nproc-per-node={ranks}", "-m", "pytest", *tests).count(" passed")
        == ranks
    )


@pytest.mark.parametrize("order", ["hotrow, pyarrow, torch", "torch, pyarrow, hotrow"])
def test_one_process_with_pytorch_and_pyarrow(order):
    script = f"""
import {order}
torch.set_num_threads(1)
x = torch.randn(2000)
table = pyarrow.table({{"x": x.numpy(), "label": (x > 0).numpy()}})
assert hotrow.Classifier(verbose=False, threads=2).fit(table).evaluate(table)["auroc"] > 0.99
assert (torch.ones(99, 99) @ torch.ones(99, 99)).mean() == 99 and torch.get_num_threads() == 1
print(len({{line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}}))
"""
    assert python("-c", script) == "1\n"


def test_forked_processes_train_their_own_spilled_rows_on_several_threads():
    script = """
import hotrow.torch, os, signal, torch
torch.set_num_threads(2)
table = torch.nn.Embedding(50_000, 16)
first = table.weight.detach().clone()
optimizer = torch.optim.SGD(table.parameters(), lr=1)
model, _ = hotrow.torch.accelerate(table, optimizer, memory_budget="1MiB", verbose=False)

def lower_all(amount):
    for ids in torch.arange(50_000).split(5000):
        optimizer.zero_grad()
        (amount * model(ids)).sum().backward()
        optimizer.step()
    first.sub_(amount)

def is_right():
    return torch.equal(model.state_dict()["weight"], first)

for turn in range(4):
    wait, go = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(120)
        os.read(wait, 1)
        was_right = is_right()
        lower_all(3)
        os._exit(0 if was_right and is_right() else 1)
    lower_all(1)
    os.write(go, b"x")
    print(os.waitpid(child, 0)[1], is_right())
"""
    assert python("-c", script) == "0 True\n" * 4
