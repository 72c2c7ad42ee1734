import numpy as np
import pytest

import convopt
from reference import correlate, random
from tools import require

X, W = random(4, 16, 12, 12), random(16, 16, 3, 3)


def test_pytorch_calls_are_captured_in_a_graph():
    require("sm_80")
    torch = pytest.importorskip("torch")
    x, w = (
        torch.tensor(array, device="cuda", dtype=torch.float16, requires_grad=True)
        for array in (X, W)
    )
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = convopt.forward(convopt.forward(x, w, padding=1), w)
    x.detach().mul_(2)
    graph.replay()
    np.testing.assert_allclose(
        y.detach().cpu(), correlate(correlate(2 * X, W, padding=1), W), atol=0.2
    )


@pytest.mark.parametrize("name", ["cupy", "jax.numpy"])
def test_the_result_is_of_the_first_arguments_kind(name):
    require("sm_80")
    framework = pytest.importorskip(name)
    x = framework.asarray(X)
    y = convopt.forward(x, framework.asarray(W))
    assert type(y) is type(x)
    np.testing.assert_allclose(y.tolist(), correlate(X, W), atol=1e-4)
