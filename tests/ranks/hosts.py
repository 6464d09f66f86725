"""Hosts that are network namespaces, so that no test's traffic leaves them."""

import os
import subprocess
from pathlib import Path

from jobs import need, need_program, rank_variables, wait_until


class Host:
    """It lasts as long as the test's processes."""

    def __init__(self, jobs, name="localhost"):
        need(os.geteuid() == 0, "root, for network namespaces")
        self.ip = need_program("ip")
        self.pid = jobs.start(["unshare", "--net", "--uts", "sleep", "600"]).popen.pid
        wait_until(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n")
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--uts"]
        self.run("hostname", name)
        self.run(self.ip, "link", "set", "lo", "up")

    def run(self, *words):
        subprocess.run([*self.enter, *map(str, words)], check=True)


def linked_hosts(jobs):
    """Two hosts, at 10.77.0.1 and 10.77.0.2 on their interfaces named `wire`."""
    first, second = Host(jobs, "first"), Host(jobs, "second")
    peer = ("peer", "name", "wire", "netns", second.pid)
    first.run(first.ip, "link", "add", "wire", "type", "veth", *peer)
    for number, host in enumerate((first, second), start=1):
        host.run(host.ip, "address", "add", f"10.77.0.{number}/24", "dev", "wire")
        host.run(host.ip, "link", "set", "wire", "up")
    return first, second


def start_on_two_hosts(jobs, hosts, flags_by_host):
    return [
        jobs.train(
            flags_by_host[rank // 2],
            rank_variables(rank, 4, 29500, "10.77.0.1", 2),
            hosts[rank // 2].enter,
        )
        for rank in range(4)
    ]


def start_slurm(jobs, host):
    """A one-node cluster. Returns the variables that its commands need."""
    state = jobs.directory / "slurm"
    state.mkdir()
    key = state / "key"
    key.write_bytes(os.urandom(64))
    key.chmod(0o600)
    settings = f"""
        ClusterName=test
        SlurmUser=root
        SlurmctldHost=localhost(127.0.0.1)
        AuthInfo=socket={state}/socket
        StateSaveLocation={state}
        SlurmdSpoolDir={state}
        SlurmctldPidFile={state}/controller.pid
        SlurmdPidFile={state}/node.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmdParameters=config_overrides
        NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
        PartitionName=all Nodes=ALL Default=YES State=UP
    """
    (state / "slurm.conf").write_text("".join(f"{s.strip()}\n" for s in settings.splitlines()))
    variables = {"SLURM_CONF": str(state / "slurm.conf")}
    # SLURM finds no address on a host that has only 127.0.0.1.
    host.run(host.ip, "address", "add", "127.0.0.2/8", "dev", "lo")

    files = [f"--{name}-file={state}/{name}" for name in ("key", "pid", "seed", "log")]
    jobs.start([*host.enter, need_program("munged"), "-Ff", f"--socket={state}/socket", *files])
    wait_until((state / "socket").exists)
    for daemon in ("slurmctld", "slurmd"):
        jobs.start([*host.enter, need_program(daemon), "-D"], variables)
    sinfo = [*host.enter, need_program("sinfo"), "--noheader", "--format=%t"]
    wait_until(
        lambda: (
            b"idle" in subprocess.run(sinfo, env=os.environ | variables, capture_output=True).stdout
        )
    )
    return variables
