"""What containers and clusters do to a process: namespaces, quotas and their own variables."""

import os
import re
import signal
from pathlib import Path

import pytest
from hosts import linked_hosts
from jobs import (
    ENDLESS,
    HOTROW,
    assert_unbound,
    descendants,
    free_port,
    need,
    rank_variables,
    wait_until,
)

RUN = "--train_data train.tsv --val_data val.tsv --num_embeddings 300 --learning_rate 0.1"
CPU_GROUPS = Path("/sys/fs/cgroup/cpu")


@pytest.mark.parametrize(("name", "value"), [("OMP_PROC_BIND", "true"), ("OMP_PLACES", "threads")])
def test_openmps_binding_does_not_put_own_ranks_on_one_core(jobs, name, value):
    flags = f"{ENDLESS} --throughput_check_freq_within_epoch 200 --nproc_per_node 2"
    assert_unbound(jobs.train(flags, {name: value}), name)


@pytest.mark.launchers
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_early_signal_ends_a_containers_first_process(jobs, number):
    need(os.geteuid() == 0, "root, for a process namespace")
    pipe = jobs.directory / "pipe"
    os.mkfifo(pipe)
    job = jobs.train("--train_data pipe", before=["unshare", "--pid", "--fork", "--mount-proc"])
    opened = []

    def is_read():
        try:
            opened.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    wait_until(is_read)
    os.kill(descendants(job.popen.pid)[0], number)
    job.wait(128 + number, seconds=20)
    os.close(opened[0])


@pytest.mark.launchers
@pytest.mark.parametrize("spaces", ["--user", "--user --pid --fork --mount-proc"])
def test_ranks_in_namespaces_of_their_own_share_one_parse(jobs, spaces):
    need(os.geteuid() == 0, "root, for namespaces")
    # Rank 1 could not parse, since it is given no folder that a cache could be in.
    caches, port = ["cache", "train.tsv/cache"], free_port()
    ranks = [
        jobs.train(
            f"{RUN} --batch_size 16 --output_dir run --cache_dir {caches[rank]}",
            rank_variables(rank, 2, port),
            ["unshare", "--map-root-user", *spaces.split()],
        )
        for rank in range(2)
    ]
    for rank in ranks:
        rank.wait()
    jobs.train(f"{RUN} --batch_size 32 --output_dir one").wait()
    jobs.assert_same_run("run", "one", 1e-5)


@pytest.mark.launchers
@pytest.mark.parametrize("master", ["localhost", "10.77.0.1"])
def test_kubeflows_variables_are_enough(jobs, master):
    first, second = linked_hosts(jobs)
    ranks = [
        jobs.train(
            f"{RUN} --batch_size 16 --output_dir run",
            {"RANK": rank, "WORLD_SIZE": 3, "MASTER_ADDR": address, "MASTER_PORT": 23456},
            host.enter,
        )
        for rank, (host, address) in enumerate(
            [(first, master), (second, "10.77.0.1"), (first, "10.77.0.1")]
        )
    ]
    logs = [rank.wait() for rank in ranks]
    assert "3 ranks by RANK and WORLD_SIZE, 2 on this host" in logs[0]
    jobs.train(f"{RUN} --batch_size 48 --output_dir one").wait()
    jobs.assert_same_run("run", "one", 1e-5)


@pytest.fixture
def cpu_group(jobs):
    """A new group of version 1, below this process's own, with groups `a` and `b` in it."""
    own = re.search(r":cpu(?:,cpuacct)?:/(.*)", Path("/proc/self/cgroup").read_text())
    if not own or not os.access(CPU_GROUPS / own[1], os.W_OK):
        pytest.skip("needs a CPU cgroup of version 1 that it may write to")
    group = CPU_GROUPS / own[1] / f"hotrow-test-{os.getpid()}"
    for name in "ab":
        (group / name).mkdir(parents=True)
    yield group
    for process in jobs.started:
        process.end()
    for folder in (group / "a", group / "b", group):
        folder.rmdir()


def test_ranks_divide_only_the_quotas_that_they_share(jobs, cpu_group):
    for folder, cores in ((cpu_group, 6), (cpu_group / "b", 2)):
        period = int((folder / "cpu.cfs_period_us").read_text())
        (folder / "cpu.cfs_quota_us").write_text(str(cores * period))
    port = free_port()
    ranks = [
        jobs.start(
            ["sh", "-c", f"echo $$ > {cpu_group / name}/tasks; exec {HOTROW} doctor --device cpu"],
            rank_variables(rank, 2, port) | {"OMP_NUM_THREADS": 16, "OMP_WAIT_POLICY": "passive"},
        )
        for rank, name in enumerate("ab")
    ]
    ranks[1].wait()
    assert re.findall(r"(\d+) threads", ranks[0].wait()) == ["3", "2"]
