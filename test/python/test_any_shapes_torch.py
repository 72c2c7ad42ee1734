"""General kernels from Python: `shapes="any"`, `enable()`, and symbolic sizes in graphs."""

import random

import pytest

import convopt
from convopt import _calls
from torch_checks import long_strides, ours, torch

F, _layers = torch.nn.functional, ours._layers
pytestmark = pytest.mark.usefixtures("strict")


@pytest.fixture
def strict():
    torch.manual_seed(0)
    ours.set_math("strict")
    ours.report(reset=True)
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        yield
    ours.set_math(None)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def image(device, *shape, is_last=False):
    x = torch.randn(shape[0], *shape[2:], shape[1], device=device).movedim(-1, 1)
    return x if is_last else x.contiguous()


@pytest.mark.parametrize(
    ("is_last", "keywords"),
    [
        (False, {"stride": 2, "padding": 1}),
        (True, {"padding": "same", "dilation": 2}),
        (True, {"stride": 2, "transposed": True, "output_padding": 1}),
    ],
)
def test_one_executable_serves_every_size(device, is_last, keywords):
    w, bias = torch.randn(4, 4, 3, 3, device=device), torch.randn(4, device=device)
    theirs = F.conv_transpose2d if "transposed" in keywords else F.conv2d
    their_keywords = {name: it for name, it in keywords.items() if name != "transposed"}
    draw, before = random.Random(1), _calls._code_of.cache_info().currsize
    drawn = [(draw.randint(1, 3), draw.randint(1, 9), draw.randint(2, 9)) for _ in range(12)]
    for n, h, width in [(1, 1, 2), (1, 5, 2), *drawn]:
        x = image(device, n, 4, h, width, is_last=is_last).requires_grad_()
        y = theirs(x, w.requires_grad_(), bias, **their_keywords)
        dy = image(device, *y.shape, is_last=is_last)
        dx, dw = torch.autograd.grad(y, (x, w), dy)
        with torch.no_grad():
            general = keywords | {"shapes": "any"}
            assert_close(convopt.forward(x, w, bias, **general), y)
            assert_close(convopt.backward_data(dy, w, x.shape, **general), dx)
            assert_close(convopt.backward_weights(x, dy, w.shape, **general), dw)
    # An image of one pixel does not say which layout it has.
    assert _calls._code_of.cache_info().currsize - before <= 3 + 2


def test_what_has_no_general_kernel_is_exact_and_says_so(device):
    x, w = image(device, 2, 4, 8, 8), torch.randn(4, 4, 3, 3, device=device)
    with pytest.warns(UserWarning, match="not packed"):
        assert_close(convopt.forward(x[:, :, :5], w, shapes="any"), F.conv2d(x[:, :, :5], w))
    for part in x, x[:1]:
        with pytest.warns(UserWarning, match="no general kernel"):
            y = convopt.forward(part, w, shapes="any", algorithm="gemm")
        assert_close(y, F.conv2d(part, w))


def test_bad_calls_are_refused(device):
    x, w = image(device, 2, 4, 8, 8), torch.randn(4, 4, 3, 3, device=device)
    with pytest.raises(ValueError, match="'exact' or 'any'"):
        convopt.forward(x, w, shapes="all")
    with pytest.raises(ValueError, match="'exact' or 'any'"):
        ours.enable(shapes="all")
    convopt.backward_data(image(device, 2, 4, 6, 6), w, x.shape, shapes="any")
    for shape in (2, 4, 5, 6), (1, 4, 6, 6):
        with pytest.raises(ValueError, match="x".join(map(str, shape))):
            convopt.backward_data(image(device, *shape), w, x.shape, shapes="any")


def step(model, x):
    y = model(x)
    return y, *torch.autograd.grad(y.sum(), [x, *model.parameters()])


def test_an_eager_model_meets_new_sizes_without_compiling(device):
    model = torch.nn.Sequential(torch.nn.Conv1d(2, 6, 4, 2), torch.nn.Conv1d(6, 6, 3, groups=6))
    model.to(device)
    for length in range(8, 24):
        # Neither this nor the gradient of a sum is packed.
        x = image(device, 1 + length % 2, 2, 40)[:, :, :length].requires_grad_()
        with ours.enable():
            outputs = step(model, x)
        assert_close(outputs, step(model, x))
    report = ours.report()
    assert report[0].layer == "float32 ?x2x? * 6x2x4 stride 2"
    assert {it.calls for it in report} == {16}
    assert [it.compiles for it in report] == [1] * 6


def test_a_new_size_has_pytorchs_strides_and_errors(device):
    w = torch.randn(3, 2, 2, 2, device=device)
    for is_last in False, True:
        for size in (1, 2, 2), (2, 5, 4), (3, 2, 6), (1, 7, 2), (0, 3, 3):
            x = image(device, size[0], 2, *size[1:], is_last=is_last)
            with ours.enable():
                y = F.conv2d(x, w)
            assert_close(y, F.conv2d(x, w))
            assert not y.numel() or long_strides(y) == long_strides(F.conv2d(x, w))
    with ours.enable(), pytest.raises(RuntimeError, match="Kernel size can't be greater"):
        F.conv2d(image(device, 2, 2, 1, 4), w)


def test_benchmark_mode_takes_exact_kernels(device):
    x, w = image(device, 2, 3, 7), torch.randn(5, 3, 2, device=device)

    def layer(**keywords):
        with ours.enable(**keywords):
            F.conv1d(x, w)
        (entry,) = ours.report(reset=True)
        return entry.layer.split()[1]

    assert (layer(), layer(shapes="exact")) == ("?x3x?", "2x3x7")
    torch.backends.cudnn.benchmark = True
    assert (layer(), layer(shapes="any")) == ("2x3x7", "?x3x?")


def test_compiling_ahead_leaves_nothing_to_compile(device):
    model = torch.nn.Sequential(torch.nn.Conv1d(3, 7, 1), torch.nn.Conv1d(7, 2, 2)).to(device)
    x, known = image(device, 2, 3, 9).requires_grad_(), set(_layers.layers.values())
    with ours.compiling_ahead():
        theirs = step(model, x)
    assert not ours.report()
    ahead = {it: it.code.contents() for it in _layers.layers.values() if it not in known}
    with ours.enable():
        assert_close(step(model, x), theirs)
    assert ahead == {it: it.code.contents() for it in _layers.layers.values() if it.calls}


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(4, 4, 3, padding=1)

    def forward(self, x, gate):
        return torch.relu(self.conv(x) * gate + x)


@pytest.mark.parametrize("has_inductor", [True, False])
def test_symbolic_sizes_take_general_kernels_with_their_tails(device, has_inductor):
    torch.compiler.reset()
    model = Block().to(device)
    backend = "convopt"
    if not has_inductor:
        from convopt.torch._interpreter import compile_graph as backend
    compiled = torch.compile(model, backend=backend, dynamic=True)
    with torch.no_grad():
        for n, h, width in (2, 5, 7), (3, 6, 3), (5, 2, 2), (2, 9, 4):
            x, gate = image(device, n, 4, h, width, is_last=True), image(device, n, 4, 1, 1)
            assert_close(compiled(x, gate), model(x, gate))
    (entry,) = ours.report()
    assert (entry.calls, entry.layer.split()[1]) == (4, "?x4x?x?")
    assert entry.fusions == ("bias", "mul", "add", "relu")


def test_a_broadcast_operand_takes_only_its_own_memory(device):
    window = (1,), (0,), (0,), (1,), False, (0,), 1
    epilogue = "%product = arith.mulf %sum, %e0 : f32 conv.yield %product : f32"
    sites = pytest.importorskip("convopt.torch._sites")
    site = sites.Site((0, window, epilogue, ((0, 1, None),), ("mul",), (("shapes", "any"),)))
    x, w = image(device, 2, 4, 6), torch.randn(4, 4, 1, device=device)
    memory = torch.randn(8 + 48, device=device)
    gate, out = memory[:8].view(2, 4, 1), memory[8:].view(2, 4, 6)
    site(x, w, gate, out=out)
    assert_close(out, F.conv1d(x, w) * gate)
    with pytest.raises(ValueError, match="overlaps buffer 2"):
        site(x, w, gate, out=memory[4:-4].view(2, 4, 6))


def test_our_own_functions_follow_symbolic_sizes(device):
    torch.compiler.reset()
    w = torch.randn(3, 2, 2, device=device, requires_grad=True)
    compiled = torch.compile(ours.conv1d, backend="aot_eager", fullgraph=True)
    for length in 5, 6, 7, 8:
        x = image(device, 2, 2, length)
        both = compiled(x, w), F.conv1d(x, w)
        assert_close(*both)
        assert_close(*(torch.autograd.grad(it.square().sum(), w) for it in both))
    calls = [(it.layer.split()[1], it.calls) for it in ours.report()]
    assert sorted(calls) == [("2x2x5", 1)] * 2 + [("?x2x?", 3)] * 2
