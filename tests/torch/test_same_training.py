"""The wrapped model against the plain one. test_processes.py runs this file on two ranks too."""

import io

import pytest
import torch
from click_model import (
    DEVICE,
    RANK,
    RANKS,
    ClickModel,
    Loop,
    adagrad,
    assert_close,
    batch_of,
    both_models,
    loss_of,
    sgd,
)
from hotrow import Error
from hotrow.torch import accelerate

ALL = range(RANKS)
LAYOUTS = {"resident": {}, "spilled": {"memory_budget": "8KiB"}, "fsdp": {"fsdp": True}}
LOOPS = {
    "plain": Loop(),
    "accumulated": Loop(clip=0.5, accumulate=3, set_to_none=False),
    "overflow": Loop(clip=0.5, scaled=True, overflow_at=4),
    "overflow unclipped": Loop(scaled=True, overflow_at=4, set_to_none=False),
    "fp16": Loop(clip=0.5, scaled=True, autocast=True),
}
layouts = pytest.mark.parametrize(
    "layout", [name for name in LAYOUTS if RANKS > 1 or name != "fsdp"]
)
pytestmark = pytest.mark.filterwarnings("ignore:Detected call of `lr_scheduler.step")


def through_a_file(state):
    torch.save(state, file := io.BytesIO())
    file.seek(0)
    return torch.load(file)


@layouts
@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("optimizer", [sgd, adagrad])
def test_twenty_steps(optimizer, loop, layout):
    plain, wrapped = both_models(optimizer, **LAYOUTS[layout])
    # One unit in the last place of a row can round to another fp16 number.
    tolerance = 5e-3 if LOOPS[loop].autocast else 2e-5
    expected = LOOPS[loop].run(*plain, ALL)
    assert_close(LOOPS[loop].run(*wrapped, [RANK]), expected, tolerance)
    assert_close(wrapped[0].state_dict(), plain[0].state_dict(), tolerance)
    assert (512 in expected) == ("overflow" in loop)


@layouts
def test_checkpoints_go_both_ways(layout):
    plain, wrapped = both_models(adagrad, **LAYOUTS[layout])
    other_plain, other_wrapped = both_models(adagrad, **LAYOUTS[layout])
    Loop().run(*plain, ALL, range(5))
    Loop().run(*wrapped, [RANK], range(5))
    for source, target in (
        *zip(plain, other_wrapped, strict=True),
        *zip(wrapped, other_plain, strict=True),
    ):
        target.load_state_dict(through_a_file(source.state_dict()))

    for pair, ranks in ((plain, ALL), (other_plain, ALL), (other_wrapped, [RANK])):
        Loop().run(*pair, ranks, range(5, 10))
        assert list(pair[0].state_dict()) == list(plain[0].state_dict())
        assert_close(pair[0].state_dict(), plain[0].state_dict())


@layouts
def test_wrapping_in_mid_training_keeps_the_optimizers_state(layout):
    plain, _ = both_models(adagrad)
    late, _ = both_models(adagrad)
    for pair in (plain, late):
        Loop().run(*pair, ALL, range(5))
    late = accelerate(*late, **LAYOUTS[layout])
    assert_close(Loop().run(*late, [RANK], range(5, 10)), Loop().run(*plain, ALL, range(5, 10)))


@layouts
def test_inside_another_module_and_without_syncing(layout):
    (plain, _), (model, _) = both_models(sgd, **LAYOUTS[layout])
    with model.no_sync():
        loss_of(model, batch_of(0, RANK)).backward()
    negated = {f"0.{name}": -value for name, value in plain.state_dict().items()}
    outer = torch.nn.Sequential(model)
    outer.load_state_dict(negated)
    assert_close(outer.state_dict(), negated, 0)


def test_only_the_first_rank_needs_real_tables():
    torch.manual_seed(0)
    expected = ClickModel().state_dict()
    torch.manual_seed(0)
    model = ClickModel(tables_on="meta" if RANK else None)
    model.layers.to(DEVICE)
    assert_close(accelerate(model, sgd(model.parameters()))[0].state_dict(), expected, 0)


def test_spilling_changes_no_bit():
    states = []
    for budget in (None, 8192):
        torch.manual_seed(0)
        model = ClickModel(tables_on="meta")
        model.layers.to(DEVICE)
        wrapped = accelerate(model, adagrad(model.parameters()), memory_budget=budget, init_std=0.1)
        first = wrapped[0].state_dict()["user.weight"]
        assert first.std().item() == pytest.approx(0.1, rel=0.05)
        assert not first[3].any()
        Loop().run(*wrapped, [RANK])
        states.append(wrapped[0].state_dict())
    assert_close(*states, tolerance=0)
    assert not torch.equal(states[0]["user.weight"], first)


def test_a_fused_optimizer_is_told_of_overflow_by_the_scaler():
    plain, wrapped = both_models(lambda parameters: torch.optim.SGD(parameters, lr=0.5, fused=True))
    loop = LOOPS["overflow unclipped"]
    assert_close(loop.run(*wrapped, [RANK]), loop.run(*plain, ALL))


@pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")
def test_on_a_stream_of_the_callers():
    with torch.cuda.stream(torch.cuda.Stream(DEVICE)):
        plain, wrapped = both_models(adagrad)
        assert_close(Loop().run(*wrapped, [RANK]), Loop().run(*plain, ALL))


@pytest.mark.skipif(RANKS == 1, reason="needs ranks")
def test_ranks_that_are_out_of_step_are_told():
    _, (model, _) = both_models(sgd)
    with pytest.raises(
        Error, match=r"gathering user for state_dict.* looking up user|looking up user.* gathering"
    ):
        model.state_dict() if RANK == 0 else loss_of(model, batch_of(0, RANK))


@layouts
def test_no_layout_ignores_a_write_or_gives_another_norm(layout):
    _, (model, _) = both_models(sgd, **LAYOUTS[layout])
    loss_of(model, batch_of(0, RANK)).backward()
    with pytest.raises(Error, match="no norm of order 1"):
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1, norm_type=1)
    next(model.user.parameters()).data.clamp_(-1, 1)
    with pytest.raises(Error, match="stand-in parameter of user was written to"):
        model.user(torch.tensor([1], device=DEVICE))
