"""Files for the pages on reading data."""

import pandas as pd

from samples import made, sample


@sample("shop_parts")
def partitioned_log(path):
    log = pd.read_csv(made("log.csv", path.parent))
    log["day"] = log["time"].str[:10]
    log.to_parquet(path, partition_cols=["device", "day"], index=False)
