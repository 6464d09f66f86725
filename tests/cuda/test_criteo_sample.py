"""Real data on the simulated cards. CRITEO_DIR has the sample as train.tsv and val.tsv."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build"
OPTIONS = """
    --device cuda --interaction_type dcn --embedding_dim 16 --dense_arch_layer_sizes 64,16
    --over_arch_layer_sizes 128,64,1 --dcn_num_layers 2 --dcn_low_rank_dim 32
    --num_embeddings 100000 --adagrad --learning_rate 0.01 --batch_size 128
"""


@pytest.mark.skipif("CRITEO_DIR" not in os.environ, reason="CRITEO_DIR is not set")
@pytest.mark.parametrize("precision", ["fp32", "tf32", "bf16", "fp16"])
@pytest.mark.parametrize(
    ("program", "device"), [("hotrow_simulated", "cuda"), ("hotrow_simulated_amd", "rocm")]
)
def test_one_epoch_reaches_the_auc_of_torchrec(program, device, precision, tmp_path):
    if not (BUILD / program).exists():
        pytest.skip(f"{program} has not been built")
    data = Path(os.environ["CRITEO_DIR"])
    command = [BUILD / program, "train", *OPTIONS.split(), "--precision", precision]
    command += ["--train_data", data / "train.tsv", "--val_data", data / "val.tsv"]
    subprocess.run([*command, "--output_dir", tmp_path / "run"], check=True, capture_output=True)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    print(f"{device}, {precision}: AUC {summary['val_auroc']:.4f}")
    assert (summary["device"], summary["precision"]) == (device, precision)
    assert summary["val_auroc"] >= 0.753
