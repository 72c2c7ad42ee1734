"""Work on a constant filter is done once.

A test sees that by breaking the promise: after the filter has changed, the old result comes back.
"""

import numpy as np
import pytest

import convopt
from tools import run
from torch_checks import assert_close, ours, torch

F = torch.nn.functional


@pytest.mark.parametrize(
    "keywords",
    [
        {"algorithm": "winograd"},
        {"algorithm": "fft"},
        {"algorithm": "winograd", "shapes": "any"},
        {"algorithm": "winograd", "transposed": True},
    ],
)
def test_spectra_are_made_once_for_each_filter(device, keywords):
    x = torch.randn(2, 16, 9, 8, device=device)
    bias = torch.randn(16, device=device)
    theirs = F.conv_transpose2d if "transposed" in keywords else F.conv2d
    filters = [torch.randn(16, 16, 3, 3, device=device) for _ in range(2)]
    constants = [convopt.Constant(it.clone()) for it in filters]
    for images in x, x[:1] * 2 if "shapes" in keywords else x * 2:
        for w, constant in zip(filters, constants, strict=True):
            expected = theirs(images.double(), w.double(), bias.double())
            assert_close(convopt.forward(images, constant, bias, **keywords), expected, 2e-5)
            assert constant.kept_bytes > w.nbytes
            constant.array.zero_()


def test_a_data_gradient_keeps_its_own(device):
    x, w = torch.randn(1, 8, 6, 6, device=device), torch.randn(8, 8, 3, 3, device=device)
    constant, keywords = convopt.Constant(w), {"algorithm": "winograd", "padding": 1}
    for _ in range(2):
        y = convopt.forward(x, constant, **keywords)
        assert_close(y, F.conv2d(x.double(), w.double(), padding=1), 2e-5)
        dx = convopt.backward_data(x, constant, x.shape, **keywords)
        assert_close(dx, F.conv_transpose2d(x.double(), w.double(), padding=1), 2e-5)
    with pytest.raises(ValueError, match="reads no filter"):
        convopt.backward_weights(x, convopt.Constant(x), w.shape, **keywords)


def test_the_estimate_leaves_out_the_work_on_a_constant():
    x, w = np.empty((1, 256, 7, 7), "f"), np.empty((256, 256, 3, 3), "f")

    def winograd_us(w):
        (line,) = (it for it in convopt.explain(x, w).splitlines() if it.startswith("Winograd:"))
        return float(line.partition("about ")[2].split()[0])

    assert winograd_us(convopt.Constant(w)) < winograd_us(w)


def wide_layer(device):
    """Under strict math, Winograd is far ahead on it."""
    layer = torch.nn.Conv2d(256, 256, 3, padding=1).to(device).eval()
    return layer, torch.randn(8, 256, 12, 12, device=device)


def test_an_eager_model_keeps_its_parameters_until_they_are_loaded_anew(device, request):
    layer, x = wide_layer(device)
    other, _ = wide_layer(device)
    ours.set_math("strict")
    request.addfinalizer(lambda: ours.set_math(None))
    with torch.no_grad():
        first, second = layer(x), other(x)
        with ours.enable(shapes="exact", constant_filters=True):
            assert_close(layer(x), first, 2e-5)
            layer.weight.data.zero_()
            assert_close(layer(x), first, 2e-5)
            layer.load_state_dict(other.state_dict())
            assert_close(layer(x), second, 2e-5)


def test_a_frozen_graph_keeps_each_filter(device):
    (first, x), (second, _) = wide_layer(device), wide_layer(device)
    model = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU())
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        compiled = torch.compile(model, backend="convopt")
        for images in x, -x:
            assert_close(compiled(images), model(images), 2e-5)
    called = [it for it in ours._layers.layers.values() if it.calls]
    assert [it.work.has_constant_filter for it in called] == [True] * len(called)
    assert sum(it.calls for it in called) == 4


def test_constants_in_ir_are_told_apart(tmp_path):
    image, taps = "tensor<1x4x6x6xf32>", "tensor<4x4x3x3xf32>"
    draw = np.random.default_rng(0)
    x, *filters = (draw.standard_normal(it, "f") for it in [(1, 4, 6, 6), *[(4, 4, 3, 3)] * 2])
    text = "".join(
        f"%w{i} = arith.constant dense<{it.tolist()}> : {taps}\n" for i, it in enumerate(filters)
    )
    expected = torch.tensor(x).double()
    for number, which in enumerate((0, 1, 0)):
        text += f"""%x{number + 1} = conv.forward %x{number}, %w{which} layouts [nchw, kchw, nchw]
            padding [[1, 1], [1, 1]] solver "Winograd" : ({image}, {taps}) -> {image}\n"""
        expected = F.conv2d(expected, torch.tensor(filters[which]).double(), padding=1)
    module = tmp_path / "model.mlir"
    module.write_text(f"func.func @f(%x0: {image}) -> {image} {{ {text} return %x3 : {image} }}")
    assert (
        run("conv-opt", module, "--conv-select-algorithm").stdout.count("conv.constant_filter") == 3
    )
    np.save(tmp_path / "x.npy", x)
    run(
        "conv-run",
        module,
        "--target",
        "cpu",
        "--input",
        tmp_path / "x.npy",
        "--output",
        tmp_path / "y.npy",
    )
    assert_close(torch.tensor(np.load(tmp_path / "y.npy")), expected, 2e-5)
