"""The stages of the GPU bundle that need PyTorch, rehearsed. tests/bundle has the others."""

import re
import shutil

import pack
from bundle_runs import BUILD, run_bundle


def test_the_pytorch_part_passes_a_rehearsal(tmp_path):
    bundle = tmp_path / "hotrow-gpu"
    pack.assemble(BUILD, bundle)
    # Compiling the peer takes a minute on a CPU.
    quick = "--batch_sizes 128 --peer_modes eager"
    result = run_bundle(bundle, tmp_path, "--rehearse", "pytorch", "hstu", BENCH_FLAGS=quick)
    shutil.rmtree(bundle)

    assert result.status == 0, result.output
    assert result.outcomes == dict.fromkeys(
        ["torch", "torch-ranks", "spill", "peer", "hstu"], "passed"
    )
    assert re.search(r"spilling to a file: .* [\d.]+% of the resident speed", result.output)
    assert re.search(r"hotrow has [\d.]+ times PyTorch's speed", result.output)
    assert re.search(r"HSTU tiny, PyTorch .* hotrow has [\d.]+ times that", result.output)
