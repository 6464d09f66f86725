"""The lines that people's scripts read from dlrm_main.py and train_torchrec.py."""

import ast
import json
import re
from pathlib import Path

import mlperf_logging
import numpy as np
import pytest
from commands import SMALL, hotrow
from mlperf_logging.compliance_checker import mlp_compliance, mlp_parser

DATA = "--train_data train.tsv --val_data val.tsv --test_data val.tsv --batch_size 100"
RUN = f"train {SMALL} {DATA} --adagrad --learning_rate 0.05 --validation_freq_within_epoch 10"
RULES = "3.1.0"


@pytest.fixture
def train(tmp_path):
    for name, rows in (("train", 2500), ("val", 400)):
        hotrow(tmp_path, f"generate {name}.tsv --rows {rows} --seed {rows}")
    return lambda flags: hotrow(tmp_path, f"{RUN} {flags}")


def events_in(log, directory):
    (directory / "log").write_text(log)
    events, errors = mlp_parser.parse_file(directory / "log", RULES)
    assert not errors
    return events


@pytest.mark.parametrize("ranks", [1, 2])
def test_mlperfs_events_and_their_order(train, tmp_path, ranks):
    log = train(f"--preset mlperf --epochs 2 --nproc_per_node {ranks} --batch_size {100 // ranks}")
    events = events_in(log, tmp_path)
    values = {event.key: event.value["value"] for event in events}
    assert values["global_batch_size"] == 100
    assert (values["train_samples"], values["eval_samples"]) == (2500, 400)
    assert (values["opt_name"], values["opt_base_learning_rate"]) == ("adagrad", 0.05)

    def evaluation(epoch):
        return [(key, epoch) for key in ("eval_start", "eval_accuracy", "eval_stop")]

    timed = [(e.key, e.value["metadata"].get("epoch_num")) for e in events]
    assert [entry for entry in timed if entry[1] is not None] == [
        *(("epoch_start", 0), *evaluation(0.4), *evaluation(0.8), *evaluation(1)),
        *(("epoch_stop", 0), ("epoch_start", 1), *evaluation(1.4), *evaluation(1.8)),
        *(*evaluation(2), ("epoch_stop", 1), ("run_stop", 2)),
    ]
    assert events[-1].value["metadata"]["status"] == "aborted"
    assert [event.key for event in events].count("init_start") == ranks
    printed = [float(auc) for auc in re.findall(r"AUROC over val set: (\S+)\.\n", log)]
    assert printed == [event.value["value"] for event in events if event.key == "eval_accuracy"]
    assert log.index("run_stop") < log.index("AUROC over test set")


def test_mlcommons_checker_misses_only_the_real_data(train, tmp_path, caplog):
    log = train("--preset mlperf --validation_auroc 0.01")
    keys = [event.key for event in events_in(log, tmp_path)]
    assert keys[-4:] == ["eval_stop", "eval_samples", "run_stop", "epoch_stop"]
    assert '"epoch_num": 0.4, "status": "success"' in log
    checker = mlp_compliance.make_checker("training", RULES, quiet=True, werror=False)
    rules = Path(mlperf_logging.__file__).parent / f"compliance_checker/training_{RULES}"
    mlp_compliance.main(tmp_path / "log", str(rules / "common.yaml"), checker)
    size, auc = caplog.text.split("-" * 30)
    assert "CHECK for 'eval_samples' failed" in size
    assert "Failed checks for eval_accuracy : v['value'] >= 0.80275" in auc


def test_each_steps_loss_and_the_arguments(train, tmp_path):
    log = train("--preset mlperf --output_dir it's")
    losses = re.findall(r"^ Mean loss: (\d\.\d{8})$", log, re.MULTILINE)
    lines = map(json.loads, (tmp_path / "it's/metrics.jsonl").read_text().splitlines())
    expected = [line["loss"] for line in lines if line["split"] == "train"]
    assert list(map(float, losses)) == pytest.approx(expected, abs=1e-8)
    assert len(losses) == 25
    assert re.findall(r"Total number of iterations: (\d+)", log) == ["10", "20", "25"]
    assert "warmup_steps, decay_start, decay_steps): (0.05, 100, 0, 0, 0)\n" in log
    arguments = ast.literal_eval(re.search(r"^\{'.*?\}$", log, re.MULTILINE | re.DOTALL)[0])
    assert list(arguments) == sorted(arguments)
    assert (arguments["adagrad"], arguments["eps"], arguments["output_dir"]) == (True, 1e-8, "it's")
    assert arguments["dense_arch_layer_sizes"] == [8, 4]


def test_the_lines_of_train_torchrec(train, tmp_path):
    log = train("--preset nvt --throughput_check_freq_within_epoch 20 --output_dir run")
    hotrow(tmp_path, "predict --model run --data val.tsv --output scores.csv --device cpu")
    scores = np.loadtxt(tmp_path / "scores.csv", skiprows=1)
    labels = np.loadtxt(tmp_path / "val.tsv", usecols=0, delimiter="\t")
    loss = -np.log(np.where(labels, scores, 1 - scores)).mean()
    for split in ("validation", "test"):
        assert f"Accuracy over {split} set: {np.mean((scores > 0.5) == labels)}.\n" in log
        assert f"binary cross entropy loss over {split} set tensor({loss:.4f})\n" in log
    assert log.count("AUROC over validation set: 0.") == 3
    assert log.count("binary cross entropy loss tensor(") == 2
    assert "step 20\nthroughput {'throughput-throughput|total_examples': tensor(2000), " in log
    assert re.search(r"Namespace\(.*starting the 0 epoch now.*training takes \d", log, re.DOTALL)
    assert "MLLOG" not in log


def test_no_preset_has_none_of_them(train):
    assert not re.search("MLLOG|Mean loss|PARAMS|Namespace|Accuracy", train(""))
