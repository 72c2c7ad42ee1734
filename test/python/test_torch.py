"""convopt.torch, against PyTorch's own samples and results."""

import contextlib
import copy
import subprocess
import sys

import pytest

from tools import BIN, require

torch = pytest.importorskip("torch")
ours = pytest.importorskip("convopt.torch")
nn, F = torch.nn, torch.nn.functional

NAMES = [f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)]
BOUNDS = {torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    require("cpu" if request.param == "cpu" else "sm_80")
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield request.param


@contextlib.contextmanager
def only_our_convolutions():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        yield (ran := set())
    ran |= {event.name for event in profile.events()}
    assert ran
    assert not {name for name in ran if name.startswith("aten::") and "conv" in name}


def assert_close(actual, expected, bound):
    assert actual.shape == expected.shape
    assert (actual.double() - expected).norm() <= bound * expected.double().norm()


def outputs_of(function, tensors, dy, arguments=(), **keywords):
    y = function(*tensors, *arguments, **keywords)
    return y, *torch.autograd.grad(y, [it for it in tensors if it is not None], dy(y))


def ramp(y):
    return ((torch.arange(y.numel(), device=y.device) % 7 - 2) / 4).view(y.shape).to(y.dtype)


@pytest.mark.parametrize("dtype", BOUNDS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_pytorchs_operator_samples(device, name, dtype):
    database = pytest.importorskip("torch.testing._internal.common_methods_invocations").op_db
    (info,) = (op for op in database if op.name == f"nn.functional.{name}")
    samples = list(info.sample_inputs(device, dtype, requires_grad=True))
    assert len(samples) >= 8
    for sample in samples:
        tensors, rest = [sample.input, *sample.args[:2]], sample.args[2:]
        wide = [None if it is None else it.detach().double().requires_grad_() for it in tensors]
        expected = outputs_of(getattr(F, name), wide, ramp, rest, **sample.kwargs)
        with only_our_convolutions():
            actual = outputs_of(getattr(ours, name), tensors, ramp, rest, **sample.kwargs)
        for one, other in zip(actual, expected, strict=True):
            assert one.dtype == dtype
            assert_close(one, other, BOUNDS[dtype])


def leaves(device, *shapes):
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def test_second_derivatives(device):
    tensors = leaves(device, (2, 4, 7, 6), (6, 2, 3, 2))

    def penalty(function):
        y = function(*tensors, stride=2, padding=1, groups=2)
        slopes = torch.autograd.grad(y.square().sum(), tensors, create_graph=True)
        return torch.autograd.grad(sum(it.square().sum() for it in slopes), tensors)

    for one, other in zip(penalty(ours.conv2d), penalty(F.conv2d), strict=True):
        assert_close(one, other, 1e-5)


def test_autocast(device):
    tensors = leaves(device, (2, 4, 9), (6, 4, 3), (6,))
    with torch.autocast(device, dtype=torch.bfloat16):
        y, *gradients = outputs_of(ours.conv1d, tensors, ramp)
    assert [it.dtype for it in (y, *gradients)] == [torch.bfloat16, *[torch.float32] * 3]
    assert_close(y, F.conv1d(*tensors), 1e-2)


def test_the_ops_are_registered_soundly(device):
    x, w = leaves(device, (2, 4, 6, 6), (4, 3, 3, 3))
    window = [2, 2], [1, 0], [1, 1], [1, 1], True, [1, 0], 1
    outcome = torch.library.opcheck(torch.ops.convopt.forward, (x, w, None, *window))
    assert set(outcome.values()) == {"SUCCESS"}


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


ACTIVATIONS = [nn.ReLU(True), nn.LeakyReLU(0.2), nn.ReLU6(), nn.SiLU(), nn.GELU(), nn.GELU("tanh")]


@pytest.mark.parametrize("activation", [*ACTIVATIONS, nn.Hardswish()], ids=str)
def test_the_backend_fuses_tails(device, activation):
    model = Block(activation).to(device).eval()
    compiled = torch.compile(model, backend="convopt", fullgraph=True)
    # A second shape makes the graph dynamic.
    for shape, layout in [
        ((2, 8, 6, 6), torch.channels_last),
        ((3, 8, 5, 7), torch.preserve_format),
    ]:
        x = torch.randn(shape, device=device).to(memory_format=layout)
        with torch.no_grad():
            compiled(x)
            with only_our_convolutions() as ran:
                y = compiled(x)
            assert_close(y, model(x), 2e-5)
        assert not {it for it in ran if any(op in it for op in ("add", "mul", "norm", "elu"))}


def test_the_backend_keeps_a_value_with_another_user(device):
    def branch(x, w):
        y = F.conv1d(x, w) + 1
        return y.relu(), y.sum(1), y

    tensors = [it.detach() for it in leaves(device, (2, 3, 9), (4, 3, 3))]
    compiled = torch.compile(branch, backend="convopt")
    for one, other in zip(compiled(*tensors), branch(*tensors), strict=True):
        assert_close(one, other, 2e-5)


def test_ten_training_steps_follow_eagers_loss(device):
    models = pytest.importorskip("torchvision.models")
    is_small = device == "cpu"
    model = (Block(nn.SiLU()) if is_small else models.resnet50(zero_init_residual=True)).to(device)
    x = torch.randn((4, 8, 6, 6) if is_small else (16, 3, 64, 64), device=device)
    labels = torch.arange(len(x), device=device)

    def losses(network, steps=10):
        optimizer = torch.optim.SGD(network.parameters(), lr=0.002)
        for _ in range(steps):
            optimizer.zero_grad()
            loss = F.cross_entropy(network(x), labels)
            loss.backward()
            optimizer.step()
            yield loss.item()

    expected = list(losses(copy.deepcopy(model)))
    steps = losses(torch.compile(model, backend="convopt"))
    # The first step traces the graph, and with it PyTorch's ops.
    actual = [next(steps)]
    with only_our_convolutions():
        actual += steps
    print("losses", actual, "eager", expected)
    assert expected[-1] < expected[0]
    assert actual == pytest.approx(expected, rel=1e-3)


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
