"""`hotrow report`, in a real browser."""

import json
import shutil
import subprocess
import time

import numpy as np
import pytest
from commands import HOTROW, SMALL, hotrow
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_curve

ODD_COLUMN = "<img src=x onerror=alert(1)>{0}&amp;"
ODD_RUN = '<b>"it\'s"&'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser):
    def report(directory, runs):
        hotrow(directory, f"report {runs} --overwrite")
        page = browser.new_context(offline=True).new_page()
        happened = []
        for event in ("request", "dialog", "console", "pageerror"):
            page.on(event, lambda what: happened.append(what))
        page.goto((directory / "report.html").as_uri())
        assert len(happened) == 1, "more than the request for the page itself"
        return page

    return report


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    rng = np.random.default_rng(0)
    for name, rows, shift in (("train", 4000, 0), ("val", 2000, 0), ("shifted", 2000, -5)):
        x, city = rng.normal(size=rows), rng.integers(9, size=rows)
        label = rng.random(rows) < 1 / (1 + np.exp(-2 * x - city % 2 - shift))
        lines = [f"{a:.3f},c{b},{c:d}\n" for a, b, c in zip(x, city, label, strict=True)]
        (directory / f"{name}.csv").write_text(f"{ODD_COLUMN},city,label\n{''.join(lines)}")
    train = "train --train_data train.csv --device cpu --threads 1 --epochs 3"
    hotrow(directory, f"{train} --val_data val.csv --output_dir one")
    hotrow(directory, f"{train} --val_data shifted.csv --output_dir {ODD_RUN} --nproc_per_node 2")
    return directory


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def drawn_points(chart, logarithmic=False):
    """In the axes' own units, by way of their labels."""
    x, y = (
        np.polyfit(
            *np.array(
                chart.locator(f"text[text-anchor={anchor}]").evaluate_all(
                    f"all => all.map(t => [+t.getAttribute('{name}') - {lower}, "
                    f"{'Math.log' if logarithmic else ''}(+t.textContent)])"
                    ".filter(pair => !isNaN(pair[1]))"
                )
            ).T,
            1,
        )
        for anchor, name, lower in (("middle", "x", 0), ("end", "y", 4))
    )
    pairs = chart.locator("polyline").first.get_attribute("points").split()
    points = np.array([pair.split(",") for pair in pairs], float)
    values = np.polyval(x, points[:, 0]), np.polyval(y, points[:, 1])
    return np.exp(values) if logarithmic else values


def test_the_curves_are_the_runs(runs, show):
    page = show(runs, "one")
    lines = list(map(json.loads, (runs / "one/metrics.jsonl").read_text().splitlines()))
    for title, split, name in (("Loss", "train", "loss"), ("AUC", "val", "auroc")):
        epochs, values = np.array([(x["epoch"], x[name]) for x in lines if x["split"] == split]).T
        drawn = drawn_points(card(page, title))
        assert drawn[0] == pytest.approx(epochs, abs=0.005)
        assert drawn[1] == pytest.approx(values, abs=np.ptp(values) / 200)

    hotrow(runs, "predict --model one --data val.csv --output scores.csv --device cpu")
    scores = np.loadtxt(runs / "scores.csv", skiprows=1)
    labels = np.loadtxt(runs / "val.csv", delimiter=",", skiprows=1, usecols=2)
    exact = np.stack(roc_curve(labels, scores, drop_intermediate=False)[:2], axis=1)
    for point in np.stack(drawn_points(card(page, "ROC")), axis=1):
        assert np.abs(exact - point).max(axis=1).min() < 0.002
    assert "matmuls, forward" in card(page, "Where a step's time goes").inner_text()


def test_a_rare_labels_calibration_and_ranking_within_groups(tmp_path, show):
    rng = np.random.default_rng(1)
    x, user = rng.normal(size=60_000), rng.integers(500, size=60_000)
    labels = rng.random(60_000) < 1 / (1 + np.exp(6 - 1.5 * x))
    lines = [f"{a:.3f},u{b},{c:d}\n" for a, b, c in zip(x, user, labels, strict=True)]
    (tmp_path / "t.csv").write_text(f"x,user,label\n{''.join(lines)}")
    flags = "--group_column user --features x --epochs 2 --device cpu --output_dir run"
    hotrow(tmp_path, f"train --train_data t.csv --val_data t.csv {flags}")
    hotrow(tmp_path, "predict --model run --data t.csv --output scores.csv --device cpu")
    scores = np.loadtxt(tmp_path / "scores.csv", skiprows=1)
    page = show(tmp_path, "run")

    # Each dot is a run of rows in the order of their scores, which its mean score tells.
    predicted, real = drawn_points(card(page, "Calibration"), logarithmic=True)
    assert len(predicted) >= 6 and predicted[-1] > 30 * predicted[0]
    left = np.argsort(scores)
    for mean, rate in zip(predicted[::-1][:3], real[::-1], strict=False):
        means = np.cumsum(scores[left][::-1]) / np.arange(1, len(left) + 1)
        size = np.abs(means - mean).argmin() + 1
        assert rate == pytest.approx(labels[left[-size:]].mean(), rel=0.1)
        left = left[:-size]

    lines = list(map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines()))
    for title, name in (("Grouped AUC", "grouped_auroc"), ("NDCG@10", "ndcg@10"), ("MRR", "mrr")):
        values = [line[name] for line in lines if line["split"] == "val"]
        assert drawn_points(card(page, title))[1] == pytest.approx(values, abs=1e-3)
        assert title in card(page, "Each label, on the validation set").inner_text()


def test_two_runs_overlay_and_names_stay_text(runs, show):
    page = show(runs, f"one {ODD_RUN}")
    summary = json.loads((runs / ODD_RUN / "summary.json").read_text())
    overview = page.locator("section").first.inner_text()
    assert f"{ODD_RUN}\t{summary['val_auroc']:.4f}" in overview
    assert summary["warnings"][0] in overview
    assert card(page, "Feature importance").locator("td").first.inner_text() == ODD_COLUMN
    assert page.locator("img, script").count() == 0
    strokes = card(page, "ROC").locator("polyline")
    assert len({line.get_attribute("stroke") for line in strokes.all()}) == 2
    assert card(page, "Memory").locator("tr").count() == 1 + 1 + 2
    assert "replicated" in card(page, "Embedding tables").inner_text()
    assert "val_data" in card(page, "Settings").locator(".differs").all_inner_texts()
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_run_that_is_still_going(tmp_path, show):
    flags = f"{SMALL} --output_dir run --epochs 1000000 --limit_train_batches 500".split()
    with subprocess.Popen(
        [HOTROW, "train", *flags], cwd=tmp_path, stdout=subprocess.DEVNULL
    ) as run:
        try:
            details = tmp_path / "run/run_details.json"
            while not (details.exists() and json.loads(details.read_text())["val_bands"]):
                assert run.poll() is None
                time.sleep(0.1)
            page = show(tmp_path, "run")
        finally:
            run.kill()
    assert "still going" in page.inner_text("body")
    assert page.locator("svg").count() == 5


def test_a_long_run_that_was_stopped_early_on(tmp_path, show):
    flags = f"{SMALL} --output_dir run --batch_size 4 --limit_train_batches 1000000000".split()
    log = tmp_path / "run/metrics.jsonl"
    with subprocess.Popen([HOTROW, "train", *flags], cwd=tmp_path) as run:
        while run.poll() is None and not (log.exists() and log.read_text().count("\n") > 1):
            time.sleep(0.05)
        run.terminate()
    assert [json.loads(line)["step"] for line in log.read_text().splitlines()[:2]] == [128, 256]
    assert "stopped by SIGTERM" in show(tmp_path, "run").inner_text("body")


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_run_that_diverged(tmp_path, show, ranks):
    flags = f"--learning_rate 1e30 --optimizer sgd --nproc_per_node {ranks}"
    hotrow(tmp_path, f"train {SMALL} {flags} --output_dir run", 1)
    assert "diverged at step" in show(tmp_path, "run").inner_text("body")


def test_several_labels_are_named_at_their_curves(tmp_path, show):
    lines = [f"c{row % 7},{row % 2},{row % 3 % 2}\n" for row in range(600)]
    (tmp_path / "t.csv").write_text(f"city,clicked,bought\n{''.join(lines)}")
    flags = "--label clicked,bought --epochs 1 --device cpu --output_dir run"
    hotrow(tmp_path, f"train --train_data t.csv --val_data t.csv {flags}")
    texts = card(show(tmp_path, "run"), "ROC").locator("text").all_text_contents()
    assert {"clicked", "bought"} <= set(texts)


def test_an_earlier_releases_run_with_half_a_line(runs, tmp_path, show):
    shutil.copy(runs / "one/summary.json", tmp_path)
    (tmp_path / "metrics.jsonl").write_text((runs / "one/metrics.jsonl").read_text() + '{"spl')
    page = show(tmp_path, ".")
    assert page.locator("svg").count() == 3
    assert "did not record these details" in card(page, "Memory").inner_text()


def test_refusals(runs, tmp_path):
    assert "has no metrics.jsonl" in hotrow(tmp_path, "report absent", 1)
    (tmp_path / "metrics.jsonl").write_text('\n{"split": 1}\n')
    assert "metrics.jsonl: line 2 is not as hotrow writes it" in hotrow(tmp_path, "report .", 1)
    (tmp_path / "report.html").write_text("mine")
    assert "already exists" in hotrow(tmp_path, f"report {runs}/one", 2)
    assert (tmp_path / "report.html").read_text() == "mine"
