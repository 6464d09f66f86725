"""Models of Criteo's schema score under ONNX Runtime and TorchRec as they do in hotrow."""

import math

import numpy as np
import pytest
from safetensors.numpy import load_file as load_arrays
from safetensors.torch import load_file
from serving import (
    MISSING_ID,
    SMALL,
    check_onnx,
    check_onnx_of_rows,
    check_torchrec,
    hotrow,
    load_torchrec,
    look_up,
    open_onnx,
    predicted,
    read_vocabulary,
)
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig
from torchrec.models.dlrm import DLRM, DLRM_DCN, DLRM_Projection

FEATURES = [f"cat_{i}" for i in range(26)]
TABLE_ROWS = 1009  # Training leaves most of them untouched.
MODULO = f"--num_embeddings {TABLE_ROWS}"
BAGS = f"{MODULO} --multi_hot_sizes {','.join(['1,3'] * 13)}"
MIXED_POOLING = f"--pooling {','.join(['sum,mean,mean,sum'] * 6)},sum,mean"
ORIGINAL = "--interaction_type original"
DCN = "--interaction_type dcn --dcn_num_layers 2 --dcn_low_rank_dim 3"
FULL_RANK = "--interaction_type dcn --dcn_num_layers 2 --dcn_low_rank_dim 0"
PROJECTION = (
    "--interaction_type projection --interaction_branch1_layer_sizes 12,16 "
    "--interaction_branch2_layer_sizes 24"
)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    hotrow(directory, "generate train.tsv --rows 600 --seed 1")
    hotrow(directory, "generate val.tsv --rows 20 --seed 2")
    extremes = ["1", "-3", "-1000", "", str(2**31), *["7"] * 9, "ffffffff", "00000000", *[""] * 24]
    with (directory / "val.tsv").open("a") as file:
        file.write("\t".join(extremes) + "\n")
    return directory


def train(directory, logs, options):
    """Returns rows of (counts, ids), with None where one is missing, and hotrow's scores."""
    hotrow(
        directory,
        f"train --train_data {logs}/train.tsv --val_data {logs}/val.tsv --output_dir run {SMALL} "
        f"--over_arch_layer_sizes 16,12,1 --batch_size 50 --epochs 2 --learning_rate 0.03 "
        f"--adagrad --seed 5 {options}",
    )
    lines = [line.split("\t") for line in (logs / "val.tsv").read_text().splitlines()]
    rows = [
        (
            [int(x) if x else None for x in line[1:14]],
            [int(x, 16) if x else None for x in line[14:]],
        )
        for line in lines
    ]
    return rows, predicted(directory, logs / "val.tsv")


def raw_inputs(rows):
    counts = np.array([counts for counts, _ in rows], np.float64)
    ids = np.array([[MISSING_ID if x is None else x for x in ids] for _, ids in rows])
    return {f"int_{i}": counts[:, i] for i in range(13)} | {
        name: ids[:, [i]] for i, name in enumerate(FEATURES)
    }


def as_samples(rows, row_of=lambda _, value: (value or 0) % TABLE_ROWS):
    return [
        (
            [math.log(max((x or 0) + 3, 1)) for x in counts],
            {name: [row_of(name, x)] for name, x in zip(FEATURES, ids, strict=True)},
        )
        for counts, ids in rows
    ]


@pytest.mark.parametrize(
    "options, build",
    [
        (ORIGINAL, DLRM),
        (DCN, lambda *shared: DLRM_DCN(*shared, 2, 3)),
        (PROJECTION, lambda *shared: DLRM_Projection(*shared, [12, 16], [24])),
    ],
)
def test_loads_into_torchrecs_own_class(tmp_path, logs, options, build):
    rows, want = train(tmp_path, logs, f"{options} {MODULO}")
    assert "It is a state_dict of" in hotrow(tmp_path, "export run --output m.safetensors")
    tables = [
        EmbeddingBagConfig(TABLE_ROWS, 8, f"t_{name}", feature_names=[name]) for name in FEATURES
    ]
    model = build(EmbeddingBagCollection(tables), 13, [16, 8], [16, 12, 1])
    model.load_state_dict(load_file(tmp_path / "m.safetensors"), strict=True)
    check_torchrec(model, as_samples(rows), want)


@pytest.mark.parametrize(
    "options",
    [
        f"{ORIGINAL} {MODULO} --nproc_per_node 2 --sharding row",
        f"{ORIGINAL} --min_count 2 --normalization layer",
        f"{DCN} {BAGS} {MIXED_POOLING}",
        f"{DCN} {BAGS} --multi_hot_distribution_type pareto --dcn_structure parallel",
        f"{FULL_RANK} {BAGS} --exact_multi_hot --normalization layer --dropout 0.2",
        f"{FULL_RANK} --min_count 2 --dcn_structure parallel --normalization batch",
        f"{PROJECTION} {MODULO} --pooling mean --normalization batch",
    ],
)
def test_every_kind_scores_alike_in_every_form(tmp_path, logs, options):
    rows, want = train(tmp_path, logs, options)
    hotrow(tmp_path, "export run --output raw.onnx")
    check_onnx(tmp_path / "raw.onnx", ["label"], raw_inputs, rows, want)

    hotrow(tmp_path, "export run --output rows.onnx --onnx_inputs rows --external_data")
    samples = as_samples(rows)
    if "--min_count" in options:
        vocabulary = read_vocabulary(tmp_path / "rows.onnx.vocabulary.csv")
        samples = as_samples(rows, lambda name, value: look_up(vocabulary, name, "id", value))
    check_onnx_of_rows(tmp_path / "rows.onnx", ["label"], samples, want)

    said = hotrow(tmp_path, "export run --output m.safetensors")
    assert ("cannot load this as it stands" in said) == (
        "--normalization" in options or "parallel" in options
    )
    if BAGS in options:
        for name, members in load_arrays(tmp_path / "m.safetensors.bags.safetensors").items():
            for _, bags in samples:
                bags[name] = members[bags[name][0]].tolist()
    check_torchrec(load_torchrec(tmp_path / "m.safetensors"), samples, want)


@pytest.mark.parametrize("options", [MODULO, f"{BAGS} {MIXED_POOLING} --normalization batch"])
def test_deepfm_goes_to_onnx_but_not_to_torchrec(tmp_path, logs, options):
    rows, want = train(tmp_path, logs, f"--interaction_type deepfm {options}")
    hotrow(tmp_path, "export run --output raw.onnx")
    check_onnx(tmp_path / "raw.onnx", ["label"], raw_inputs, rows, want)
    hotrow(tmp_path, "export run --output rows.onnx --onnx_inputs rows")
    check_onnx_of_rows(tmp_path / "rows.onnx", ["label"], as_samples(rows), want)
    assert "TorchRec has no model" in hotrow(tmp_path, "export run --output m.safetensors", 2)


def test_longer_and_empty_bags_pool_as_in_torchrec(tmp_path, logs):
    rows, _ = train(tmp_path, logs, f"{DCN} {MODULO} {MIXED_POOLING}")
    for command in ("m.safetensors", "raw.onnx", "rows.onnx --onnx_inputs rows"):
        hotrow(tmp_path, f"export run --output {command}")
    random = np.random.default_rng(1)
    # Ids of .npy files may be negative, or take all 64 bits.
    ids = {
        name: random.integers(-(2**63) + 1, 2**63 - 1, (len(rows), i % 3))
        for i, name in enumerate(FEATURES)
    }
    samples = as_samples(rows)
    for i, (_, bags) in enumerate(samples):
        bags.update({name: (ids[name][i] % TABLE_ROWS).tolist() for name in FEATURES})

    want = open_onnx(tmp_path / "raw.onnx").run(["label"], raw_inputs(rows) | ids)[0][:, None]
    check_torchrec(load_torchrec(tmp_path / "m.safetensors"), samples, want)
    check_onnx_of_rows(tmp_path / "rows.onnx", ["label"], samples, want)


def test_hotrow_reads_its_own_export(tmp_path, logs):
    _, want = train(tmp_path, logs, f"{DCN} {MODULO}")
    hotrow(tmp_path, "export run --output m.safetensors")
    again = tmp_path / "again"
    again.mkdir()
    hotrow(
        again,
        f"train --train_data {logs}/train.tsv --output_dir run --init_from ../m.safetensors "
        f"{SMALL} --over_arch_layer_sizes 16,12,1 --epochs 0 --val_data {logs}/val.tsv "
        f"{DCN} {MODULO}",
    )
    assert np.array_equal(predicted(again, logs / "val.tsv"), want)


def test_a_model_of_count_records_keeps_their_transform(tmp_path, logs):
    random = np.random.default_rng(1)
    counts, ids = random.integers(0, 9, (600, 13)), random.integers(0, 50, (600, 26))
    words = np.column_stack([counts[:, 0] > 4, counts, ids]).astype("<i4")
    words.tofile(tmp_path / "train.bin")
    words[:20].tofile(tmp_path / "new.bin")
    hotrow(
        tmp_path,
        f"train --train_data train.bin --output_dir run {SMALL} {MODULO} --batch_size 50 "
        "--over_arch_layer_sizes 16,1 --epochs 2 --learning_rate 0.03 --adagrad "
        "--undersampling_rate 0.9",
    )
    hotrow(tmp_path, "export run --output raw.onnx")
    rows = list(zip(counts[:20].tolist(), ids[:20].tolist(), strict=True))
    check_onnx(tmp_path / "raw.onnx", ["label"], raw_inputs, rows, predicted(tmp_path, "new.bin"))
    said = hotrow(tmp_path, f"eval --model run --data {logs}/val.tsv --device cpu")
    assert 'dense transform was "ln(x+1)"' in said
