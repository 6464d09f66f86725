"""A table with a label of every task, whose true means are known."""

import numpy as np

KINDS = np.array(["Cat", "dog", "None", "Émeu, large"])
TASKS = {
    "clicked": "binary",
    "kind": "multiclass",
    "price": "regression",
    "stay": "huber",
    "orders": "poisson",
    "spend": "tweedie",
    "rate": "binary",
}
EVERY_TASK = f"--label {','.join(TASKS)} --task {','.join(TASKS.values())}"


def visits(rows, seed=0, labels=tuple(TASKS)):
    rng = np.random.default_rng(seed)
    user, x = rng.integers(300, size=rows), rng.normal(size=rows).round(3)
    signal = np.random.default_rng(9).normal(size=300)[user] * 0.7 + x * 0.7
    rate = 1 / (1 + np.exp(-signal))
    scores = np.outer(signal, [-1.5, -0.5, 0.5, 1.5]) + rng.gumbel(size=(rows, 4))
    values = {
        "clicked": (rng.random(rows) < rate) * 1,
        "kind": KINDS[scores.argmax(1)],
        "price": 1e9 + 100 * signal + 30 * rng.normal(size=rows),
        "stay": 50 + 10 * signal + 2 * rng.standard_t(2, rows),
        "orders": rng.poisson(np.exp(signal - 0.5)),
        "spend": (rng.gamma(rng.poisson(np.exp(signal - 1)), 20)).round(2),
        "rate": rate.round(4),
    }
    features = {"user_id": user, "x": x, "shop": np.array([f"s{i % 7}" for i in range(rows)])}
    return {
        name: column.tolist()
        for name, column in (features | {n: values[n] for n in labels}).items()
    }


def predictions(folder, data="val.csv", run="run"):
    folder.run(f"predict --model {run} --data {data} --output scores.csv --overwrite")
    rows = folder.rows("scores.csv")
    return {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}


def evaluation(folder, data="val.csv", options=""):
    folder.run(f"eval --model run --data {data} --output eval.json --overwrite {options}")
    return folder.json("eval.json")
