"""What the backend fuses around a convolution beside its tail, against eager PyTorch."""

import ast
import copy
import math
import re

import pytest

from torch_checks import BOUNDS, assert_all_close, leaves, ours, ramp, torch

nn, F = torch.nn, torch.nn.functional
run_and_get_code = pytest.importorskip("torch._inductor.utils").run_and_get_code


def fusions(direction):
    return sorted(it.fusions for it in ours.report() if it.direction == direction)


def test_upsampling_is_folded_into_the_filter(device):
    def layers(x, w, line, taps, clip, cube):
        doubled = F.interpolate(x, scale_factor=2)
        exact = F.interpolate(x, scale_factor=(3, 2), mode="nearest-exact")
        repeated = clip.repeat_interleave(2, 3).repeat_interleave(2, 4)
        folded = [
            F.conv2d(doubled, w, padding=1, groups=2),
            F.conv2d(exact, w[..., :2], w[:, 0, 0, 0], padding=(0, 1), groups=2),
            F.conv1d(F.interpolate(line, scale_factor=4), taps, padding=2),
            F.conv3d(repeated, cube, padding=1),
        ]
        others = [
            F.interpolate(x, scale_factor=1.5),
            F.interpolate(x, scale_factor=2, mode="bilinear"),
            x.repeat(1, 1, 2, 2),
            x[
                :,
                :,
                torch.arange(12, device=x.device)[:, None] % 6,
                torch.arange(4, device=x.device),
            ],
        ]
        return *folded, *(F.conv2d(it, w, groups=2) for it in others)

    shapes = (2, 4, 6, 4), (6, 2, 3, 3), (2, 3, 7), (4, 3, 5), (1, 2, 3, 4, 4), (3, 2, 3, 3, 3)
    tensors = [it.detach() for it in leaves(device, *shapes)]
    assert_all_close(torch.compile(layers, backend="convopt")(*tensors), layers(*tensors))
    assert sum(it.calls for it in ours.report() if "transposed" in it.layer) == 4


def assert_trains_as_eager(model, x, bound=1e-4):
    """The result, each gradient and the running statistics, against float64."""

    def results(network, owner, x):
        y = network(x)
        weights = [it for it in owner.parameters() if it.dim() > 1]
        return y, *torch.autograd.grad(y, [x, *weights], ramp(y)), *owner.buffers()

    wide = copy.deepcopy(model).double()
    expected = results(wide, wide, x.detach().double().requires_grad_())
    actual = results(torch.compile(model, backend="convopt"), model, x)
    assert_all_close(actual, expected, bound)


class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.branch = nn.Sequential(*layers)

    def forward(self, x):
        return (x + self.branch(x)).relu()


class Excitation(nn.Conv2d):
    def forward(self, x):
        return x * super().forward(x.mean((2, 3), keepdim=True)).sigmoid()


def normed(inputs, outputs, taps, **more):
    layer = nn.Conv2d(inputs, outputs, taps, padding=taps // 2, bias=False, **more)
    return layer, nn.BatchNorm2d(outputs)


def test_batch_norms_sums_are_results_of_the_convolutions(device):
    model = nn.Sequential(
        *normed(3, 16, 3),
        nn.ReLU(),
        Residual(*normed(16, 8, 1), nn.ReLU(), *normed(8, 16, 3)),
        *normed(16, 16, 3, groups=16),
        nn.SiLU(),
        Excitation(16, 16, 1),
        nn.Conv2d(16, 8, 1),
    ).to(device)
    assert_trains_as_eager(model, *leaves(device, (3, 3, 9, 7)))
    assert fusions("forward").count(("variance", "mean")) == 4
    assert fusions("backward_data").count(("sum",)) == 4


def test_of_two_added_gradients_the_one_without_strides_takes_the_sums(device):
    class Fork(nn.Module):
        def __init__(self):
            super().__init__()
            self.near, self.far = nn.Conv2d(8, 4, 1), nn.Conv2d(8, 4, 1, stride=2)

        def forward(self, x):
            return self.near(x)[..., ::2, ::2] * self.far(x)

    model = nn.Sequential(*normed(3, 8, 3), nn.ReLU(), Fork()).to(device)
    assert_trains_as_eager(model, *leaves(device, (3, 3, 8, 6)))
    (summing,) = (it for it in ours.report() if "sum" in it.fusions)
    assert "stride" not in summing.layer


def test_instance_and_group_norms_keep_a_mean_of_1000_deviations_apart(device):
    model = nn.Sequential(
        nn.Conv3d(2, 8, 3, padding=1),
        nn.InstanceNorm3d(8, affine=True),
        nn.LeakyReLU(),
        nn.Conv3d(8, 16, 1),
        nn.GroupNorm(4, 16),
        nn.SiLU(),
        nn.Conv3d(16, 4, 3),
    ).to(device)
    nn.init.constant_(model[0].bias, 500)
    assert_trains_as_eager(model, *leaves(device, (2, 2, 9, 12, 12)), 2e-3)
    assert fusions("forward").count(("bias", "variance", "mean")) == 2
    assert fusions("backward_data").count(("sum",)) == 2


def test_only_sums_by_channel_or_by_image_and_channel_are_taken(device):
    def sums(x, w, scale):
        y = F.conv1d(x, w).relu()
        by_channel = (y * scale).sum((0, 2)), y.mean(-1, keepdim=True), y.view(24, 4).sum(1)
        others = (
            y.sum(1),
            y.view(6, 4, 4).sum((0, 2)),
            (y * scale.view(4)).sum((0, 2)),
            y.var((0, 2)),
        )
        return *by_channel, *others, (y - by_channel[1]).abs().sum(2)

    tensors = [it.detach() for it in leaves(device, (6, 3, 6), (4, 3, 3), (4, 1))]
    compiled = torch.compile(sums, backend="convopt")
    assert_all_close(compiled(*tensors), sums(*tensors))
    assert fusions("forward") == [("relu", "sum", "mean")]


def test_padding_with_zeros_joins_the_window(device, either_way):
    def layers(clip, cube, x, w):
        causal = F.conv3d(F.pad(F.silu(clip), (1, 1, 1, 1, 2, 0)), cube)
        same = F.conv2d(F.pad(x, (0, 1)), w, stride=2, padding=(1, 0))
        return causal, same, F.conv2d(F.pad(x, (-1, 2)), w)

    shapes = (1, 2, 1, 4, 4), (3, 2, 3, 3, 3), (2, 4, 6, 5), (6, 4, 3, 3)
    tensors = [it.detach() for it in leaves(device, *shapes)]
    assert_all_close(torch.compile(layers, backend="convopt")(*tensors), layers(*tensors))
    inputs = {it.layer.split()[1] for it in ours.report()}
    assert inputs == {"1x2x1x4x4", "2x4x6x5", "2x4x6x6"}


@pytest.fixture
def every_prologue(monkeypatch):
    """Also those that the compiler would give a launch of their own."""
    monkeypatch.setattr("convopt.torch._placements.is_all_fused", lambda *_: True)
    with (
        torch._inductor.config.patch(fx_graph_cache=False),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        yield


def test_norms_and_edges_are_prologues(device, either_way, every_prologue):
    def layers(x, w, scale, gate, line, taps):
        normed = F.silu(F.group_norm(x, 2, scale, scale))
        first_again = torch.cat([line[..., :1], line[..., :1], line], 2)
        modes = "reflect", "replicate", "circular"
        taken = [F.pad(x, (1, 2, 2, 0), mode) for mode in modes]
        taken += [normed, F.pad(x * gate, (1, 1), value=2.0)]
        left = [x.flip(3), x * x[:, :1], x.roll(1, 2)]
        return F.conv1d(first_again, taps, scale), *(
            F.conv2d(it, w, padding=1) for it in taken + left
        )

    shapes = (2, 4, 6, 5), (3, 4, 3, 3), (4,), (2, 1, 1, 1), (2, 3, 7), (4, 3, 3)
    tensors = [it.detach() for it in leaves(device, *shapes)]
    assert_all_close(torch.compile(layers, backend="convopt")(*tensors), layers(*tensors))
    taken = {name for names in fusions("forward") for name in names}
    assert {"prologue(replicate)", "prologue(mul constant)"} <= taken
    # Without Inductor, norms and other edges stay whole ops of PyTorch's.
    if either_way == "inductor":
        assert {"prologue(reflect)", "prologue(circular)"} <= taken
        assert any("exp" in it for it in taken)
    assert sum(it.calls for it in ours.report() if not it.fusions) >= 3


def test_edges_of_16_bit_images_are_prologues_and_idle_ones_are_dropped(device, every_prologue):
    def layers(clip, scale, cube, point):
        normed = F.silu(F.group_norm(clip, 2, scale, scale))
        causal = F.conv3d(F.pad(normed, (1, 1, 1, 1, 2, 0), "replicate"), cube)
        mirrored = F.conv3d(F.pad(clip, (1, 0, 0, 1, 0, 0), "reflect"), cube)
        return causal, mirrored, F.conv3d(F.pad(clip, (0,) * 6, "replicate"), point)

    shapes = (1, 8, 3, 6, 5), (8,), (4, 8, 3, 3, 3), (4, 8, 1, 1, 1)
    tensors = [it.detach().bfloat16() for it in leaves(device, *shapes)]
    actual = torch.compile(layers, backend="convopt")(*tensors)
    assert_all_close(actual, layers(*(it.double() for it in tensors)), BOUNDS[torch.bfloat16])
    idle, mirrored, causal = sorted(fusions("forward"), key=lambda it: len("".join(it)))
    assert (idle, mirrored) == ((), ("prologue(reflect)",))
    assert {"exp", "replicate)"} <= set(causal[0].split())


def test_an_image_may_be_only_summed_or_be_copied_first(device):
    def layers(x, w):
        pooled = F.conv2d(x, w).relu().mean((2, 3))
        large = F.interpolate(x, scale_factor=2).contiguous(memory_format=torch.channels_last)
        return pooled, F.group_norm(F.conv2d(large, w).contiguous(), 2)

    tensors = [it.detach() for it in leaves(device, (2, 3, 18, 18), (4, 3, 3, 3))]
    assert_all_close(torch.compile(layers, backend="convopt")(*tensors), layers(*tensors))
    assert fusions("forward") == [("relu", "mean"), ("variance", "mean")]
    assert sum("transposed" in it.layer for it in ours.report()) == 1


def test_frames_are_joined_with_their_channels_last(device, monkeypatch):
    def layer(cached, clip, cube):
        joined = torch.cat([cached, F.silu(F.normalize(clip, dim=1))], 2)
        return F.conv3d(F.pad(joined, (1, 1, 1, 1)), cube)

    monkeypatch.setattr("convopt.torch._layouts._is_ours_to_lay_out", lambda _: True)
    tensors = [
        it.detach() for it in leaves(device, (1, 8, 2, 4, 5), (1, 8, 3, 4, 5), (3, 8, 3, 3, 3))
    ]
    assert_all_close([torch.compile(layer, backend="convopt")(*tensors)], [layer(*tensors)])
    (image,) = (it.layouts[0] for it in ours._layers.layers.values() if it.calls)
    assert (image.shape, image.strides[1]) == ((1, 8, 5, 4, 5), 1)


def test_both_gradients_read_one_copy_of_a_norms_gradient(device, monkeypatch):
    monkeypatch.setattr("convopt.torch._layouts._is_ours_to_lay_out", lambda _: True)
    model = nn.Sequential(nn.Conv3d(4, 8, 3), nn.InstanceNorm3d(8, affine=True), nn.LeakyReLU())
    assert_trains_as_eager(model.to(device), *leaves(device, (2, 4, 5, 6, 7)))
    called = {it.work.direction: it.layouts for it in ours._layers.layers.values() if it.calls}
    assert called[1][0] == called[2][1]


@pytest.mark.parametrize("norm", [nn.InstanceNorm2d(8, affine=True), nn.GroupNorm(2, 8)])
def test_a_norm_and_its_gradient_store_no_image_in_another_shape(device, norm):
    model = nn.Sequential(nn.Conv2d(4, 8, 3), norm, nn.SiLU(), nn.Conv2d(8, 4, 3)).to(device)
    (x,) = leaves(device, (3, 4, 9, 13))
    _, sources = run_and_get_code(assert_trains_as_eager, model, x)
    shapes = re.findall(r"empty_strided_\w+\((\([\d, ]+\))", "".join(sources))
    images = {it for it in map(ast.literal_eval, shapes) if math.prod(it) == 3 * 8 * 7 * 11}
    assert images == {(3, 8, 7, 11)}


def test_no_large_buffer_is_held_across_a_call(device):
    def blocks(x, w, up):
        for _ in range(2):
            rows = F.conv2d(x, w, padding=1).permute(0, 2, 3, 1).reshape(-1, 8)
            x = ((rows @ up).sin() @ up.T).view(1, 64, 64, 8).permute(0, 3, 1, 2)
        return x

    x, w, up = (it.detach() for it in leaves(device, (1, 8, 64, 64), (8, 8, 3, 3), (8, 512)))
    _, (source,) = run_and_get_code(torch.compile(blocks, backend="convopt"), x, w, up)
    assert len(re.findall(r"empty_strided_\w+\(\(4096, 512\)", source)) == 2


def test_a_result_overwrites_an_operand_only_if_that_is_spent(device):
    def blocks(x, w):
        def layer(image):
            return F.conv2d(image, w, padding=1)

        spent = layer(x)
        again = (layer(layer(spent).relu()) + spent).relu()
        chained = layer(layer(again)) * again
        input_too, returned, viewed, read_later = (layer(x * scale) for scale in (2, 3, 4, 5))
        part = viewed[:, 1:]
        kept = [layer(input_too) + input_too, layer(chained) + x]
        kept += [layer(chained) + it for it in (returned, viewed, read_later)]
        return *kept, returned, part * 2, layer(read_later)

    x, w = (it.detach() for it in leaves(device, (2, 8, 6, 5), (8, 8, 3, 3)))
    x = x.to(memory_format=torch.channels_last)
    assert_all_close(torch.compile(blocks, backend="convopt")(x, w), blocks(x, w))
    layers = ours._layers.layers.values()
    assert sum(it.calls for it in layers if it.work.overwritten is not None) == 2


def test_a_poolings_gradient_outweighs_its_sources_and_an_activations_does_not():
    from convopt.torch._expressions import outweighs_its_sources

    def gradients(mask, pooled, image):
        return [torch.where(mask, it.expand(image.shape) / 6, 0.0).neg() for it in (pooled, image)]

    image = torch.randn(2, 4, 2, 3)
    trace = torch.fx.experimental.proxy_tensor.make_fx(gradients, tracing_mode="fake")
    graph = trace(image > 0, torch.randn(2, 4, 1, 1), image).graph
    nodes = graph.find_nodes(op="call_function", target=torch.ops.aten.where.self)
    assert list(map(outweighs_its_sources, nodes)) == [True, False]
