"""Starts hotrow in real processes, watches them, and reads what they save."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).parents[2]
HOTROW = ROOT / "build" / "hotrow"
MODEL = (
    "--embedding_dim 4 --dense_arch_layer_sizes 8,4 --over_arch_layer_sizes 8,1 "
    "--device cpu --precision fp32 --threads 1"
)
ENDLESS = "--num_embeddings 300 --adagrad --limit_train_batches 1000000000 --print_progress=false"
LAUNCH_PREFIXES = (
    "RANK",
    "WORLD_SIZE",
    "LOCAL_",
    "MASTER_",
    "SLURM_",
    "OMPI_",
    "PMI_",
    "MPI_",
    "TORCHELASTIC_",
)
CLEAN_ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(LAUNCH_PREFIXES)}


def need(is_there, what):
    """Skips the test without it, unless `make test-launchers` has promised that it is there."""
    if not is_there:
        (pytest.fail if os.environ.get("HOTROW_LAUNCHERS") else pytest.skip)(f"needs {what}")


def need_program(name):
    path = shutil.which(name, path=f"{ROOT}/.venv/bin:{os.environ['PATH']}:/usr/sbin")
    need(path, name)
    return path


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never came"
        time.sleep(0.01)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def rank_variables(rank, ranks, port, host="127.0.0.1", local_ranks=None):
    local_ranks = local_ranks or ranks
    return {
        "RANK": rank,
        "WORLD_SIZE": ranks,
        "LOCAL_RANK": rank % local_ranks,
        "LOCAL_WORLD_SIZE": local_ranks,
        "MASTER_ADDR": host,
        "MASTER_PORT": port,
    }


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(pid):
    try:
        lists = [task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    children = [int(child) for text in lists for child in text.split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


class Process:
    """A command in the background, with both of its outputs in one log."""

    def __init__(self, words, directory, log_path, variables, **options):
        self.log_path = log_path
        self.known = set()
        environment = CLEAN_ENVIRONMENT | {name: str(value) for name, value in variables.items()}
        with log_path.open("w") as log:
            self.popen = subprocess.Popen(
                [str(word) for word in words],
                cwd=directory,
                env=environment,
                stdout=log,
                stderr=log,
                **{"stdin": subprocess.DEVNULL, **options},
            )

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for(self, text, times=1):
        wait_until(lambda: self.log.count(text) >= times or self.popen.poll() is not None, 90)
        assert self.log.count(text) >= times, self.log

    def wait(self, status=0, seconds=90):
        assert self.popen.wait(seconds) == status, self.log
        return self.log

    def ranks(self):
        """The process id of each rank below this one."""
        found = {}
        for pid in descendants(self.popen.pid):
            self.known.add(pid)
            if Path(f"/proc/{pid}/exe").resolve() != HOTROW.resolve():
                continue
            entries = Path(f"/proc/{pid}/environ").read_text().split("\0")
            variables = dict(entry.partition("=")[::2] for entry in entries)
            names = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
            found[next(int(variables[name]) for name in names if name in variables)] = pid
        return found

    def end(self):
        alive = [self.popen.pid, *descendants(self.popen.pid)] if self.popen.poll() is None else []
        for pid in filter(is_running, {*alive, *self.known}):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.popen.wait()


class Jobs:
    """Runs commands in a directory that has train.tsv (482 rows) and val.tsv (101)."""

    def __init__(self, directory):
        self.directory = directory
        self.started = []
        for name, rows in (("train", 482), ("val", 101)):
            self.start([HOTROW, "generate", f"{name}.tsv", "--rows", rows, "--seed", rows]).wait()

    def start(self, words, variables=None, **options):
        log_path = self.directory / f"log-{len(self.started)}"
        self.started.append(Process(words, self.directory, log_path, variables or {}, **options))
        return self.started[-1]

    def train(self, flags, variables=None, before=(), **options):
        words = [*before, HOTROW, "train", *MODEL.split(), *flags.split()]
        return self.start(words, variables, **options)

    def summary(self, run):
        return json.loads((self.directory / run / "summary.json").read_text())

    def losses(self, run):
        lines = map(json.loads, (self.directory / run / "metrics.jsonl").read_text().splitlines())
        return [
            (line["split"], line["step"], line.get("loss", line.get("logloss"))) for line in lines
        ]

    def weights(self, run):
        """Every tensor, with each table's shards put together in the order of its rows."""
        parts = defaultdict(list)
        for path in sorted((self.directory / run / "model").glob("*.safetensors")):
            for name, values in load_file(path).items():
                parts[name].append(values)
        tensors = {name: np.concatenate(values) for name, values in parts.items()}
        for name in [name for name in tensors if name.endswith(".row_ids")]:
            order = np.argsort(tensors[name])
            for key in (name, name.replace(".row_ids", ".rows")):
                tensors[key] = tensors[key][order]
        return tensors

    def assert_same_run(self, run, reference, tolerance=0):
        got, want = self.weights(run), self.weights(reference)
        assert got.keys() == want.keys()
        for name, values in want.items():
            bound = tolerance * np.abs(values).max() if values.dtype == np.float32 else 0
            assert got[name].shape == values.shape, name
            assert np.all(np.abs(got[name] - values) <= bound), name
        got, want = self.losses(run), self.losses(reference)
        assert [line[:2] for line in got] == [line[:2] for line in want]
        assert all(abs(a[2] - b[2]) <= tolerance for a, b in zip(got, want, strict=True))


def assert_unbound(job, variable):
    """Each thread of both ranks may use all of the cores that this process may."""
    job.wait_for(": throughput")
    assert f"not bound as {variable} asks" in job.log
    ranks = job.ranks()
    assert len(ranks) == 2
    for pid in ranks.values():
        for thread in Path(f"/proc/{pid}/task").iterdir():
            assert os.sched_getaffinity(int(thread.name)) == os.sched_getaffinity(0)


def assert_all_gone(pids, seconds=5):
    wait_until(lambda: not any(map(is_running, pids)), seconds)
