"""Dropout and batch normalisation, whose state is not all in the weights, through whole runs."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

DATA = "--train_data train.tsv --val_data val.tsv"
RECIPE = (
    f"{DATA} --min_count 2 --epochs 2 --interaction_type dcn --dcn_low_rank_dim 0 "
    "--dcn_structure parallel --normalization batch --dropout 0.2 --embedding_regularizer 0.01 "
    "--optimizer adam --eps 1e-2 --learning_rate 0.01"
)
NORM = "over_arch.model.0._mlp.0._norm"


def test_ranks_share_masks_and_statistics(jobs):
    # 482 rows in batches of 48 end with a batch of 2, which leaves a rank with none.
    jobs.train(f"{RECIPE} --batch_size 48 --output_dir one").wait()
    jobs.train(f"{RECIPE} --batch_size 16 --nproc_per_node 3 --fsdp --output_dir three").wait()
    jobs.assert_same_run("three", "one", 1e-5)


def test_resuming_and_reopening_keep_them(jobs):
    flags = f"{RECIPE} --batch_size 48 --checkpoint_every 7 --resume"
    jobs.train(f"{flags} --output_dir whole").wait()
    jobs.train(f"{flags} --output_dir parts --epochs 1").wait()
    assert "Resuming after step 11," in jobs.train(f"{flags} --output_dir parts").wait()
    whole = jobs.weights("whole")
    assert np.all(whole[f"{NORM}.running_var"] != 1)
    for name, values in jobs.weights("parts").items():
        assert np.array_equal(values, whole[name]), name

    jobs.train(f"{DATA} --init_from whole --epochs 0 --batch_size 48 --output_dir again").wait()
    assert jobs.summary("again")["val_logloss"] == jobs.summary("whole")["val_logloss"]


@pytest.mark.parametrize(("variance", "status"), [(2, 0), (-2, 1)])
def test_a_pytorch_file_brings_its_running_statistics(jobs, variance, status):
    tensors = {
        f"{NORM}.running_var": np.full(8, variance, np.float32),
        f"{NORM}.num_batches_tracked": np.array(5),
    }
    save_file(tensors, jobs.directory / "norm.safetensors")
    flags = f"{DATA} --normalization batch --init_from norm.safetensors --epochs 0 --output_dir run"
    log = jobs.train(flags).wait(status)
    if status == 0:
        saved = load_file(jobs.directory / "run/model/dense.safetensors")
        assert np.all(saved[f"{NORM}.running_var"] == variance)
    else:
        assert 'running_var" holds a negative variance' in log
