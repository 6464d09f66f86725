"""A run that stops, however it does, goes on from its last checkpoint as if it had not."""

import os
import random
import resource
import shutil
import signal
import time

import pytest
from jobs import assert_all_gone

RUN = (
    "--train_data train.tsv --val_data val.tsv --min_count 2 --optimizer adam --eps 1e-3 "
    "--lr_warmup_steps 9 --validation_freq_within_epoch 4 --print_progress=false"
)
TWO = f"{RUN} --nproc_per_node 2 --batch_size 24"


def checkpoints(jobs, run):
    return sorted((jobs.directory / run / "checkpoints").glob("step-?????????"))


def rewind(jobs, source, run, step):
    """Leaves `run` as `source` was when it had just saved that step."""
    shutil.copytree(jobs.directory / source, jobs.directory / run)
    shutil.rmtree(jobs.directory / run / "model")
    for path in checkpoints(jobs, run):
        if int(path.name.removeprefix("step-")) > step:
            shutil.rmtree(path)


@pytest.mark.parametrize(
    "flags",
    [
        f"{RUN} --batch_size 48",
        f"{TWO} --fsdp --sharding row --precision fp16",
        f"{TWO} --optimizer rowwise_adagrad --precision bf16",
        f"{TWO} --optimizer sgd --shuffle_training_set=false",
    ],
)
def test_resuming_changes_no_bit(jobs, flags):
    flags += " --epochs 2 --checkpoint_every 1 --keep_checkpoints 99 --resume"
    assert "starts afresh" in jobs.train(f"{flags} --output_dir whole").wait()
    # Before a validation, at an epoch's end, within the next, and at the very end.
    for step in (4, 11, 13, 22):
        rewind(jobs, "whole", f"from{step}", step)
        log = jobs.train(f"{flags} --output_dir from{step}").wait()
        assert f"Resuming after step {step}," in log
        jobs.assert_same_run(f"from{step}", "whole")
        for key in ("train_loss", "val_auroc", "train_samples", "skipped_steps"):
            assert jobs.summary(f"from{step}")[key] == jobs.summary("whole")[key]


@pytest.mark.parametrize("other", ["", "--nproc_per_node 3 --sharding row --fsdp"])
def test_resuming_on_other_ranks_changes_only_rounding(jobs, other):
    jobs.train(f"{TWO} --checkpoint_every 5 --output_dir whole").wait()
    rewind(jobs, "whole", "moved", 5)
    log = jobs.train(f"{RUN} --batch_size 24 {other} --resume --output_dir moved").wait()
    assert "the run keeps the checkpoint's global batch size of 48," in log
    jobs.assert_same_run("moved", "whole", 1e-5)


def test_layers_that_ranks_sum_in_groups_resume_on_one_rank(jobs):
    wide = "--over_arch_layer_sizes 600,600,600,1"
    jobs.train(f"{TWO} {wide} --checkpoint_every 5 --output_dir whole").wait()
    rewind(jobs, "whole", "moved", 5)
    jobs.train(f"{RUN} {wide} --resume --output_dir moved").wait()
    jobs.assert_same_run("moved", "whole", 1e-5)


@pytest.mark.parametrize(
    ("ranks", "stop"), [(1, signal.SIGINT), (3, signal.SIGTERM), (2, signal.SIGHUP)]
)
def test_a_signal_saves_and_stops(jobs, ranks, stop):
    flags = f"{RUN} --nproc_per_node {ranks} --batch_size 16"
    job = jobs.train(f"{flags} --epochs 100000 --output_dir stopped")
    job.wait_for("AUROC", 2)
    # One rank's signal is enough.
    os.kill(job.ranks()[1] if ranks > 1 else job.popen.pid, stop)
    assert f"Stopped by {stop.name}" in job.wait(128 + stop)

    (saved,) = checkpoints(jobs, "stopped")
    epochs = int(saved.name.removeprefix("step-")) * 16 * ranks // 482 + 2
    jobs.train(f"{flags} --epochs {epochs} --output_dir stopped --resume").wait()
    jobs.train(f"{flags} --epochs {epochs} --output_dir whole").wait()
    jobs.assert_same_run("stopped", "whole")
    # Its last checkpoint is no older than its model.
    jobs.train(f"{flags} --epochs 1 --output_dir stopped --resume").wait()
    jobs.assert_same_run("stopped", "whole")


def test_a_run_under_nohup_outlasts_a_hangup(jobs):
    flags = f"{RUN} --nproc_per_node 2 --epochs 100000 --output_dir run"
    job = jobs.train(flags, None, ["nohup"], process_group=0)
    job.wait_for("AUROC")
    os.killpg(job.popen.pid, signal.SIGHUP)
    job.wait_for("AUROC", job.log.count("AUROC") + 3)
    job.popen.terminate()
    assert "Stopped by SIGTERM" in job.wait(128 + signal.SIGTERM)


def test_a_signal_saves_though_it_ends_the_reader_of_the_output(jobs):
    before = ["bash", "-c", 'exec "$@" > >(trap - INT; exec tee tee.log)', "bash"]
    job = jobs.train(f"{RUN} --epochs 100000 --output_dir run", None, before, process_group=0)
    job.wait_for("AUROC")
    os.killpg(job.popen.pid, signal.SIGINT)
    job.wait(128 + signal.SIGINT)
    assert checkpoints(jobs, "run")


def test_a_signal_after_the_last_step_keeps_the_model(jobs):
    flags = "--num_embeddings 9 --nproc_per_node 2 --limit_test_batches 1000000000 --output_dir run"
    job = jobs.train(flags)
    job.wait_for("Trained on")
    job.popen.terminate()
    assert "after training had ended" in job.wait(128 + signal.SIGTERM)
    assert jobs.weights("run")


def test_one_run_at_a_time_has_an_output_directory(jobs):
    flags = f"{RUN} --epochs 100000 --output_dir run --resume"
    jobs.train(flags).wait_for("AUROC")
    assert "in use by another run" in jobs.train(flags).wait(2)


def test_a_damaged_checkpoint_is_named_and_passed_over(jobs):
    flags = f"{TWO} --checkpoint_every 2 --output_dir"
    jobs.train(f"{flags} whole").wait()
    rewind(jobs, "whole", "run", 11)
    oldest, middle, latest = checkpoints(jobs, "run")
    assert [oldest.name, latest.name] == ["step-000000008", "step-000000011"]
    moments = latest / "optimizer-tables-00001.safetensors"
    moments.write_bytes(moments.read_bytes()[:-1] + b"\x7f")
    (middle / "tables-00000.safetensors").unlink()
    shutil.copytree(jobs.directory / "run", jobs.directory / "ruined")

    log = jobs.train(f"{flags} run --resume").wait()
    assert f"{latest.name}/{moments.name}: the file has changed" in log
    assert f"checkpoint {middle.name} is damaged" in log
    jobs.assert_same_run("run", "whole")

    (checkpoints(jobs, "ruined")[0] / "manifest.json").write_text("{")
    assert "no checkpoint here is whole" in jobs.train(f"{flags} ruined --resume").wait(1)


def test_a_failed_write_leaves_the_last_checkpoint(jobs):
    flags = "--num_embeddings 9000 --adagrad --nproc_per_node 2 --batch_size 16 "
    flags += "--limit_train_batches 60 --checkpoint_every 5 --keep_checkpoints 1 --resume"

    def limit_file_sizes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    log = jobs.train(f"{flags} --output_dir run", preexec_fn=limit_file_sizes).wait(1)
    assert "File too large" in log
    assert "Resuming after step" in jobs.train(f"{flags} --output_dir run").wait()
    assert [path.name for path in (jobs.directory / "run/checkpoints").iterdir()] == [
        "step-000000060"
    ]
    jobs.train(f"{flags} --output_dir whole").wait()
    jobs.assert_same_run("run", "whole")


def test_a_checkpoint_is_neither_misused_nor_lost(jobs):
    flags = f"{RUN} --checkpoint_every 1 --output_dir run"
    jobs.train(flags).wait()
    assert "--resume or --overwrite" in jobs.train(flags).wait(2)
    assert "--seed was 0 and is now 1" in jobs.train(f"{flags} --resume --seed 1").wait(2)
    assert "was 482 and is now 583" in jobs.train(f"{flags} --resume --train_data val.tsv").wait(2)
    assert "learning rate was" in jobs.train(f"{flags} --resume --learning_rate 0.01").wait()
    assert (
        "Loaded the weights"
        in jobs.train(f"{RUN} --init_from {checkpoints(jobs, 'run')[0]}").wait()
    )

    jobs.train(f"{RUN} --output_dir run --overwrite --learning_rate 1e30").wait(1)
    assert len(list((jobs.directory / "run/checkpoints.previous").iterdir())) == 2
    jobs.train(f"{RUN} --output_dir run --overwrite").wait()
    assert list(jobs.directory.glob("run/checkpoints*/*")) == []
    assert "model already exists" in jobs.train(f"{flags} --resume").wait(2)


def test_kills_at_random_moments_lose_nothing(jobs):
    """`make soak` runs this with 100 kills."""
    kills = int(os.environ.get("HOTROW_SOAK_KILLS", "4"))
    chance = random.Random(1)
    flags = f"{RUN} --nproc_per_node 3 --batch_size 16 --checkpoint_every 3 --resume"
    for kill in range(kills):
        job = jobs.train(f"{flags} --epochs 100000 --output_dir killed")
        # Some kills come while it starts or loads, and most within a step or a save.
        job.wait_for("meeting the others" if kill % 4 == 1 else "Saved a checkpoint")
        ranks = job.ranks()
        time.sleep(chance.uniform(0, 0.25))
        os.kill(chance.choice([job.popen.pid, *ranks.values()]), signal.SIGKILL)
        assert_all_gone([job.popen.pid, *ranks.values()])
        assert "damaged" not in job.log

    epochs = int(checkpoints(jobs, "killed")[-1].name.removeprefix("step-")) // 11 + 2
    assert "Resuming" in jobs.train(f"{flags} --epochs {epochs} --output_dir killed").wait()
    jobs.train(f"{flags} --epochs {epochs} --output_dir whole --checkpoint_every 0").wait()
    jobs.assert_same_run("killed", "whole")
