"""People's own launch lines, with only fewer ranks, samples and steps.

The one for a PyTorch model of one's own is in tests/torch.
"""

import os
import re

import pytest
from hosts import Host, start_slurm
from jobs import HOTROW, ROOT, assert_all_gone, need_program

pytestmark = pytest.mark.launchers

TABLES = (
    "40000000,39060,17295,7424,20265,3,7122,1543,63,40000000,3067956,405282,10,2209,11938,155,4,"
    "976,14,40000000,40000000,40000000,590152,12973,108,36"
)
NVT_TABLES = (
    "45833188,36746,17245,7413,20243,3,7114,1441,62,29275261,1572176,345138,10,2209,11267,128,4,"
    "974,14,48937457,11316796,40094537,452104,12606,104,35"
)
MODEL = (
    "--embedding_dim 128 --dense_arch_layer_sizes 512,256,128 --over_arch_layer_sizes "
    "1024,1024,512,256,1 --interaction_type=dcn --dcn_num_layers=3 --dcn_low_rank_dim=512 "
    "--adagrad --multi_hot_distribution_type uniform "
    "--multi_hot_sizes=3,2,1,2,6,1,1,1,1,7,3,8,1,6,9,5,1,1,1,12,100,27,10,3,1,1"
)
TORCHX = "torchx run -s local_cwd dist.ddp -j 1x2 --script"


def run(jobs, line, **variables):
    """Returns the log, once no process is left."""
    for script in (ROOT / "compat").iterdir():
        if not (jobs.directory / script.name).exists():
            (jobs.directory / script.name).symlink_to(script)
    host = Host(jobs)
    program, *words = line.split()
    if program == "srun":
        variables |= start_slurm(jobs, host)
    variables |= {"PATH": f"{ROOT}/.venv/bin:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
    job = jobs.start([*host.enter, need_program(program), *words], variables)
    log = job.wait(seconds=600)
    assert_all_gone(job.known)
    return log


def write_days(jobs, *rows_by_day):
    (jobs.directory / "RAW").mkdir()
    for day, rows in enumerate(rows_by_day):
        jobs.start([HOTROW, "generate", f"RAW/day_{day}", "--rows", rows, "--seed", day]).wait()


def final_auc(log):
    return float(re.findall(r"AUROC over test set: (\d\.\d+)\.", log)[-1])


def test_the_single_node_benchmark_with_its_full_tables(jobs):
    log = run(
        jobs,
        f"""torchrun --nnodes 1 --node_rank 0 --nproc_per_node 2 --role trainer dlrm_main.py --
        {MODEL} --num_embeddings_per_feature {TABLES} --allow_tf32 --epochs 1 --pin_memory
        --mmap_mode --shuffle_batches --batch_size 64 --limit_train_batches 5
        --validation_freq_within_epoch 1500 --limit_val_batches 2 --validation_auroc 1.0
        --learning_rate 0.001 --lr_warmup_steps 8000 --lr_decay_start 8000 --lr_decay_steps 24000
        --print_progress --seed 1024""",
    )
    assert "26 embedding tables with 204,184,588 rows" in log
    losses = [float(loss) for loss in re.findall(r"Mean loss:\s*(\d+\.\d+)", log)]
    assert losses == pytest.approx([0.693] * 5, abs=0.02)
    assert re.search(r"Epoch 0: 100%.* 5/5 .*\b\d+\.\d+(it/s|s/it)\b", log)
    assert "Number of val samples: 256" in log
    assert log.count('"key": "cache_clear"') == 2


def test_mlperf_with_tables_that_were_cut_by_guesswork(jobs):
    write_days(jobs, 8000, 8000, 4000)
    jobs.start([HOTROW, "prepare", "--input_dir", "RAW", "--output_dir", "DIR"]).wait()
    log = run(
        jobs,
        f"""{TORCHX} dlrm_main.py -- {MODEL}
        --num_embeddings_per_feature {TABLES.replace("40000000", "24000000")}
        --in_memory_binary_criteo_path DIR --validation_freq_within_epoch 50 --epochs 1
        --pin_memory --mmap_mode --batch_size 128 --learning_rate 0.004 --shuffle_batches
        --print_sharding_plan""",
    )
    assert "t_cat_0: 24,000,000 x 128" in log
    assert log.count("AUROC over val set") == 2
    assert final_auc(log) > 0.6


@pytest.mark.parametrize("path", ["criteo_preproc/train/", "criteo_binary/split/"])
def test_the_nvtabular_route_on_a_single_day(jobs, path):
    write_days(jobs, 40000)
    run(jobs, "bash nvt_preproc.sh RAW/ OUT/ 8192")
    log = run(
        jobs,
        f"""{TORCHX} train_torchrec.py -- --num_embeddings_per_feature {NVT_TABLES}
        --over_arch_layer_sizes 1024,1024,512,256,1 --binary_path OUT/{path} --batch_size 2048""",
    )
    assert "AUROC over validation set" in log
    assert 0 < final_auc(log) < 1


@pytest.mark.parametrize(
    ("launcher", "variables", "said"),
    [
        ("srun -n 2", {}, "2 ranks by srun"),
        ("torchrun --standalone --nnodes 1 --nproc_per_node 2", {}, "2 ranks by torchrun"),
        ("python3", {"SLURM_LOCALID": 0, "SLURM_PROCID": 0, "SLURM_NNODES": 1}, "one rank"),
    ],
)
def test_sharded_dense_parameters(jobs, launcher, variables, said):
    write_days(jobs, 20000, 2000)
    flags = "--train_data RAW/day_0 --test_data RAW/day_1 --adagrad --learning_rate 0.01"
    small = "--embedding_dim 16 --dense_arch_layer_sizes 32,16 --over_arch_layer_sizes 32,1"
    log = run(jobs, f"{launcher} dlrm_main.py --fsdp {flags} {small}", **variables)
    assert said in log
    assert "fp32 on cpu" in log
    assert final_auc(log) > 0.6
