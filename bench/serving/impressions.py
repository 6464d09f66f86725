"""The log that the server's and the updates' benchmarks use: KuaiRand, or one of its shape."""

from pathlib import Path

import numpy as np
import pandas as pd

LABEL, DAY = "is_click", "date"
NOT_FEATURES = (
    "long_view is_like play_time_ms is_comment is_follow is_forward is_hate is_profile_enter "
    "profile_stay_time comment_stay_time hist_long_view"
)
ITEM_COLUMNS = (
    "video_id duration_ms author_id video_type upload_dt upload_type visible_status server_width "
    "server_height music_id music_type tag"
)


def synthetic(rows: int = 200_000) -> pd.DataFrame:
    """New videos appear on each of 14 days."""
    rng = np.random.default_rng(0)
    day = np.sort(rng.integers(14, size=rows))
    user = (4000 * rng.random(rows) ** 2).astype(int)
    video = 200 * day + (1500 * rng.random(rows) ** 2).astype(int)
    table = {"user_id": user, DAY: 20220401 + day, "video_id": video}
    for number, name in enumerate(ITEM_COLUMNS.split()[1:]):
        table[name] = rng.integers(3 + 10 * number, size=5000)[video]
    for number in range(33):
        table[f"of_user_{number}"] = rng.integers(2 + number, size=4000)[user]
    logits = rng.normal(size=4000)[user] + rng.normal(size=5000)[video]
    table[LABEL] = (rng.logistic(size=rows) < logits).astype(int)
    return pd.DataFrame(table)


def read_impressions(path: Path | None) -> pd.DataFrame:
    return synthetic() if path is None else pd.read_parquet(path).drop(columns=NOT_FEATURES.split())
