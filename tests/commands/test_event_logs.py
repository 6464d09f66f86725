"""Every command on an event log whose histories have awkward lengths, for the sanitizers."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from event_logs import KEYS, item_table, user_table
from running import hotrow, predict

SIDES = "--item_data items.parquet --user_data users.parquet"


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(12), [1, 2, 3, 15, 16, 17, 18, 33, 34, 35, 70, 5])
    log = {
        "user": [f"u{user}" for user in users],
        "item": [f"i{item}" for item in rng.integers(90, size=len(users))],
        "at": np.arange(len(users)),
        "clicked": rng.integers(2, size=len(users)),
    }
    for name, table in (("log", log), ("items", item_table()), ("users", user_table(9))):
        pq.write_table(pa.table(table), tmp_path / f"{name}.parquet")
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        "--encoder hstu --embedding_dim 10 --attention_heads 2",
        f"--encoder sasrec --embedding_dim 17 --num_candidates 7 {SIDES}",
        f"--encoder two_tower --embedding_dim 3 --batch_size 1 {SIDES}",
    ],
)
def test_a_next_item_model_and_a_ranker_work_together(folder, options):
    train = f"train --train_data log.parquet {KEYS} --history 33 --epochs 1"
    hotrow(folder, f"{train} --task next_item --output_dir next {options}")
    hotrow(folder, f"{train} --label clicked --output_dir run {SIDES}")
    hotrow(folder, "recommend --model next --ranker run --top 3 --output top.parquet")
    hotrow(folder, "eval --model next --data log.parquet")
    hotrow(folder, "export --model next --output next.onnx")

    top = pq.read_table(folder / "top.parquet")
    assert len(top) == 12 * 3
    np.testing.assert_allclose(
        predict(folder, "top.parquet")[:, 0], top["score"], 1e-4, equal_nan=False
    )
