"""--help shows the defaults that runs get, and a run says what turned the recipe off."""

import re

import pytest
from planted import hotrow, shop, train, write_splits

TABLE = "--train_data train.csv --label bought --limit_train_batches 1 --feature_worth=false"
CRITEO = "--train_data train.tsv --limit_train_batches 1 --feature_worth=false"
SHOWN = [
    "embedding_dim",
    "dense_arch_layer_sizes",
    "over_arch_layer_sizes",
    "interaction_type",
    "dcn_num_layers",
    "dcn_low_rank_dim",
    "dcn_structure",
    "optimizer",
    "learning_rate",
    "dropout",
    "eps",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    directory = tmp_path_factory.mktemp("defaults")
    write_splits(directory, shop(500))
    hotrow(directory, "generate train.tsv --rows 500")
    return directory


def notes(folder, options):
    said = train(folder, f"{options} --overwrite --save_model=false").said
    return [line for line in said.splitlines() if "the recipe" in line]


@pytest.mark.parametrize("recipe", [True, False])
def test_help_shows_what_a_run_gets(folder, recipe):
    flag = "" if recipe else "--interaction_type dcn"
    used = train(folder, f"{TABLE} {flag} --overwrite").read("run_details.json")["options"]
    text = " ".join(hotrow(folder, "train --help").split())
    for name in set(SHOWN) - (set() if recipe else {"interaction_type", "optimizer"}):
        defaults = re.search(rf"--{name} [^[]*\[([^]]*)\]", text)[1].split("; ")
        others = [entry[11:] for entry in defaults if entry.startswith("no recipe: ")]
        shown = defaults[0] if recipe or not others else others[0]
        shown = shown.replace("embedding_dim", str(used["embedding_dim"]))
        if isinstance(used[name], list):
            assert shown == ",".join(map(str, used[name])), name
        else:
            assert type(used[name])(shown) == used[name], name


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (f"{TABLE} --interaction_type dcn", "is a dcn already"),
        (
            f"{TABLE} --interaction_type original",
            "--interaction_type turns off hotrow's own defaults (the recipe)",
        ),
        (
            f"{TABLE} --preset mlperf --num_embeddings 99",
            "--preset turns off hotrow's own defaults (the recipe)",
        ),
        (
            f"{CRITEO} --adagrad --dropout 0.2 --seed 1",
            "Note: --adagrad turns off hotrow's own defaults (the recipe)",
        ),
        (
            f"{CRITEO} --embedding_dim 16 --eps 1e-8",
            "--embedding_dim, --eps turn off hotrow's own defaults (the recipe)",
        ),
    ],
)
def test_a_flag_that_turns_the_recipe_off_is_named(folder, options, said):
    (note,) = notes(folder, options)
    assert said in note


@pytest.mark.parametrize("options", [f"{TABLE} --adagrad --embedding_dim 8", CRITEO])
def test_other_flags_leave_it_on(folder, options):
    assert not notes(folder, options)
