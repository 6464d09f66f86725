"""Smaller forms of the tutorial's files and models."""

from samples import hotrow, made, sample

EVENTS = ["--user_column", "user_id", "--item_column", "item_id", "--time_column", "time"]


@sample("log.csv")
def week(path):
    hotrow("generate", path, "--format", "events", "--rows", 14000)


@sample("today.csv")
def next_day(path):
    hotrow("generate", path, "--format", "events", "--rows", 2000, "--first_day", 7, "--days", 1)


@sample("ranker")
def ranker(path):
    log = made("log.csv", path.parent)
    hotrow("train", "--train_data", log, "--label", "bought", "--time_column", "time",
           "--output_dir", path, "--epochs", 2)  # fmt: skip


@sample("next")
def next_item_model(path):
    log = made("log.csv", path.parent)
    hotrow("train", "--task", "next_item", "--train_data", log, *EVENTS, "--output_dir", path,
           "--epochs", 2)  # fmt: skip
