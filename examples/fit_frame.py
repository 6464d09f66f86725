"""Fits a data frame, saves the model and scores new rows with it. Needs pandas."""

import tempfile

import hotrow
import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
rows = 50_000
visits = pd.DataFrame(
    {
        "user_id": rng.integers(1000, size=rows),
        "site": rng.choice(["news", "shop", "video"], size=rows),
        "price": rng.lognormal(size=rows),
    }
)
logits = visits["user_id"] % 3 + (visits["site"] == "shop") - np.log(visits["price"]) - 2
clicked = rng.random(rows) < 1 / (1 + np.exp(-logits))

model = hotrow.Classifier().fit(visits[:40_000], clicked[:40_000])
print("Test AUC:", model.evaluate(visits[40_000:], clicked[40_000:])["auroc"])
print("The vector of 'shop':", model.tables_["site"][model.vocabulary("site")["shop"]])

with tempfile.TemporaryDirectory() as folder:
    model.save(folder)
    print(hotrow.load(folder).predict_proba(visits[:3]))
