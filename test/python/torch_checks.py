"""What the tests of PyTorch's front ends share."""

import contextlib
import functools

import pytest

torch = pytest.importorskip("torch")
ours = pytest.importorskip("convopt.torch")

NAMES = [f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)]
BOUNDS = {torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


@contextlib.contextmanager
def only_our_convolutions():
    """Gives the names of the ops that ran. The two that `enable` overrides may be among them."""
    ours.report(reset=True)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        yield (ran := set())
    ran |= {event.name for event in profile.events()}
    kernels = ("cudnn_conv", "mkldnn_conv", "slow_conv", "thnn_conv", "conv_depthwise")
    assert not {name for name in ran if any(kernel in name for kernel in kernels)}
    assert any(name.startswith("convopt::") for name in ran)
    assert not [layer for layer in ours.report() if layer.fallback]


def assert_close(actual, expected, bound):
    assert actual.shape == expected.shape
    assert (actual.double() - expected).norm() <= bound * expected.double().norm()


def assert_all_close(actual, expected, bound=2e-5):
    for one, other in zip(actual, expected, strict=True):
        assert_close(one, other, bound)


def long_strides(tensor):
    """A dimension of extent 1 is never stepped along."""
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def ramp(y):
    return ((torch.arange(y.numel(), device=y.device) % 7 - 2) / 4).view(y.shape).to(y.dtype)


def outputs_of(function, tensors, arguments=(), **keywords):
    """The result, and the gradient of each tensor."""
    y = function(*tensors, *arguments, **keywords)
    return y, *torch.autograd.grad(y, [it for it in tensors if it is not None], ramp(y))


def leaves(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def widened(tensors):
    return [None if it is None else it.detach().double().requires_grad_() for it in tensors]


@functools.cache
def _operators():
    database = pytest.importorskip("torch.testing._internal.common_methods_invocations").op_db
    return {op.name.removeprefix("nn.functional."): op for op in database}


def samples_of(name, device, dtype):
    """PyTorch's own, each as its tensors, its other arguments and its keywords."""
    samples = list(_operators()[name].sample_inputs(device, dtype, requires_grad=True))
    assert len(samples) >= 8
    return [([it.input, *it.args[:2]], it.args[2:], it.kwargs) for it in samples]
