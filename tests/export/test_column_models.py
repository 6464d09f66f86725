"""Models of a user's own table score raw columns under ONNX Runtime as they do in hotrow."""

import csv
import json
import math
import random
import runpy
from datetime import UTC, datetime

import numpy as np
import pytest
from safetensors import safe_open
from serving import (
    MISSING_ID,
    ROOT,
    SMALL,
    check_onnx,
    check_onnx_of_rows,
    check_torchrec,
    hotrow,
    load_torchrec,
    look_up,
    open_onnx,
    padded,
    predicted,
    read_vocabulary,
)

NUMBERS = ["price", "visits.week", "huge"]
WORDS = ["city", "member", "code"]
LISTS = ["tags", "basket"]
FEATURES = [*NUMBERS, "seen", *WORDS, "user", *LISTS]
CITIES = ["Oslo", "São Paulo", 'the "Rock", NL', "007"]
# Cells that training never saw, or that are spelled another way.
STRANGE_ROWS = [
    dict.fromkeys(FEATURES) | {"tags": [], "basket": []},
    {"price": -1e300, "visits.week": 2.5, "seen": -86401, "city": "Atlantis", "user": 2**63 - 1},
    {"price": 1e300, "visits.week": 1e30, "huge": -1e200, "tags": ["new", "a", "a"], "user": -1},
    {"city": "NULL", "member": "tRUE", "code": "12.0", "tags": ["N/A", "b"], "basket": [999]},
    {"city": "unknown", "code": "n/a"},
    {"price": -999, "visits.week": -999, "user": -999, "code": "-999", "basket": [-999, 3]},
    {"basket": [-999]},
]


def make_row(draw):
    row = {
        "price": round(draw.lognormvariate(2, 2), 2),
        "visits.week": draw.randrange(-20, 280),
        "huge": draw.choices([draw.random(), 1e250, -1e200], [30, 1, 1])[0],
        "seen": 1_700_000_000 + draw.randrange(30 * 86400),
        "city": draw.choice(CITIES),
        "member": draw.choice(["True", "False"]),
        "code": draw.choice(["12", "-7", "x9"]),
        "user": 2**60 + draw.randrange(20),
        "tags": draw.sample("abcdef", draw.randrange(4)),
        "basket": draw.sample(range(9), draw.randrange(4)),
    }
    odds = row["visits.week"] / 100 + 3 * (row["city"] == "Oslo") + len(row["tags"])
    row |= {name: None for name in row if name not in LISTS and draw.random() < 0.08}
    return row | {"clicked": int(draw.random() * 6 < odds), "bought": int(draw.random() * 9 < odds)}


def write_table(path, rows):
    def cell(name, value):
        if name == "seen" and value is not None:
            return datetime.fromtimestamp(value, UTC).isoformat()
        return "|".join(map(str, value)) if name in LISTS else value

    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows({name: cell(name, value) for name, value in row.items()} for row in rows)


def raw_column(name, rows):
    cells = [row[name] for row in rows]
    if name in LISTS:
        return padded(cells, "" if name == "tags" else MISSING_ID)
    if name in WORDS:
        return np.array([cell or "" for cell in cells], object)
    if name == "user":
        return np.array([MISSING_ID if cell is None else cell for cell in cells])
    return np.array(cells, np.float64)


def dense_value(column, x):
    if x in (None, -999):
        return 0
    x = min(max(x, column["least"]), column["most"])
    return math.asinh((x - column["center"]) / column["scale"])


def bag_of(vocabulary, column, x):
    """Going by docs/guides/export.md alone."""
    name, role = column["name"], column["role"]

    def category(value):
        text = str(value).removesuffix(".0")
        if value is None or text.lower() in ("null", "n/a", "unknown", "-999"):
            return look_up(vocabulary, name, "id", None)
        if text.lstrip("-").isdigit() and text == str(int(text)):
            return look_up(vocabulary, name, "id", text)
        return look_up(vocabulary, name, "text", text.lower() if name == "member" else text)

    if name in LISTS:
        return [category(item) for item in x if item not in ("N/A", -999)] or [category(None)]
    if "edges" not in column:
        return [category(x)]
    has_id = role == "number_and_id"
    if x in (None, -999):
        return [category(None)] * (len(column["shifts"]) + has_id + 2 * (role == "time"))
    ranges = vocabulary[name, "range"]
    bag = [line["row"] for line in ranges if float(line["value"]) <= x < float(line["below"])]
    if role == "time":
        time = datetime.fromtimestamp(x, UTC)
        bag.append(look_up(vocabulary, name, "hour", time.hour))
        bag.append(look_up(vocabulary, name, "weekday", time.isoweekday()))
    return [*bag, category(round(x))] if has_id else bag


@pytest.mark.parametrize(
    "features, labels, options",
    [
        (FEATURES, ["clicked", "bought"], "--id_statistics=false"),
        (FEATURES, ["clicked", "bought"], "--id_statistics"),
        (FEATURES, ["clicked"], "--interaction_type original --pooling mean"),
        (["price"], ["clicked"], "--interaction_type original"),
        ([*WORDS, "user", *LISTS], ["clicked"], "--pooling sum --id_statistics=false"),
        ([*NUMBERS, "seen", "user", "basket"], ["clicked"], "--num_embeddings 101"),
    ],
    ids=["two labels", "statistics", "mean pooling", "numbers only", "categories only", "modulo"],
)
def test_scores_alike_in_every_form(tmp_path, features, labels, options):
    draw = random.Random(1)
    rows = [make_row(draw) for _ in range(20)] + [make_row(draw) | row for row in STRANGE_ROWS]
    training = [make_row(draw) for _ in range(2000)]
    write_table(
        tmp_path / "train.csv", [{n: row[n] for n in features + labels} for row in training]
    )
    write_table(tmp_path / "new.csv", rows)
    hotrow(
        tmp_path,
        f"train --train_data train.csv --label {','.join(labels)} --output_dir run {SMALL} "
        f"--over_arch_layer_sizes 16,{len(labels)} --epochs 3 --batch_size 50 --learning_rate 0.03 "
        f"--adagrad --missing_values unknown,-999 {options}",
    )
    want = predicted(tmp_path, "new.csv")

    hotrow(tmp_path, "export run --output raw.onnx")
    assert [value.name for value in open_onnx(tmp_path / "raw.onnx").get_inputs()] == features

    def inputs_of(some):
        return {name: raw_column(name, some) for name in features}

    check_onnx(tmp_path / "raw.onnx", labels, inputs_of, rows, want)
    if "--num_embeddings" in options or options == "--id_statistics":
        return

    said = hotrow(tmp_path, "export run --output m.safetensors")
    assert ('"t_visits_week"' in said) == ("visits.week" in features)
    with safe_open(tmp_path / "m.safetensors", "np") as file:
        columns = [
            c for c in json.loads(file.metadata()["columns"])["used"] if c["role"] != "label"
        ]
    assert features != FEATURES or len({column["role"] for column in columns}) == 5
    vocabulary = read_vocabulary(tmp_path / "m.safetensors.vocabulary.csv")
    samples = [
        (
            [dense_value(column, row[column["name"]]) for column in columns if "edges" in column],
            {c["name"]: bag_of(vocabulary, c, row[c["name"]]) for c in columns},
        )
        for row in rows
    ]
    check_torchrec(load_torchrec(tmp_path / "m.safetensors"), samples, want)

    hotrow(tmp_path, "export run --output rows.onnx --onnx_inputs rows")
    check_onnx_of_rows(tmp_path / "rows.onnx", labels, samples, want)


def test_an_output_whose_name_a_column_has_is_announced(tmp_path):
    write_table(tmp_path / "train.csv", [{"y_logit": i / 7, "y": i % 2} for i in range(200)])
    hotrow(tmp_path, f"train --train_data train.csv --label y --output_dir run {SMALL} --epochs 1")
    said = hotrow(tmp_path, "export run --output m.onnx")
    assert 'output "y_logit" is called "y_logit_"' in said
    assert [value.name for value in open_onnx(tmp_path / "m.onnx").get_outputs()] == [
        "y",
        "y_logit_",
    ]


@pytest.mark.parametrize("labels", [["a"], ["a", "b"]])
def test_a_default_model_with_id_statistics_scores_alike_in_every_form(tmp_path, labels):
    rng = np.random.default_rng(0)
    taste = rng.normal(size=(2, 60, 5))
    rows = [
        {"user": f"u{user}", "shop_id": int(shop)}
        | {label: int(rng.logistic() < 2 * taste[i, user, shop]) for i, label in enumerate(labels)}
        for user, shop in rng.integers([60, 5], size=(3000, 2))
    ]
    write_table(tmp_path / "train.csv", rows)
    rows = [*rows[:20], rows[0] | {"user": "stranger"}, rows[1] | {"shop_id": None}]
    write_table(tmp_path / "new.csv", rows)
    said = hotrow(
        tmp_path,
        f"train --train_data train.csv --label {','.join(labels)} --output_dir run --epochs 2 "
        "--device cpu --precision fp32",
    )
    assert '"user" with "shop_id"' in said
    want = predicted(tmp_path, "new.csv")

    hotrow(tmp_path, "export run --output m.safetensors")
    example = runpy.run_path(ROOT / "examples" / "id_statistics.py")
    statistics = example["IdStatistics"](tmp_path / "m.safetensors.statistics.safetensors")
    vocabulary = read_vocabulary(tmp_path / "m.safetensors.vocabulary.csv")
    kinds = {"user": "text", "shop_id": "id"}
    samples = [
        (
            statistics.inputs(row),
            {name: [look_up(vocabulary, name, kind, row[name])] for name, kind in kinds.items()},
        )
        for row in rows
    ]
    check_torchrec(load_torchrec(tmp_path / "m.safetensors"), samples, want)
    hotrow(tmp_path, "export run --output rows.onnx --onnx_inputs rows")
    check_onnx_of_rows(tmp_path / "rows.onnx", labels, samples, want)
