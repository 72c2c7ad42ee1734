"""The backend of torch.compile, against eager PyTorch."""

import copy
import os
import subprocess
import sys

import pytest

from tools import BIN
from torch_checks import (
    NAMES,
    assert_all_close,
    assert_close,
    leaves,
    long_strides,
    only_our_convolutions,
    ours,
    outputs_of,
    ramp,
    samples_of,
    torch,
    widened,
)

nn, F = torch.nn, torch.nn.functional


def fusions():
    return [layer.fusions for layer in ours.report(reset=True)]


@pytest.mark.parametrize("name", NAMES)
def test_pytorchs_operator_samples(device, name):
    samples = samples_of(name, device, torch.float32)
    tensors = [it for own, _, _ in samples for it in own if it is not None]

    def convolve_all():
        return [getattr(F, name)(*own, *rest, **keywords) for own, rest, keywords in samples]

    def results(function):
        ys = function()
        return *ys, *torch.autograd.grad(ys, tensors, [ramp(y) for y in ys])

    expected = results(convolve_all)
    actual = results(torch.compile(convolve_all, backend="convopt", fullgraph=True))
    assert_all_close(actual, expected)
    count = len(samples)
    assert list(map(long_strides, actual[:count])) == list(map(long_strides, expected[:count]))
    assert sum(it.calls for it in ours.report() if not it.fallback) == 3 * count


def test_forward_mode_and_vmap(device):
    x, w, t = (it.detach() for it in leaves(device, (2, 4, 7, 6), (6, 4, 3, 2), (2, 4, 7, 6)))

    def transformed(x, w):
        per_sample = torch.vmap(torch.func.grad(lambda w, x: F.conv2d(x, w).sin().sum()), (None, 0))
        return *torch.func.jvp(lambda x: F.conv2d(x, w), (x,), (t,)), per_sample(w, x)

    assert_all_close(torch.compile(transformed, backend="convopt")(x, w), transformed(x, w))
    assert sum(it.calls for it in ours.report() if not it.fallback) >= 3


class Block(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.first = nn.Conv2d(8, 16, 3, padding=1, groups=2)
        self.norm = nn.BatchNorm2d(16)
        self.second = nn.ConvTranspose2d(16, 8, 3, padding=1, bias=False)
        self.activation = activation
        for tensor in (*self.norm.parameters(), self.norm.running_mean, self.norm.running_var):
            nn.init.uniform_(tensor, 0.5, 2)

    def forward(self, x):
        y = self.second(self.activation(self.norm(self.first(x) * 4)))
        y += x
        return y.relu_().flatten(1)


def test_tails_are_fused(device, either_way):
    activations = [nn.ReLU(True), nn.LeakyReLU(0.2), nn.ReLU6(), nn.SiLU(), nn.Hardswish()]
    blocks = [Block(it) for it in (*activations, nn.GELU(), nn.GELU("tanh"), nn.Sigmoid())]
    model = nn.ModuleList(blocks).to(device).eval()

    def run_all(x):
        return [block(x) for block in model]

    compiled = torch.compile(run_all, backend="convopt", fullgraph=True)
    # A second shape makes the graph dynamic.
    for shape, layout in [
        ((2, 8, 6, 6), torch.channels_last),
        ((3, 8, 5, 7), torch.preserve_format),
    ]:
        x = torch.randn(shape, device=device).to(memory_format=layout)
        with torch.no_grad():
            compiled(x)
            with only_our_convolutions():
                ys = compiled(x)
            assert_all_close(ys, run_all(x))
        *firsts, second = sorted(fusions(), key=len, reverse=True)
        assert second == ("add", "relu")
        assert len(firsts) == len(blocks)
        assert all(len(it) >= 4 for it in firsts)


def test_operands_that_broadcast_and_values_with_other_users(device, either_way):
    def branches(x, w, by_image, by_pixel):
        y = F.conv1d(x, w) * by_image + by_pixel.flip(0)
        rounded = F.conv1d(x, w, padding=1).bfloat16()
        return y.relu(), y.sum(1), y, rounded

    tensors = [it.detach() for it in leaves(device, (2, 3, 9), (4, 3, 3), (2, 4, 1), (7,))]
    *actual, rounded = torch.compile(branches, backend="convopt")(*tensors)
    assert_all_close(actual, branches(*tensors)[:3])
    assert rounded.dtype == torch.bfloat16
    assert sorted(fusions()) == [(), ("mul", "add")]


def test_what_we_lack_falls_back_and_is_counted(device, either_way):
    tensors = [it.double() for it in leaves(device, (2, 3, 9), (4, 3, 3))]
    compiled = torch.compile(lambda x, w: F.conv1d(x, w), backend="convopt")
    for _ in range(2):
        assert_all_close(outputs_of(compiled, tensors), outputs_of(F.conv1d, tensors), 1e-12)
    counted = {(it.direction, it.calls, it.fallback) for it in ours.report()}
    assert counted == {(it, 2, "it is in torch.float64") for it in ("forward", "backward")}


def test_fifty_training_steps_follow_eagers_loss_and_statistics(device, either_way):
    models = pytest.importorskip("torchvision.models")
    is_small = device == "cpu"
    model = (Block(nn.SiLU()) if is_small else models.resnet18(zero_init_residual=True)).to(device)
    x = torch.randn((4, 8, 6, 6) if is_small else (16, 3, 64, 64), device=device)
    labels = torch.arange(len(x), device=device)

    def losses(network, history, steps=50):
        optimizer = torch.optim.SGD(network.parameters(), lr=0.002)
        for _ in range(steps):
            history.append([it.detach().clone() for it in network.parameters()])
            optimizer.zero_grad()
            loss = F.cross_entropy(network(x), labels)
            loss.backward()
            optimizer.step()
            yield loss.item()

    expected = list(losses(copy.deepcopy(model), []))
    eager, history = copy.deepcopy(model), []
    steps = losses(torch.compile(model, backend="convopt"), history)
    # The first step traces the graph, and with it PyTorch's ops.
    actual = [next(steps)]
    with only_our_convolutions():
        actual += steps
    print("losses", actual, "eager", expected)
    assert expected[-1] < expected[0]
    assert actual == pytest.approx(expected, rel=1e-3)

    # Two eager runs drift a thousandth apart as ReLUs flip, so this one takes our weights.
    with torch.no_grad():
        for weights in history:
            for parameter, weight in zip(eager.parameters(), weights, strict=True):
                parameter.copy_(weight)
            eager(x)
    for own, wanted in zip(model.buffers(), eager.buffers(), strict=True):
        torch.testing.assert_close(own, wanted, rtol=1e-4, atol=1e-4)


def test_volumes_train_and_group_norms_keep_a_large_mean_apart(device):
    layers = nn.Conv3d(8, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.SiLU(), nn.Conv3d(16, 8, 3)
    model = nn.Sequential(*layers).to(device)
    nn.init.constant_(layers[0].bias, 300)
    (x,) = leaves(device, (2, 8, 9, 12, 12))
    tensors = x, layers[0].weight, layers[-1].weight
    compiled = torch.compile(model, backend="convopt")
    actual = outputs_of(lambda x, *_: compiled(x), tensors)
    assert actual[0].is_contiguous()
    wide = copy.deepcopy(model).double()
    expected = outputs_of(lambda x, *_: wide(x), [*widened([x]), wide[0].weight, wide[-1].weight])
    assert_all_close(actual, expected, 1e-3)


def test_branches_and_batches_that_depend_on_data(device):
    def choose(x, w):
        kept = x[(x[:, 0, 0, 0] > 0).nonzero()[:, 0]]
        branches = (lambda x: F.conv2d(x, w).relu()), (lambda x: F.conv2d(x, w) * 2)
        return torch.cond(x.sum() > 0, *branches, (x,)), F.conv2d(kept, w).sum(0)

    x, w = torch.rand(3, 2, 5, 5, device=device), torch.randn(4, 2, 3, 3, device=device)
    compiled = torch.compile(choose, backend="convopt", fullgraph=True)
    for sign in 1, -1:
        assert_all_close(compiled(sign * x, w), choose(sign * x, w))
    assert sum(it.calls for it in ours.report() if not it.fallback) == 4


def test_modes_freezing_and_the_users_own_pass(device):
    model, x = Block(nn.ReLU()).to(device).eval(), torch.randn(2, 8, 6, 6, device=device)
    seen = []
    options = {"freezing": True, "post_grad_custom_post_pass": seen.append}
    for settings in {"mode": "reduce-overhead"}, {"options": options}:
        torch.compiler.reset()
        compiled = torch.compile(model, backend="convopt", **settings)
        with torch.no_grad():
            for scale in range(4):
                assert_close(compiled(x * scale), model(x * scale), 2e-5)
        assert len(fusions()) == 2
    assert len(seen) == 1


CACHED = """
import torch, convopt.torch
x, w = torch.ones(1, 2, 5), torch.ones(3, 2, 2)
for backend in "inductor", "convopt":
    layer = torch.compile(lambda x, w: torch.conv1d(x, w).relu(), backend=backend)
    assert layer(x, w).sum() == 48
    print([(it.calls, it.fusions) for it in convopt.torch.report()])
    torch.compiler.reset()
print(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
"""


def test_inductors_cache_serves_another_process_and_keeps_backends_apart(tmp_path):
    settings = {"PYTHONPATH": os.pathsep.join([str(BIN.parent / "python"), *sys.path])}
    environment = os.environ | settings | {"MIOPEN_ENABLE_LOGGING_CMD": "1"}
    script = tmp_path / "script.py"
    script.write_text(CACHED)
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, script], env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.stdout.splitlines()[:2] == ["[]", "[(1, ('relu',))]"], done.stderr
        assert "MIOpenDriver conv -n 1 -c 2" in done.stderr
    assert done.stdout.splitlines()[2] == "2"
