"""Under any mix of options, training's validation, `predict`, `eval` and ONNX give one result.

Each seed draws a table and the options. HOTROW_COMBINATIONS=200 tries more seeds than CI does.
"""

import json
import os
import random

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from running import hotrow, lists, predict, read_json
from sklearn.metrics import log_loss, roc_auc_score

MISSING_ID = -(2**63)
COLUMNS = ["price", "count", "seen", "city", "user_id", "tags", "history"]
# Every value of each of these comes up within a few seeds: see deal().
CHOICES = [
    ["", *(f"--interaction_type {kind}" for kind in ("original", "dcn", "projection", "deepfm"))],
    ["", "--dcn_structure stacked", "--dcn_structure parallel"],
    ["--dcn_num_layers 1 --dcn_low_rank_dim 0", "--dcn_num_layers 2 --dcn_low_rank_dim 3"],
    ["", "--normalization batch", "--normalization layer"],
    ["", "--pooling sum", "--pooling mean"],
    ["", "--embedding_dtype bf16", "--embedding_dtype fp16"],
    [f"--optimizer {kind}" for kind in ("sgd", "adagrad", "rowwise_adagrad", "adam")],
    ["", "--clip_grad_norm 0.5", "--dropout 0.2", "--embedding_regularizer 0.001"],
    ["--min_count 1", "--min_count 5", "--num_embeddings 53"],
    ["", "--exact_multi_hot", "--multi_hot_distribution_type pareto"],
    ["--batch_size 17", "--batch_size 64 --test_batch_size 7", "--batch_size 100"],
    ["", "--drop_last_training_batch", "--shuffle_training_set=false", "--weight_column weight"],
    [
        *[""] * 3,
        "--nproc_per_node 2",
        "--nproc_per_node 2 --sharding table --fsdp",
        "--nproc_per_node 3 --sharding row",
    ],
]


def deal(seed, deck, values):
    """Each run of len(values) seeds gets every value once, in an order of the deck's own."""
    turn, place = divmod(seed, len(values))
    return random.Random(f"{deck} {turn}").sample(values, len(values))[place]


def make_table(rng, rows, has_words):
    price, user = rng.lognormal(2, 1, rows), rng.integers(40, size=rows)
    history = rng.geometric(0.3, rows) - 1
    history[rng.integers(rows)] = 200
    city = rng.integers(5, size=rows)
    logits = np.log(price) - 2 + np.sin(user) + (city == 1)
    return pa.table(
        {
            "price": pa.array(price, mask=rng.random(rows) < 0.1),
            "count": rng.poisson(4, rows),
            "seen": pa.array(1_700_000_000 + rng.integers(10**7, size=rows), pa.timestamp("s")),
            "city": pa.array([f"c{c}" for c in city] if has_words else city, mask=city == 4),
            "user_id": user + 2**60,
            "tags": lists(rng, rng.integers(3, size=rows), 6),
            "history": lists(rng, history, 600),
            "weight": rng.uniform(0.5, 2, rows),
            "clicked": (rng.logistic(size=rows) < logits) * 1,
            "bought": (rng.logistic(size=rows) < logits - 1) * 1,
        }
    )


def onnx_input(column, kind):
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.int64())
    cells = column.to_pylist()
    if pa.types.is_list(column.type):
        width = max(map(len, cells))
        return np.array([cell + [MISSING_ID] * (width - len(cell)) for cell in cells])
    missing, dtype = {
        "tensor(double)": (np.nan, float),
        "tensor(int64)": (MISSING_ID, np.int64),
        "tensor(string)": ("", object),
    }[kind]
    return np.array([missing if cell is None else cell for cell in cells], dtype)


def draw_options(seed, features, labels):
    draw = random.Random(seed)
    dim = deal(seed, "dim", [1, 4, 5, 16])
    options = [deal(seed, deck, values) for deck, values in enumerate(CHOICES)]
    options += [
        f"--label {','.join(labels)} --seed {seed} --epochs 2 --learning_rate 0.02",
        f"--embedding_dim {dim} --dense_arch_layer_sizes 6,{dim}",
        f"--over_arch_layer_sizes 12,9,{len(labels)}",
        f"--interaction_branch1_layer_sizes {2 * dim} --interaction_branch2_layer_sizes 4,{dim}",
    ]
    if deal(seed, "expands", [True, True, False]):
        # An ONNX model of columns cannot expand a number's buckets, and a city may be a number.
        sizes = ["1" if name in COLUMNS[:4] else draw.choice("1277") for name in features]
        options.append(f"--multi_hot_sizes {','.join(sizes)}")
    if len(labels) == 1 and deal(seed, "undersamples", [True, False]):
        options.append("--undersampling_rate 0.7")
    return " ".join(options)


def assert_metrics(reported, table, labels, scores):
    pairs = [(table[label].to_numpy(), scores[:, i]) for i, label in enumerate(labels)]
    assert reported["logloss"] == pytest.approx(np.mean([log_loss(*p) for p in pairs]), rel=1e-5)
    # Rounding may break a tie, or make one, in a few of some 10,000 pairs.
    assert reported["auroc"] == pytest.approx(np.mean([roc_auc_score(*p) for p in pairs]), abs=2e-3)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HOTROW_COMBINATIONS", "12"))))
def test_every_command_gives_one_result(tmp_path, seed):
    rng = np.random.default_rng(seed)
    features = random.Random(seed).sample(COLUMNS, deal(seed, "columns", [2, 4, 7, 7]))
    labels = deal(seed, "labels", [["clicked"], ["clicked"], ["clicked", "bought"]])
    options = draw_options(seed, features, labels)
    kept = features + labels + ["weight"] * ("--weight_column" in options)
    # Without vocabularies, ONNX takes a word's hash.
    train, val = (make_table(rng, rows, "--num_embeddings" not in options) for rows in (400, 230))
    pq.write_table(train.select(kept), tmp_path / "train.parquet")
    pq.write_table(val.select(kept), tmp_path / "val.parquet")
    options += " --train_data train.parquet --val_data val.parquet"

    assert json.loads(hotrow(tmp_path, f"plan {options} --json"))["outcome"] == "resident"
    worth = deal(seed, "worth", ["true", "false", "false"])
    hotrow(tmp_path, f"train {options} --output_dir run --feature_worth={worth}")
    scores = predict(tmp_path, "val.parquet")
    summary = read_json(tmp_path / "run/summary.json")
    validated = {name: summary[f"val_{name}"] for name in ("logloss", "auroc")}
    assert_metrics(validated, val, labels, scores)

    hotrow(
        tmp_path, f"eval --model run --data val.parquet --output eval.json --map_rows={seed % 2}"
    )
    assert_metrics(read_json(tmp_path / "eval.json"), val, labels, scores)

    hotrow(tmp_path, f"export run --output m.onnx {deal(seed, 'data', ['', '--external_data'])}")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = {one.name: onnx_input(val[one.name], one.type) for one in session.get_inputs()}
    # A bag's 1,400 rows are summed in another order.
    np.testing.assert_allclose(
        np.column_stack(session.run(labels, inputs)), scores, rtol=1e-3, atol=1e-6, equal_nan=False
    )

    manifest = read_json(tmp_path / "run/model/manifest.json")["model"]
    if manifest["interaction_type"] != "deepfm":
        said = hotrow(tmp_path, "export run --output m.safetensors")
        assert "parallel" not in said or manifest["interaction_type"] == "dcn"
    hotrow(tmp_path, "report run")
    assert f"{validated['auroc']:.4f}" in (tmp_path / "report.html").read_text()
