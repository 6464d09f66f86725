"""Other optimisers and loops, and what is refused."""

import copy
import weakref

import hotrow
import pytest
import torch
from click_model import ClickModel, assert_close, batch_of, both_models, loss_of, sgd
from hotrow.torch import accelerate
from torch import nn
from torch.optim import SGD, Adam, AdamW, RMSprop, SparseAdam
from torch.utils.checkpoint import checkpoint


def small(**options):
    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(20, 4, **options), nn.Linear(4, 1))


def train(model, optimizers, batches):
    for ids in batches:
        model.zero_grad()
        model(ids).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
    return model.state_dict()


def sparse_and_dense(model):
    return [SparseAdam(model[0].parameters(), 0.1, (0.8, 0.9), 1e-3), AdamW(model[1].parameters())]


def test_adam_rows_are_lazy_as_in_sparse_adam():
    batches = torch.randint(20, (20, 6))
    plain, own = small(sparse=True), small(sparse=True)
    wrapped = accelerate(own, sparse_and_dense(own))
    assert_close(train(*wrapped, batches), train(plain, sparse_and_dense(plain), batches))


def test_adam_is_the_dense_one_only_while_every_batch_has_every_row():
    plain, own = small(), small()
    optimizers = [Adam(plain.parameters(), 0.1, eps=1e-3)]
    wrapped = accelerate(own, [Adam(own.parameters(), 0.1, eps=1e-3)])
    full = [torch.arange(20)] * 20
    assert_close(before := train(*wrapped, full), train(plain, optimizers, full))
    assert torch.equal(train(*wrapped, [torch.arange(5)])["0.weight"][5:], before["0.weight"][5:])
    assert not torch.allclose(
        train(plain, optimizers, [torch.arange(5)])["0.weight"][5:], before["0.weight"][5:]
    )


def closure_loop(model, optimizer):
    def closure():
        optimizer.zero_grad()
        (loss := loss_of(model, batch_of(0, 0))).backward()
        return loss

    assert optimizer.step(closure) > optimizer.step(closure=closure)


def loop_without_zero_grad(model, optimizer):
    for step in range(3):
        loss_of(model, batch_of(step, 0)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.3)
        optimizer.step()


def loop_with_a_failed_pass(model, optimizer):
    def fail_last(_module, _inputs, output):
        output.register_hook(lambda _: 1 / 0)

    with model.user.register_forward_hook(fail_last), pytest.raises(ZeroDivisionError):
        loss_of(model, batch_of(0, 0)).backward()
    optimizer.zero_grad()
    loss = checkpoint(loss_of, model, batch_of(1, 0), use_reentrant=False)
    loss.backward(retain_graph=True)
    loss.backward()
    optimizer.step()


def loop_with_odd_batches(model, optimizer):
    nothing = torch.zeros(0, dtype=torch.long)
    outputs = [
        model.user(nothing),
        model.item(torch.tensor(5)),
        model.viewed(nothing, torch.zeros(2).long()),
    ]
    assert [tuple(output.shape) for output in outputs] == [(0, 8), (8,), (2, 8)]
    sum(output.sum() for output in outputs).backward()
    optimizer.step()


def loop_with_a_zeroed_overflow(model, optimizer):
    (model.user(torch.tensor([1])) * torch.inf).sum().backward()
    optimizer.zero_grad(set_to_none=False)
    model.item(torch.tensor([1])).sum().backward(inputs=list(model.parameters()))
    optimizer.step()


@pytest.mark.parametrize(
    "loop",
    [
        closure_loop,
        loop_without_zero_grad,
        loop_with_a_failed_pass,
        loop_with_odd_batches,
        loop_with_a_zeroed_overflow,
    ],
)
def test_other_loops(loop):
    plain, wrapped = both_models(sgd)
    loop(*plain)
    loop(*wrapped)
    assert_close(wrapped[0].state_dict(), plain[0].state_dict())


def test_a_frozen_table_stays_and_the_plain_one_is_freed():
    model = small()
    weight = weakref.ref(model[0].weight.requires_grad_(False))
    before = copy.deepcopy(model.state_dict())
    after = train(*accelerate(model, [sgd(model.parameters())]), [torch.arange(20)])
    assert weight() is None
    assert [torch.equal(before[name], after[name]) for name in before] == [True, False, False]


def test_a_table_far_beyond_the_memory():
    table = nn.Embedding(2_000_000_000, 64, device="meta")
    model, optimizer = accelerate(table, SGD(table.parameters(), lr=1), memory_budget="1MiB")
    ids = torch.arange(0, 2_000_000_000, 100_000)
    before = model(ids)
    before.sum().backward()
    optimizer.step()
    assert torch.equal(model(ids), before - 1)


class OwnEmbedding(nn.Embedding):
    pass


def tied():
    model = nn.Sequential(nn.Embedding(20, 4), nn.Linear(4, 20))
    model[1].weight = model[0].weight
    return model


@pytest.mark.parametrize(
    ("make", "optimizer", "message"),
    [
        (lambda: small(max_norm=1), sgd, "0: it has max_norm"),
        (lambda: small(scale_grad_by_freq=True), sgd, "0: it has scale_grad_by_freq"),
        (lambda: small().double(), sgd, "0: its weight is torch.float64"),
        (lambda: nn.Sequential(OwnEmbedding(2, 2)), sgd, "0: it is a OwnEmbedding"),
        (
            lambda: small().to("meta"),
            sgd,
            "1.weight: only embedding tables may be on the meta device",
        ),
        (lambda: nn.Sequential(nn.Embedding(2, 5000)), sgd, "0 has 2 rows of width 5000"),
        (lambda: nn.Linear(2, 2), sgd, "nothing to replace"),
        (tied, sgd, "0: its weight is also 1.weight"),
        (small, RMSprop, "0: its optimizer is RMSprop"),
        (small, AdamW, "0: its optimizer has weight_decay=0.01"),
        (small, lambda p: SGD(p, momentum=0.9), "0: its optimizer has momentum=0.9"),
        (small, lambda p: SGD(list(p)[1:]), "0: no optimizer has it"),
    ],
)
def test_refusals_leave_the_model_as_it_was(make, optimizer, message):
    model = make()
    modules = list(model.modules())
    with pytest.raises(hotrow.OptionError, match=message):
        accelerate(model, optimizer(model.parameters()))
    assert list(model.modules()) == modules


def test_fsdp_refuses_a_scalar():
    model = small()
    model.bias = nn.Parameter(torch.tensor(0.0))
    with pytest.raises(hotrow.OptionError, match="bias: FSDP takes no scalar"):
        accelerate(model, sgd(model.parameters()), fsdp=True)


def test_a_table_that_joins_its_optimizer_late_has_no_state():
    model = small()
    model[0].requires_grad_(False)
    model, optimizer = accelerate(model, Adam(model[1].parameters()))
    optimizer.add_param_group({"params": model[0].requires_grad_().parameters()})
    with pytest.raises(hotrow.OptionError, match="0 has no state for Adam"):
        train(model, [optimizer], [torch.arange(3)])


def another_optimizer(model, _):
    loss_of(model, batch_of(0, 0)).backward()
    sgd(model.parameters()).step()


def initialise_late(model, _):
    for parameter in model.parameters():
        nn.init.zeros_(parameter)
    loss_of(model, batch_of(0, 0))


def clip_by_value(model, optimizer):
    loss_of(model, batch_of(0, 0)).backward()
    nn.utils.clip_grad_value_(model.parameters(), 1e-3)
    optimizer.step()


@pytest.mark.parametrize(
    ("misuse", "kind", "message"),
    [
        (lambda m, _: m.user(torch.tensor([1000])), IndexError, "user is given the id 1000"),
        (lambda m, _: m.user(torch.tensor([1.0])), ValueError, "ids of torch.float32"),
        (lambda m, _: m.viewed(torch.tensor([1])), ValueError, "1-D ids and offsets"),
        (lambda m, _: m.bags["tags"](torch.arange(3), torch.tensor([0, 9])), IndexError, "offsets"),
        (lambda m, _: m.user.weight, AttributeError, "no `weight` tensor"),
        (lambda m, _: m.half(), hotrow.Error, "cannot become torch.float16"),
        (lambda m, _: copy.deepcopy(m), TypeError, "Use state_dict"),
        (lambda m, _: sum(p.sum() for p in m.parameters()).backward(), hotrow.Error, "penalty"),
        (
            lambda m, _: m.load_state_dict({"user.weight": torch.ones(2, 8)}),
            RuntimeError,
            "size mismatch",
        ),
        (clip_by_value, hotrow.Error, "other than by a factor"),
        (another_optimizer, hotrow.OptionError, "SGD has user, and did not go through"),
        (initialise_late, hotrow.Error, "stand-in parameter of user was written to"),
        (
            lambda m, _: m.bags["tags"](torch.arange(3), torch.tensor([0, 2]), torch.ones(3)),
            IndexError,
            "offsets",
        ),
        (accelerate, hotrow.OptionError, "wrapped already"),
    ],
)
def test_misuse(misuse, kind, message):
    model = ClickModel()
    with pytest.raises(kind, match=message):
        misuse(*accelerate(model, sgd(model.parameters())))
