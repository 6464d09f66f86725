"""`cmake --install`, moved to another place, and a program that is built against it."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from event_logs import KEYS, impressions
from tables import as_text

ROOT = Path(__file__).parents[2]
DEVICE = ["--device", "cpu", "--precision", "fp32"]


def run(directory, *words, status=0):
    variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        list(map(str, words)), cwd=directory, env=variables, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("user")
    cmake = shutil.which("cmake")
    run(home, cmake, "--install", ROOT / "build", "--prefix", home / "first")
    (home / "first").rename(home / "opt")
    shutil.copytree(ROOT / "examples/cpp", home / "program")
    run(home, cmake, "-S", "program", "-B", "built", f"-DCMAKE_PREFIX_PATH={home}/opt")
    run(home, cmake, "--build", "built")
    return home


def predicted(home, model, data):
    flags = ["--model", model, "--data", data, "--output", "scores.csv", "--overwrite"]
    run(home, "opt/bin/hotrow", "predict", *flags)
    return np.loadtxt(home / "scores.csv", skiprows=1)


def scored(home, model, row):
    cells = [f"{name}={value}" for name, value in row.items() if value]
    return float(run(home, "built/score_row", model, *cells).split()[1])


def test_nothing_leads_back_to_the_checkout(home):
    for binary in ("opt/bin/hotrow", "opt/lib/libhotrow.so", "built/score_row"):
        libraries = run(home, "ldd", binary)
        assert str(ROOT) not in libraries
        assert "not found" not in libraries
    symbols = run(home, "nm", "-DC", "--defined-only", "opt/lib/libhotrow.so").splitlines()
    assert symbols
    assert [line for line in symbols if " hotrow::Predictor::" not in line] == []


def test_the_scripts_train_and_the_program_scores_criteo_rows(home):
    (home / "raw").mkdir()
    run(home, "opt/bin/hotrow", "generate", "raw/day_0", "--rows", 3000)
    run(home, "opt/share/hotrow/nvt_preproc.sh", "raw", "prepared")
    flags = ["--train_data", "raw/day_0", "--num_embeddings", 99, "--learning_rate", 0.1]
    run(home, "opt/share/hotrow/dlrm_main.py", *flags, "--output_dir", "criteo")
    names = [*(f"int_{i}" for i in range(13)), *(f"cat_{i}" for i in range(26))]
    lines = (home / "raw/day_0").read_text().splitlines()[:5]
    rows = [dict(zip(names, line.split("\t")[1:], strict=True)) for line in lines]
    scores = [scored(home, "criteo", row) for row in rows]
    assert scores == pytest.approx(predicted(home, "criteo", "raw/day_0")[:5], rel=1e-5)
    said = run(home, "built/score_row", "criteo", "cat_3=xyz", status=1)
    assert re.match("error: row 1: column cat_3", said)
    assert scored(home, "criteo", {"cat_3": "null"}) == scored(home, "criteo", {})

    run(home, "opt/bin/hotrow", "train", "--binary_path", "prepared/criteo_binary/split",
        "--num_embeddings", 99, "--output_dir", "renumbered")  # fmt: skip
    scores = [scored(home, "renumbered", row) for row in rows]
    assert scores == pytest.approx(predicted(home, "renumbered", "raw/day_0")[:5], rel=1e-5)


def test_the_program_scores_a_tables_rows(home):
    rng = np.random.default_rng(0)
    rows = [
        {
            "city": rng.choice(["Oslo", "São Paulo", ""]),
            "price": str(price),
            "tags": "|".join(rng.choice(list("abc"), 2)),
            "seen": f"2024-03-{rng.integers(1, 29):02}",
            "label": str(int(price > 0.5)),
        }
        for price in rng.random(1000).round(3)
    ]
    with (home / "table.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    run(
        home, "opt/bin/hotrow", "train", "--train_data", "table.csv", "--output_dir", "run", *DEVICE
    )
    scores = [scored(home, "run", row) for row in rows[:8]]
    assert scores == pytest.approx(predicted(home, "run", "table.csv")[:8], rel=1e-4)
    assert "warning" not in run(home, "built/score_row", "run", "city=Oslo")
    assert '"OSLO" for "Oslo"' in run(home, "built/score_row", "run", "city=OSLO")


def test_one_users_candidates_with_their_history(home):
    (home / "log.csv").write_text(as_text(impressions(40)))
    options = f"--train_data log.csv --label clicked {KEYS} --history 4 --epochs 1".split()
    run(home, "opt/bin/hotrow", "train", *options, "--output_dir", "ranker", *DEVICE)
    items = ["i1", "i2", "unheard of"]
    for time in (3, 1000):
        (home / "ask.csv").write_text(
            as_text({"item": items, "user": ["u5"] * 3, "at": [time] * 3})
        )
        scores = run(
            home, "built/rank_items", "ranker", "item", *items, "user=u5", f"at={time}"
        ).split()
        assert [*map(float, scores)] == pytest.approx(
            predicted(home, "ranker", "ask.csv"), rel=1e-4
        )
