"""Each way to write to a wrapped model, or to record it, gives the plain result or an error."""

import hotrow
import pytest
import torch
from hotrow.torch import accelerate
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

IDS = torch.arange(12).view(6, 2)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def plain_model(kind=nn.Embedding):
    torch.manual_seed(0)
    return nn.Sequential(kind(20, 4), nn.Linear(4, 1))


def wrapped_model(kind=nn.Embedding):
    model = plain_model(kind)
    return accelerate(model, torch.optim.SGD(model.parameters(), lr=1), verbose=False)


WRITES = {
    "zero": lambda p: p.data.zero_(),
    "scale": lambda p: p.data.mul_(0.999),
    "clamp": lambda p: p.data.clamp_(-0.1, 0.1),
    "init": lambda p: nn.init.normal_(p.data),
    "item": lambda p: p.data.__setitem__(0, 0),
    "assign": lambda p: setattr(p, "data", p.data * 2),
    "numpy": lambda p: p.detach().numpy().fill(0),
    "foreach": lambda p: torch._foreach_mul_([p.data], 0.5),
}
USES = {
    "lookup": lambda model, _: model(IDS),
    "state_dict": lambda model, _: model.state_dict(),
    "step": lambda _, optimizer: optimizer.step(),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_a_parameter_raises_at_the_next_use(write, use):
    model, optimizer = wrapped_model()
    WRITES[write](next(model.parameters()))
    with pytest.raises(hotrow.Error, match="stand-in parameter of 0 was written to"):
        USES[use](model, optimizer)
    torch.testing.assert_close(model(IDS), plain_model()(IDS))


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_a_state_dict_raises_unless_it_is_loaded(write):
    (model, _), plain = wrapped_model(), plain_model()
    WRITES[write](model.state_dict()["0.weight"])
    with pytest.raises(hotrow.Error, match=r"state_dict\(\) copy of 0 was written to"):
        model(IDS)
    for each in (model, plain):
        state = each.state_dict()
        WRITES[write](state["0.weight"])
        each.load_state_dict(state)
        torch.testing.assert_close(each.state_dict(), state)


def test_a_state_dict_is_watched_for_as_long_as_it_is_kept():
    model, _ = wrapped_model()
    state = model.state_dict()
    model(IDS)
    state.pop("0.weight").zero_()
    with pytest.raises(hotrow.Error, match="was written to"):
        model(IDS)


def test_reading_is_no_write():
    model, _ = wrapped_model()
    assert next(model.parameters()).data.norm() < 1e-9
    with torch.inference_mode():
        model.state_dict()
        torch.testing.assert_close(model(IDS), plain_model()(IDS))


def set_gradient_by_hand(model, optimizer):
    next(model.parameters()).grad = torch.ones(2)
    optimizer.step()


def clip(norm_type, foreach):
    def run(model, _):
        model(IDS).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1, norm_type, foreach=foreach)

    return run


def call_with_other_parameters(model, _):
    doubled = {name: 2 * value for name, value in model.named_parameters()}
    torch.func.functional_call(model, doubled, IDS)


def ask_for_gradients(model, _):
    torch.autograd.grad(model(IDS).sum(), list(model.parameters()), allow_unused=True)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda m, _: setattr(m[0], "weight", nn.Parameter(torch.ones(20, 4))), "be assigned"),
        (lambda m, _: (m[0].register_buffer("weight", torch.ones(1)), m(IDS)), "were replaced"),
        (lambda m, _: setattr(m[0], "max_norm", 1), "has no max_norm"),
        (lambda m, _: m.share_memory(), "shared memory"),
        (lambda m, _: next(m.parameters()).register_post_accumulate_grad_hook(print), "A hook"),
        (call_with_other_parameters, "were replaced"),
        (ask_for_gradients, "cannot return the gradient"),
        (set_gradient_by_hand, "set by hand"),
        (clip(1, True), "no norm of order 1"),
        (clip("inf", False), "no norm of order inf"),
    ],
)
def test_what_would_have_no_effect_raises(misuse, message):
    with pytest.raises(hotrow.Error, match=message):
        misuse(*wrapped_model())


def test_autograd_gives_the_gradients_of_the_other_layers():
    found, expected = (
        torch.autograd.grad(model(IDS).sum(), model[1].weight)
        for model in (wrapped_model()[0], plain_model())
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("kind", [nn.Embedding, nn.EmbeddingBag])
@pytest.mark.parametrize("has_gradients", [False, True])
@pytest.mark.parametrize(
    "record",
    [
        lambda model: torch.jit.trace(model, IDS, check_trace=False),
        lambda model: torch.export.export(model, (IDS,), strict=False),
        lambda model: make_fx(model)(IDS),
        torch.fx.symbolic_trace,
    ],
)
def test_tracing_is_refused(record, has_gradients, kind):
    model, _ = wrapped_model(kind)
    with torch.set_grad_enabled(has_gradients), pytest.raises(hotrow.Error, match="be traced"):
        record(model)


def test_a_compiled_model_looks_up_new_ids():
    compiled = torch.compile(wrapped_model()[0], backend="aot_eager")
    with torch.no_grad():
        for ids in (IDS, IDS + 5):
            torch.testing.assert_close(compiled(ids), plain_model()(ids))
