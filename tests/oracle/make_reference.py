"""Writes tests/fixtures/reference.json: multi-hot maps from NumPy, metrics from scikit-learn.

Run it in the benchmark's environment, on x86-64: .venv/bin/python tests/oracle/make_reference.py
"""

import json
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

REFERENCE = Path(__file__).parent.parent / "fixtures" / "reference.json"
INT32_MIN = -(2**31)


def multi_hot_case(distribution: str, table_rows: list[int], sizes: list[int]) -> dict:
    """Row r of a map is r, then random ids; all maps share one stream."""
    np.random.seed(0)
    maps = []
    overflows = 0
    for rows, size in zip(table_rows, sizes, strict=True):
        shape = (rows, size - 1)
        if distribution == "uniform":
            extra_ids = np.random.randint(0, rows, shape)
        else:
            # Draws beyond int32 become INT32_MIN on x86-64, and the reference keeps them.
            with np.errstate(invalid="ignore"):
                draws = np.random.pareto(0.25, shape).astype(np.int32)
            overflows += np.count_nonzero(draws == INT32_MIN)
            extra_ids = draws % rows
        maps.append(np.column_stack([np.arange(rows), extra_ids]).ravel().tolist())
    assert distribution == "uniform" or overflows > 0, "no draw overflowed int32"
    return {"distribution": distribution, "table_rows": table_rows, "sizes": sizes, "maps": maps}


def metrics_case(logits: np.ndarray, labels: np.ndarray) -> dict:
    # Rounded first, so that a float32 reader sees exactly the values that were scored.
    logits = logits.astype(np.float32).astype(np.float64)
    return {
        "logits": logits.tolist(),
        "labels": labels.astype(int).tolist(),
        "auroc": roc_auc_score(labels, logits),
        "logloss": log_loss(labels, expit(logits)),
    }


def metrics_cases() -> list[dict]:
    random = np.random.RandomState(0)

    def with_clicks(logits: np.ndarray) -> dict:
        return metrics_case(logits, random.random_sample(len(logits)) < expit(logits))

    return [
        with_clicks(random.normal(-1, 2, 201)),
        with_clicks(random.normal(-1, 1.5, 500).round()),  # Heavy ties.
        with_clicks(-np.abs(random.normal(0, 2, 150)).round(1) - 0.25),
        with_clicks(random.choice([-0.5, -0.0, 0.0, 0.5], 101)),
        metrics_case(np.array([-0.0, 0.0, -0.0, 0.0]), np.array([0, 1, 0, 1])),  # Zeros tie.
        metrics_case(np.full(7, -1.5), np.array([0, 1, 0, 0, 1, 0, 0])),
        metrics_case(np.array([-12.0, -3, 2, 12]), np.array([0, 0, 1, 1])),
        metrics_case(np.array([-12.0, -3, 2, 12]), np.array([1, 1, 0, 0])),
    ]


def main() -> None:
    # A one-row table and a one-id bag sit mid-list: whether they draw shifts every later map.
    multi_hot = [
        multi_hot_case("uniform", [10, 1, 7, 16, 17, 300], [3, 4, 1, 2, 5, 3]),
        multi_hot_case("uniform", [3, 2, 65], [100, 9, 2]),
        multi_hot_case("pareto", [10, 1, 7, 151, 37], [3, 4, 1, 9, 12]),
    ]
    reference = {"multi_hot": multi_hot, "metrics": metrics_cases()}
    REFERENCE.write_text(json.dumps(reference, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
