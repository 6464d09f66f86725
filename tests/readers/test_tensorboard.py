"""--tensorboard, under TensorBoard's own reader."""

import json
import shutil

import pytest
from commands import SMALL, hotrow
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

RUN = f"train {SMALL} --output_dir run --tensorboard --limit_train_batches 6"


def assert_shows_the_metrics(run):
    # TensorBoard's default loader ignores the event that marks a restart, and so must this one.
    events = EventAccumulator(str(run / "tensorboard"), purge_orphaned_data=False).Reload()
    lines = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    for tag in ("train/loss", "train/learning_rate", "val/auroc", "val/logloss", "test/auroc"):
        split, name = tag.split("/")
        expected = [(line["step"], line[name]) for line in lines if line["split"] == split]
        assert [event.step for event in events.Scalars(tag)] == [step for step, _ in expected]
        values = [event.value for event in events.Scalars(tag)]
        assert values == pytest.approx([value for _, value in expected])


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_events_are_the_metrics(tmp_path, ranks):
    hotrow(tmp_path, f"{RUN} --epochs 2 --nproc_per_node {ranks}")
    assert_shows_the_metrics(tmp_path / "run")


@pytest.mark.parametrize(
    "then", ["--overwrite --seed 1", "--overwrite --tensorboard=false", "--resume --epochs 4"]
)
def test_what_a_later_run_replaces_is_not_shown(tmp_path, then):
    hotrow(tmp_path, f"{RUN} --epochs 2 --checkpoint_every 5")
    hotrow(tmp_path, f"{RUN} {then}")
    assert_shows_the_metrics(tmp_path / "run")


def test_a_resumed_run_keeps_the_times_of_the_steps_before_its_checkpoint(tmp_path):
    def times():
        events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
        return [event.wall_time for event in events.Scalars("train/loss")]

    flags = f"{RUN} --epochs 30 --checkpoint_every 140 --resume"
    hotrow(tmp_path, flags)
    before = times()
    shutil.rmtree(tmp_path / "run/checkpoints/step-000000180")
    hotrow(tmp_path, flags)
    assert_shows_the_metrics(tmp_path / "run")
    assert times()[:139] == before[:139]
