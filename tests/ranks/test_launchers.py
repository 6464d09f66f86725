"""The real launchers, and two hosts. `make test-launchers` installs what these need."""

import os
import pty
import signal

import pytest
from hosts import Host, linked_hosts, start_on_two_hosts, start_slurm
from jobs import ENDLESS, HOTROW, MODEL, ROOT, assert_all_gone, assert_unbound, need_program

pytestmark = pytest.mark.launchers

RUN = "--train_data train.tsv --val_data val.tsv --num_embeddings 300 --learning_rate 0.1"
STEPPING = f"{ENDLESS} --throughput_check_freq_within_epoch 200"
SCRIPT = ROOT / "compat/dlrm_main.py"


def launch_line(launcher, ranks):
    """Up to hotrow's options."""
    name, *mode = launcher.split()
    program = need_program(name)
    if name == "torchrun":
        return [program, *mode, f"--nproc_per_node={ranks}", SCRIPT, "--"]
    if name == "torchx":
        component = f"run -s local_cwd dist.ddp -j 1x{ranks} --script"
        return [program, *component.split(), SCRIPT, "--"]
    if name == "mpirun.mpich":
        return [program, "-n", ranks, SCRIPT]
    if name == "mpirun.openmpi":
        options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", ranks]
        return [program, *options, SCRIPT]
    return [program, "-n", ranks, SCRIPT, "--"]


def launch(jobs, launcher, flags, ranks=3, host=None, variables=None):
    host = host or Host(jobs)
    variables = {"HOTROW": HOTROW, "PATH": f"{ROOT}/.venv/bin:{os.environ['PATH']}"} | (
        variables or {}
    )
    if launcher == "srun":
        variables |= start_slurm(jobs, host)
    words = [*host.enter, *launch_line(launcher, ranks), *MODEL.split(), *flags.split()]
    return jobs.start(words, variables)


def assert_same_as_one_rank(jobs, run, flags=""):
    jobs.train(f"--preset mlperf {RUN} {flags} --batch_size 48 --output_dir one").wait()
    jobs.assert_same_run(run, "one", 1e-5)


@pytest.mark.parametrize(
    "launcher",
    [
        "torchrun --master_addr=127.0.0.1 --master_port=29500",
        "torchrun --standalone",
        "torchrun --rdzv_backend=c10d --rdzv_endpoint=localhost:29400 --rdzv_id=a",
        "torchx",
        "mpirun.openmpi",
        "mpirun.mpich",
        "srun",
    ],
)
def test_trains_as_one_rank_does(jobs, launcher):
    log = launch(jobs, launcher, f"{RUN} --batch_size 16 --output_dir run").wait()
    assert f"3 ranks by {launcher.split()[0].partition('.')[0]}, fp32 on cpu" in log
    assert_same_as_one_rank(jobs, "run")


def test_serves_its_own_store_when_torchrun_has_none(jobs):
    line = [need_program("torchrun"), "--standalone", "--nproc_per_node=2", "--no-python"]
    words = [*Host(jobs).enter, *line, HOTROW, "doctor", "--device", "cpu"]
    assert "rank 1: host" in jobs.start(words, {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": 1}).wait()


def test_goes_on_after_torchrun_restarts_it(jobs):
    flags = f"{RUN} --epochs 60 --batch_size 16 --output_dir run --checkpoint_every 9 --resume"
    job = launch(jobs, "torchrun --standalone --max_restarts=2", flags)
    for attempt, victim in enumerate((1, 0), start=1):
        job.wait_for("Training:", attempt)
        job.wait_for("Saved a checkpoint", job.log.count("Saved a checkpoint") + 1)
        os.kill(job.ranks()[victim], signal.SIGKILL)
    assert job.wait().count("Resuming after") == 2
    jobs.train(f"--preset mlperf {flags} --nproc_per_node 3 --output_dir whole").wait()
    jobs.assert_same_run("run", "whole")


def test_torchruns_summary_has_the_real_error(jobs):
    log = launch(jobs, "torchrun --standalone", "--train_data absent.tsv").wait(1)
    assert "absent.tsv" in log.partition("Root Cause")[2]


@pytest.mark.parametrize(
    "launcher", ["torchrun --standalone", "torchx", "mpirun.openmpi", "mpirun.mpich"]
)
def test_a_killed_launcher_leaves_nothing(jobs, launcher):
    job = launch(jobs, launcher, STEPPING)
    job.wait_for(": throughput")
    assert len(job.ranks()) == 3
    job.popen.kill()
    assert_all_gone(job.known)


def test_a_launchers_sigterm_leaves_a_checkpoint(jobs):
    job = launch(jobs, "torchrun --standalone", f"{STEPPING} --output_dir run")
    job.wait_for(": throughput")
    job.popen.terminate()
    job.wait_for("Stopped by SIGTERM")
    assert list((jobs.directory / "run/checkpoints").glob("step-*/manifest.json"))


def test_srun_ends_though_it_tells_no_rank_of_a_failure(jobs):
    log = launch(jobs, "srun", "--train_data val.tsv --learning_rate 1e30").wait(1)
    assert log.count("error: Training diverged") == 1


def test_two_jobs_of_mpich_on_one_host_stay_apart(jobs):
    host = Host(jobs)
    # The first job's port is taken until its last rank comes, which is after the second job ends.
    late = 'until [ $PMI_RANK = 0 -o -e go ]; do sleep 0.05; done; exec "$@"'
    line = [*host.enter, need_program("mpirun.mpich"), "-n", 2]
    doctor = [HOTROW, "doctor", "--device", "cpu"]
    first = jobs.start([*line, "sh", "-c", late, "sh", *doctor])
    first.wait_for("meeting the others")
    assert "rank 1: host" in jobs.start([*line, *doctor]).wait()
    (jobs.directory / "go").touch()
    assert "rank 1: host" in first.wait()


@pytest.mark.parametrize("launcher", ["torchrun --standalone", "mpirun.mpich"])
def test_openmps_binding_does_not_put_ranks_on_one_core(jobs, launcher):
    job = launch(jobs, launcher, STEPPING, 2, variables={"OMP_PROC_BIND": "true"})
    assert_unbound(job, "OMP_PROC_BIND")


def test_a_command_typed_in_sruns_shell_is_not_one_of_its_tasks(jobs):
    host = Host(jobs)
    variables = start_slurm(jobs, host)
    train = f"{HOTROW} train {MODEL} {RUN} --dist_timeout 10"
    keyboard, terminal = pty.openpty()
    # srun wants its output to be a terminal too.
    srun = [*host.enter, "sh", "-c", 'exec "$@" >&0', "sh", need_program("srun"), "-n", 3, "--pty"]
    shell = jobs.start([*srun, "bash", "--norc"], variables, stdin=terminal)
    lines = [
        f"{train} &> alone",
        f"{train} --nproc_per_node 2 &> own",
        f"srun --overlap -n 3 {train} &> step < /dev/null",
        "exit",
    ]
    os.write(keyboard, "; ".join(lines).encode() + b"\n")
    shell.wait()
    line = f"exec {train} >> direct 2>&1"
    jobs.start([*srun, "sh", "-c", line], variables, stdin=terminal).wait()
    os.close(keyboard)
    os.close(terminal)
    alone, own, step, direct = (
        (jobs.directory / name).read_text() for name in ("alone", "own", "step", "direct")
    )
    assert "shell of `srun --pty`" in alone
    assert "2 ranks by --nproc_per_node" in own
    assert "3 ranks by srun" in step
    assert "3 ranks by srun" in direct


def test_two_hosts_train_under_torchrun(jobs):
    line = "torchrun --nnodes=2 --master_addr=10.77.0.1 --master_port=29500 --node_rank="
    flags = f"{RUN} --batch_size 12 --output_dir run"
    nodes = [
        launch(jobs, f"{line}{i}", flags, 2, host) for i, host in enumerate(linked_hosts(jobs))
    ]
    nodes[1].wait()
    assert "4 ranks by torchrun, 2 on this host" in nodes[0].wait()
    assert_same_as_one_rank(jobs, "run")


def test_a_cut_link_ends_both_hosts(jobs):
    hosts = linked_hosts(jobs)
    ranks = start_on_two_hosts(jobs, hosts, [f"{STEPPING} --dist_timeout 4"] * 2)
    ranks[0].wait_for(": throughput")
    hosts[1].run(hosts[1].ip, "link", "set", "wire", "down")
    assert_all_gone([rank.popen.pid for rank in ranks], 4 + 1)
    assert "Nothing has come from ranks 2-3 for 4 s" in ranks[0].wait(1)
    assert "Nothing has come from rank 0 for 4 s" in ranks[2].wait(1)


def test_hosts_with_different_data_are_told_so(jobs):
    flags = ["--train_data train.tsv", "--train_data val.tsv"]
    ranks = start_on_two_hosts(jobs, linked_hosts(jobs), flags)
    for speaker in (ranks[0], ranks[2]):
        assert "training rows is 101 on ranks 2-3 and 482 on ranks 0-1" in speaker.wait(2)
