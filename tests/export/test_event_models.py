"""Models of event logs give hotrow's own results under ONNX Runtime."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from event_logs import (
    ITEMS,
    KEYS,
    NEXT_ITEM,
    as_log,
    histories_of,
    impressions,
    item_table,
    joined,
    user_table,
    walks,
)
from serving import assert_scores_alike, hotrow, open_onnx, padded, predicted

DEVICE = "--device cpu --precision fp32 --threads 1"
TRAIN = f"train --train_data train.parquet --output_dir run --epochs 3 {DEVICE}"
SIDES = "--item_data items.parquet --user_data users.parquet"


def write(folder, **tables):
    for name, table in {"items": item_table(), "users": user_table(200), **tables}.items():
        pq.write_table(pa.table(table), folder / f"{name}.parquet")


@pytest.mark.parametrize(
    "options",
    [
        "--encoder hstu --attention_heads 2",
        f"--encoder sasrec {SIDES}",
        f"--encoder two_tower {SIDES}",
    ],
)
def test_the_encoder_and_the_item_vectors_give_the_scores_of_recommend(tmp_path, options):
    histories = {
        "u1": ["i5"],
        "stranger": ["i8", "unknown", "i9"],
        "u2": [f"i{i}" for i in range(20)],
    }
    write(tmp_path, train=walks(200), ask=as_log(histories))
    hotrow(tmp_path, f"{TRAIN} {NEXT_ITEM} {options}")
    every = f"--top {ITEMS} --exclude_seen=false {DEVICE}"
    hotrow(tmp_path, f"recommend --model run --data ask.parquet --output top.parquet {every}")
    hotrow(tmp_path, "export --model run --output encoder.onnx")

    session = open_onnx(tmp_path / "encoder.onnx")
    items = pq.read_table(tmp_path / "encoder.onnx.items.parquet").to_pydict()
    top = pq.read_table(tmp_path / "top.parquet").to_pylist()
    scores = {(row["user"], row["item"]): row["score"] for row in top}
    for users in (["u1"], list(histories)):
        inputs = {"item": padded([histories[user] for user in users], "")}
        inputs |= {"user": np.array(users, object)} if SIDES in options else {}
        (vectors,) = session.run(["user_vector"], inputs)
        want = [[scores[user, item] for item in items["item"]] for user in users]
        np.testing.assert_allclose(
            vectors @ np.array(items["vector"]).T, want, atol=2e-5, equal_nan=False
        )


def test_a_ranker_takes_its_history_and_side_columns_as_inputs(tmp_path):
    log = impressions(200) | {"at": list(range(4800))}
    ask = {"user": [f"u{user}" for user in range(9)], "item": [f"i{item}" for item in range(9)]}
    write(tmp_path, train=log, ask=ask)
    hotrow(tmp_path, f"{TRAIN} --label clicked {KEYS} --history 6 {SIDES}")
    hotrow(tmp_path, "export --model run --output model.onnx")

    clicks = histories_of(
        {name: np.array(values)[np.array(log["clicked"]) == 1] for name, values in log.items()}
    )
    columns = joined(joined(ask, item_table(), "item"), user_table(200), "user")
    inputs = {
        name: np.array(columns[name], object) for name in ("user", "item", "genre", "country")
    }
    inputs |= {name: np.array(columns[name]) for name in ("price", "age")}
    inputs["place"] = np.array(columns["place"], np.float32)
    inputs["tags"] = padded(columns["tags"], "")
    inputs["item_history"] = padded([clicks[user] for user in ask["user"]], "")
    (got,) = open_onnx(tmp_path / "model.onnx").run(["clicked"], inputs)

    assert_scores_alike(got[:, None], predicted(tmp_path, "ask.parquet"))
    assert ".onnx" in hotrow(tmp_path, "export --model run --output model.safetensors", status=2)
