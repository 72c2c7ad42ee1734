"""convopt.torch's functions and `enable`, against PyTorch's own samples and results."""

import contextlib
import random
import subprocess
import sys

import pytest

import convopt
from tools import BIN
from torch_checks import (
    BOUNDS,
    NAMES,
    assert_all_close,
    assert_close,
    leaves,
    long_strides,
    only_our_convolutions,
    ours,
    outputs_of,
    samples_of,
    torch,
    widened,
)

F = torch.nn.functional


@pytest.fixture(params=["functions", "enable"])
def front(request):
    """A block in which the module that it gives has our convolutions."""
    is_enabled = request.param == "enable"

    @contextlib.contextmanager
    def block():
        # Exact kernels are shared by both fronts. test_any_shapes_torch.py has the general ones.
        with ours.enable(shapes="exact") if is_enabled else contextlib.nullcontext():
            yield F if is_enabled else ours

    return block


@pytest.mark.parametrize("dtype", BOUNDS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_pytorchs_operator_samples(device, front, name, dtype):
    for tensors, rest, keywords in samples_of(name, device, dtype):
        expected = outputs_of(getattr(F, name), widened(tensors), rest, **keywords)
        own = outputs_of(getattr(F, name), tensors, rest, **keywords)
        with only_our_convolutions(), front() as module:
            actual = outputs_of(getattr(module, name), tensors, rest, **keywords)
        assert_all_close(actual, expected, BOUNDS[dtype])
        assert {it.dtype for it in actual} == {dtype}
        assert long_strides(actual[0]) == long_strides(own[0])


@pytest.mark.parametrize("name", NAMES)
def test_the_samples_in_forward_mode_and_under_vmap(device, front, name):
    for number, (tensors, rest, keywords) in enumerate(samples_of(name, device, torch.float32)):
        primals = tuple(it.detach() for it in tensors if it is not None)
        tangents = tuple(map(torch.randn_like, primals))
        # Each sample maps another choice of its tensors.
        mapped = [(1 + number % (2 ** len(primals) - 1)) >> i & 1 for i in range(len(primals))]
        stacks = [
            torch.stack([primal, tangent], -1) if is_mapped else primal
            for primal, tangent, is_mapped in zip(primals, tangents, mapped, strict=True)
        ]

        def results(module, rest=rest, keywords=keywords, at=(primals, tangents, stacks, mapped)):
            def function(x, w, bias=None):
                return getattr(module, name)(x, w, bias, *rest, **keywords)

            batched = torch.vmap(function, tuple(-1 if it else None for it in at[3]))(*at[2])
            return *torch.func.jvp(function, *at[:2]), batched

        expected = results(F)
        with only_our_convolutions(), front() as module:
            assert_all_close(results(module), expected)


def test_results_have_pytorchs_strides(device, front):
    rng = random.Random(0)

    def laid_out(*shape):
        order = rng.choice([range(len(shape)), [0, *range(2, len(shape)), 1]])
        return torch.empty_permuted(shape, list(order), device=device).normal_().requires_grad_()

    for _ in range(30):
        axes, taps, groups = rng.randint(1, 3), rng.choice([1, 3]), rng.choice([1, 1, 4])
        name = f"conv{rng.choice(['', '_transpose'])}{axes}d"
        tensors = (
            laid_out(rng.choice([1, 2]), 4, *[5] * axes),
            laid_out(4, 4 // groups, *[taps] * axes),
        )
        expected = outputs_of(getattr(F, name), tensors, groups=groups)
        with front() as module:
            actual = outputs_of(getattr(module, name), tensors, groups=groups)
        assert_all_close(actual, expected)
        layer = name, groups, [(it.shape, it.stride()) for it in tensors]
        assert list(map(long_strides, actual)) == list(map(long_strides, expected)), layer


def test_higher_and_per_sample_derivatives(device, front):
    x, w = leaves(device, (2, 4, 7, 6), (6, 2, 3, 2))

    def results(module):
        def loss(x, w):
            return module.conv2d(x, w, stride=2, padding=1, groups=2).square().sum()

        slopes = torch.autograd.grad(loss(x, w), (x, w), create_graph=True)
        with torch.autograd.forward_ad.dual_level():
            dual = torch.autograd.forward_ad.make_dual(w.detach(), torch.ones_like(w))
            tangent = torch.autograd.forward_ad.unpack_dual(loss(x.detach(), dual)).tangent
        return (
            *torch.autograd.grad(sum(it.square().sum() for it in slopes), (x, w)),
            *torch.vmap(torch.func.grad(loss, (0, 1)), (0, None))(x, w),
            torch.func.hessian(loss, 1)(x, w),
            torch.func.functionalize(loss)(x, w),
            tangent,
        )

    expected = results(F)
    with only_our_convolutions(), front() as module:
        assert_all_close(results(module), expected)


def test_autocast(device, front):
    tensors = leaves(device, (2, 4, 9), (6, 4, 3), (6,))
    with torch.autocast(device, dtype=torch.bfloat16), front() as module:
        y, *gradients = outputs_of(module.conv1d, tensors)
    assert [it.dtype for it in (y, *gradients)] == [torch.bfloat16, *[torch.float32] * 3]
    assert_close(y, F.conv1d(*tensors), 1e-2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda it: it.double(), "it is in torch.float64"),
        (lambda it: it * 1j, "it is in torch.complex64"),
        (lambda it: it[:0] if len(it) == 2 else it, "a tensor is empty"),
    ],
)
def test_what_we_lack_falls_back_and_is_counted(device, front, change, reason):
    tensors = [change(it) for it in leaves(device, (2, 3, 6), (4, 3, 2))]
    expected = outputs_of(F.conv1d, tensors, padding="same")
    with front() as module:
        assert_all_close(
            [it.abs() for it in outputs_of(module.conv1d, tensors, padding="same")],
            [it.abs() for it in expected],
        )
    # PyTorch makes real convolutions of a complex one before `enable` sees it.
    if module is ours or "complex" not in reason:
        assert {it.fallback for it in ours.report()} == {reason}


def test_meta_tensors(front):
    with front() as module:
        assert module.conv1d(*leaves("meta", (2, 3, 6), (4, 3, 2))).shape == (2, 4, 5)


def test_weights_at_odd_addresses_and_negated_views(front):
    x, w = torch.randn(2, 3, 9), torch.randn(4, 3, 2)
    odd = torch.frombuffer(bytearray(b"." + w.numpy().tobytes()), dtype=w.dtype, offset=1)
    expected = F.conv1d(-x, w)
    with only_our_convolutions(), front() as module:
        assert_close(module.conv1d(torch._neg_view(x), odd.view(w.shape)), expected, 2e-5)


def test_enable_nests_and_leaves_errors_to_pytorch():
    def calls():
        F.conv1d(torch.ones(1, 2, 5), torch.ones(3, 2, 2))
        return sum(it.calls for it in ours.report(reset=True))

    ours.report(reset=True)
    ours.enable()
    with ours.disable():
        assert calls() == 0
    with ours.enable():
        pass
    assert calls() == 1
    with pytest.raises(RuntimeError, match="to have 3 channels, but got 2"):
        F.conv1d(torch.ones(1, 2, 5), torch.ones(3, 3, 2))
    with pytest.raises(RuntimeError, match="Kernel size can't be greater"):
        F.conv1d(torch.ones(1, 2, 5), torch.ones(3, 2, 7))
    ours.disable()
    assert calls() == 0


def test_the_math_follows_pytorchs_settings_unless_it_is_set(device, front):
    def math_of(*shape):
        with front() as module:
            x = torch.ones(shape, device=device)
            getattr(module, f"conv{x.dim() - 2}d")(x, x)
        (layer,) = ours.report(reset=True)
        return layer.math

    on_gpu = device == "cuda"
    assert math_of(2, 2, 3) == "local"
    assert math_of(2, 2, 3, 3) == ("strict" if on_gpu else "local")
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
        assert math_of(2, 2, 3) == ("local,relaxed" if on_gpu else "local")
        assert math_of(2, 2, 3, 3) == ("relaxed" if on_gpu else "local")
        ours.set_math("strict")
        assert math_of(2, 2, 3, 3) == "strict"
        ours.set_math(None)
    with pytest.raises(ValueError, match="math is 'quick'"):
        ours.set_math("quick")


def test_the_report_and_the_profiler_name_what_ran(device):
    tensors = leaves(device, (2, 3, 9), (4, 3, 2), (4,))
    with torch.profiler.profile() as profile:
        for _ in range(3):
            ours.conv1d(*tensors, stride=2)
    (layer,) = report = ours.report()
    assert layer[:4] == ("forward", "float32 2x3x9 * 4x3x2 stride 2", str(tensors[0].device), 3)
    assert f"{layer.solver}: " in convopt.explain(*tensors[:2], stride=2)
    assert (layer.fusions, layer.fallback) == (("bias",), None)
    assert layer.solver in str(report).splitlines()[1]
    if device == "cuda":
        assert set(layer.kernels) <= {event.name for event in profile.events()}


def test_the_ops_are_registered_soundly(device):
    x, w = leaves(device, (2, 4, 6, 6), (4, 3, 3, 3))
    window = [2, 2], [1, 0], [1, 1], [1, 1], True, [1, 0], 1
    outcome = torch.library.opcheck(torch.ops.convopt.forward, (x, w, None, *window))
    assert set(outcome.values()) == {"SUCCESS"}


def test_the_plain_calls_keep_autograd_and_the_negative_bit(device):
    tensors = leaves(device, (2, 3, 8), (4, 3, 4), (4,))
    actual = outputs_of(convopt.forward, tensors, padding="same", solver="DirectStencil")
    assert_all_close(actual, outputs_of(F.conv1d, tensors, padding="same"))
    x, w, _ = (it.detach() for it in tensors)
    assert_close(convopt.forward(torch._neg_view(x), w), F.conv1d(-x, w), 2e-5)
    _, tangent = torch.func.jvp(lambda x: convopt.forward(x, w), (x,), (x,))
    assert_close(tangent, F.conv1d(x, w), 2e-5)


def test_writing_a_tensor_that_autograd_has_saved_is_noticed(device):
    x, w, scale = leaves(device, (2, 3, 8), (4, 3, 4), (1,))
    out = torch.zeros(2, 4, 5, device=device)
    loss = (out * scale).sum()
    convopt.forward(x.detach(), w.detach(), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("shapes", "keywords", "message"),
    [
        (((1, 3, 5, 5), (2, 4, 3, 3)), {}, "input has 3 channels, but filter expects 4"),
        (((1, 3, 5, 5), (2, 3, 3, 3)), {"stride": 0}, "stride along h is 0"),
        (((1, 3, 5, 5), (2, 3, 3, 3)), {"stride": 2, "padding": "same"}, "a stride of 1"),
        (((3, 5), (2, 3, 3, 3)), {}, "an input of 3 or 4 dimensions"),
    ],
)
def test_a_bad_call_names_its_cause(shapes, keywords, message):
    with pytest.raises(ValueError, match=message):
        ours.conv2d(*leaves("cpu", *shapes), **keywords)


JOB = """
import torch, torch.distributed as group, convopt.torch
group.init_process_group("gloo")
x, w = torch.ones(1, 2, 5), torch.ones(3, 2, 2)
for turn in range(2):
    if turn == group.get_rank():
        assert convopt.torch.conv1d(x, w).sum() == 48
    group.barrier()
group.destroy_process_group()
"""


def test_two_processes_of_torchrun_share_one_cache(tmp_path, monkeypatch):
    (tmp_path / "job.py").write_text(JOB)
    monkeypatch.setenv("CONV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MIOPEN_LOG_LEVEL", "6")
    monkeypatch.setenv("PYTHONPATH", str(BIN.parent / "python"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*torchrun, *loopback, tmp_path / "job.py"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("kernel cache lacks") == done.stderr.count("kernel cache has") == 2
