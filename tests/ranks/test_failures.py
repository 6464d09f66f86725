"""A job that cannot go on ends soon, whole, and with the first real error."""

import os
import signal
import socket
import struct
import time

import pytest
from jobs import ENDLESS, HOTROW, assert_all_gone, free_port, rank_variables, wait_until

STEPPING = f"{ENDLESS} --throughput_check_freq_within_epoch 200"


def start_by_hand(jobs, flags_by_rank, ranks=None, port=None):
    port = port or free_port()
    return [
        jobs.train(flags, rank_variables(rank, ranks or len(flags_by_rank), port))
        for rank, flags in enumerate(flags_by_rank)
    ]


def stepping_job(jobs, flags=""):
    job = jobs.train(f"{STEPPING} --nproc_per_node 3 {flags}")
    job.wait_for(": throughput")
    return job, job.ranks()


@pytest.mark.parametrize("victim", [0, 2])
def test_a_killed_rank_ends_the_job_and_is_named(jobs, victim):
    job, ranks = stepping_job(jobs)
    os.kill(ranks[victim], signal.SIGKILL)
    assert_all_gone([job.popen.pid, *ranks.values()])
    assert job.popen.wait() != 0
    assert job.log.count("error:") == 1
    assert f"error: The job lost rank {victim} (host" in job.log


def test_a_killed_parent_takes_its_ranks_with_it(jobs):
    job, ranks = stepping_job(jobs)
    job.popen.kill()
    assert_all_gone(ranks.values())


@pytest.mark.parametrize("victim", [0, 2])
def test_a_frozen_rank_is_named_and_removed(jobs, victim):
    job, ranks = stepping_job(jobs, "--dist_timeout 6")
    os.kill(ranks[victim], signal.SIGSTOP)
    assert_all_gone([pid for rank, pid in ranks.items() if rank != victim], 6 + 1)
    log = job.wait(1)
    assert f"the others wait for rank {victim}" in log
    assert f"error: Nothing has come from rank {victim} for 6 s" in log
    assert_all_gone(ranks.values())


def test_a_suspended_job_goes_on(jobs):
    job, ranks = stepping_job(jobs, "--dist_timeout 3")
    for action, seconds in ((signal.SIGSTOP, 4), (signal.SIGCONT, 0)):
        for pid in ranks.values():
            os.kill(pid, action)
        time.sleep(seconds)
    job.wait_for(": throughput", job.log.count(": throughput") + 3)


def test_a_slow_rank_is_waited_for_and_a_stuck_one_is_not(jobs):
    os.mkfifo(jobs.directory / "pipe")
    flags = "--train_data pipe --nproc_per_node 2 --dist_timeout 3"
    slow = jobs.train(flags)
    with (jobs.directory / "pipe").open("w") as pipe:
        for line in (jobs.directory / "train.tsv").read_text().splitlines(keepends=True)[:24]:
            pipe.write(line)
            pipe.flush()
            time.sleep(0.25)
    assert "the others wait for rank 0, for the parsed text" in slow.wait()

    log = jobs.train(flags).wait(1)
    assert "error: No rank has made progress for 3 s" in log
    assert "is parsing text" in log


def test_one_ranks_bad_data_is_the_one_error(jobs):
    for stem in ("day_0", "day_1"):
        jobs.start([HOTROW, "generate", "npy", "--format=npy", "--rows=300", "--stem", stem]).wait()
    with (jobs.directory / "npy/day_0_labels.npy").open("r+b") as labels:
        labels.seek(-4, os.SEEK_END)
        labels.write(struct.pack("<i", 7))
    flags = "--in_memory_binary_criteo_path npy --num_embeddings 9 --batch_size 10"
    log = jobs.train(f"{flags} --nproc_per_node 3").wait(1)
    assert log.count("error:") == 1
    assert "error: On rank 2 (host" in log
    assert "day_0_labels.npy: row 299" in log


def test_missing_ranks_are_named(jobs):
    first, second = start_by_hand(jobs, ["--dist_timeout 5"] * 2, ranks=4)
    assert "Waiting for ranks 2-3 of 4 to join" in first.wait(1)
    for process in (first, second):
        assert "After 5 s, ranks 2-3 of 4 had not joined" in process.wait(1)


def test_a_missing_rank_0_is_named(jobs):
    log = jobs.train("--dist_timeout 2", rank_variables(1, 2, free_port())).wait(1)
    assert "gave up after 2 s on rank 0 at 127.0.0.1" in log


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("--train_data train.tsv --seed 2", "--seed is 2 on rank 1 and not given on ranks 0, 2"),
        ("--in_memory_binary_criteo_path x", "--train_data is given on ranks 0, 2 and not given"),
    ],
)
def test_ranks_that_differ_are_told_so(jobs, other, message):
    same = "--train_data train.tsv"
    processes = start_by_hand(jobs, [same, other, same])
    assert [process.popen.wait(30) for process in processes] == [2, 2, 2]
    assert message in processes[0].log


def test_ranks_may_find_the_same_files_in_different_places(jobs):
    prepare = "prepare --input_dir raw --output_dir here --layout raw"
    (jobs.directory / "raw").mkdir()
    jobs.start([HOTROW, "generate", "raw/day_0", "--rows", 600]).wait()
    jobs.start([HOTROW, *prepare.split()]).wait()
    (jobs.directory / "there").symlink_to("here")
    for rank in start_by_hand(jobs, ["--binary_path here", "--binary_path there"]):
        rank.wait()


def test_ranks_with_different_first_weights_are_told_so(jobs):
    for seed in (1, 2):
        jobs.train(f"--num_embeddings 9 --epochs 0 --seed {seed} --output_dir m{seed}").wait()
    first, _ = start_by_hand(jobs, ["--init_from m1", "--init_from m2"])
    assert "the checksum of --init_from is" in first.wait(2)


def test_ranks_start_with_their_standard_streams_closed(jobs):
    before = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    jobs.train("--num_embeddings 9 --nproc_per_node 2 --output_dir run", None, before).wait()
    assert jobs.summary("run")["steps"] == 10


def test_an_output_directory_that_is_not_shared_is_refused(jobs):
    first, _ = start_by_hand(jobs, ["--output_dir a", "--output_dir b"])
    assert "is not the --output_dir of rank 1" in first.wait(2)


def test_strangers_and_other_jobs_are_turned_away(jobs):
    port = free_port()
    flags = "--num_embeddings 9"
    (first,) = start_by_hand(jobs, [flags], ranks=2, port=port)
    listening = f"0100007F:{port:04X} 00000000:0000 0A"
    tcp = jobs.directory.joinpath("/proc/net/tcp")
    wait_until(lambda: listening in tcp.read_text())
    with socket.create_connection(("127.0.0.1", port)):  # It says nothing, and stays.
        for junk in (b"GET / HTTP/1.1\r\n\r\n", struct.pack("<Q", 1 << 40)):
            with socket.create_connection(("127.0.0.1", port), timeout=10) as stray:
                stray.sendall(junk)
                assert stray.recv(1) == b""
        other_job = rank_variables(1, 2, port) | {"TORCHELASTIC_RUN_ID": "other"}
        assert "another job is meeting there" in jobs.train(flags, other_job).wait(1)
        assert "has 2 ranks" in jobs.train(flags, rank_variables(1, 3, port)).wait(1)
        assert "cannot listen" in jobs.train(flags, rank_variables(0, 2, port)).wait(1)
        jobs.train(flags, rank_variables(1, 2, port)).wait()
    assert "Trained on" in first.wait()
