"""What an export writes, and what it refuses."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
import xxhash
from safetensors.numpy import save_file
from serving import HOTROW, ROOT, assert_scores_alike, hotrow, open_onnx

FIXTURES = ROOT / "tests" / "fixtures" / "models" / "v1"


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


def edited_model(directory, edit, saved=FIXTURES / "hashed_bags"):
    """A copy of a saved model whose manifest `edit` has changed, with checksums to match."""
    model = shutil.copytree(saved / "model", directory / "model")
    manifest = json.loads((model / "manifest.json").read_text())
    for table in manifest["model"]["tables"]:
        table["multi_hot_size"] = 1
    edit(model, manifest)
    for name in manifest["files"]:
        data = (model / name).read_bytes()
        manifest["files"][name] = {"bytes": len(data), "xxh3": xxhash.xxh3_64_hexdigest(data)}
    (model / "manifest.json").write_text(json.dumps(manifest))
    return manifest


def test_overwrites_only_when_asked_and_leaves_nothing_stale(tmp_path):
    command = f"export {FIXTURES}/vocabularies --output m.onnx"
    hotrow(tmp_path, f"{command} --external_data")
    assert names_in(tmp_path) == ["m.onnx", "m.onnx.data", "m.onnx.vocabulary.csv"]
    before = (tmp_path / "m.onnx").read_bytes()
    assert "--overwrite" in hotrow(tmp_path, command, status=2)
    assert (tmp_path / "m.onnx").read_bytes() == before

    hotrow(tmp_path, f"export {FIXTURES}/hashed_bags --output m.onnx --overwrite")
    assert names_in(tmp_path) == ["m.onnx"]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("--output m.onnx", 2, "no --model"),
        ("{model} --output m.pt", 2, "End it in .onnx"),
        ("{model} --output m.safetensors --external_data", 2, "ends in .onnx"),
        ("nowhere --output m.onnx", 1, "nowhere: there is no manifest.json"),
        ("{model} --output /dev/null/m.onnx", 1, "cannot be written"),
    ],
)
def test_refusals_name_the_cause(tmp_path, arguments, status, message):
    command = "export " + arguments.format(model=FIXTURES / "hashed_bags")
    assert message in hotrow(tmp_path, command, status)
    assert names_in(tmp_path) == []


def test_clears_what_a_killed_export_left_but_not_a_running_one(tmp_path):
    no_process = 2**22 + 1  # Above Linux's limit.
    for process in (no_process, os.getpid()):
        (tmp_path / f"m.onnx.partial-{process}").mkdir()
    hotrow(tmp_path, f"export {FIXTURES}/hashed_bags --output m.onnx")
    assert names_in(tmp_path) == ["m.onnx", f"m.onnx.partial-{os.getpid()}"]


def test_a_failed_export_keeps_the_old_one(tmp_path):
    edited_model(
        tmp_path, lambda _, manifest: manifest["model"]["over_arch_layer_sizes"].insert(0, 3)
    )
    (tmp_path / "m.onnx").write_text("old")
    assert "lacks tensor over_arch" in hotrow(tmp_path, "export . --output m.onnx --overwrite", 1)
    assert names_in(tmp_path) == ["m.onnx", "model"]
    assert (tmp_path / "m.onnx").read_text() == "old"


def test_a_model_without_tables(tmp_path):
    random = np.random.default_rng(1)
    layers = {
        "dense_arch.model._mlp.0._linear": (4, 13),
        "over_arch.model.0._mlp.0._linear": (5, 4),
        "over_arch.model.1": (1, 5),
    }
    tensors = {f"{name}.weight": random.normal(size=shape) for name, shape in layers.items()}
    tensors |= {f"{name}.bias": random.normal(size=shape[0]) for name, shape in layers.items()}

    def edit(model, manifest):
        save_file(
            {name: value.astype("f") for name, value in tensors.items()},
            model / "dense.safetensors",
        )
        manifest["schema"]["sparse"] = []
        manifest["model"] |= {
            "tables": [],
            "interaction_type": "original",
            "embedding_dim": 4,
            "dense_arch_layer_sizes": [4],
            "over_arch_layer_sizes": [5, 1],
        }

    edited_model(tmp_path, edit)
    hotrow(tmp_path, "export . --output m.onnx --onnx_inputs rows")
    x = dense = random.normal(size=(7, 13), scale=0.3).astype("f")
    for name in layers:
        logits = x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]
        x = np.maximum(logits, 0)
    got = open_onnx(tmp_path / "m.onnx").run(["label"], {"dense": dense})[0]
    assert_scores_alike(got, 1 / (1 + np.exp(-logits[:, 0])))
    assert "no model without embedding tables" in hotrow(
        tmp_path, "export . --output m.safetensors"
    )


def test_a_model_past_two_gigabytes_is_streamed_to_external_data(tmp_path):
    """With a bound, first values do not depend on a table's size: a small twin is the reference."""
    dim = 256
    hotrow(
        tmp_path,
        f"train --train_data {FIXTURES}/val.tsv --output_dir run --device cpu --num_embeddings 10 "
        f"--embedding_dim {dim} --dense_arch_layer_sizes {dim} --over_arch_layer_sizes 8,1",
    )

    def export(directory, table_bytes):
        def edit(_, manifest):
            manifest["model"]["tables"][0] |= {
                "rows": table_bytes // (4 * dim),
                "initial_bound": 0.5,
            }

        edited_model(directory, edit, tmp_path / "run")
        command = (
            f"ulimit -d {256 * 1024}; exec '{HOTROW}' export . --output m.onnx --onnx_inputs rows"
        )
        subprocess.run(
            command,
            shell=True,
            cwd=directory,
            env=os.environ | {"OMP_NUM_THREADS": "2"},
            check=True,
        )
        return open_onnx(directory / "m.onnx")

    try:
        small, large = export(tmp_path / "small", 1 << 20), export(tmp_path / "large", 1 << 31)
        assert names_in(tmp_path / "small") == ["m.onnx", "model"]
        assert (tmp_path / "large" / "m.onnx.data").stat().st_size > 1 << 31
        random = np.random.default_rng(1)
        inputs = {
            f"rows.cat_{i}": random.integers(10 if i else 1000, size=(7, 1)) for i in range(26)
        }
        inputs["dense"] = random.normal(size=(7, 13)).astype("f")
        assert np.array_equal(large.run(None, inputs), small.run(None, inputs))
    finally:
        shutil.rmtree(tmp_path / "large")
