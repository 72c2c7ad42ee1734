"""The backend on random networks, against eager PyTorch in float64."""

import copy
import os

import pytest

from random_networks import Network
from torch_checks import assert_close, ours, ramp, torch

SEED = os.environ.get("CONV_SEED", "0")
DRAWS = int(os.environ.get("CONV_NETWORKS", "2"))


def results_of(function, model, x):
    if not model.training:
        with torch.no_grad():
            return [function(x)]
    y = function(x.requires_grad_())
    gradients = torch.autograd.grad(y, [x, *model.parameters()], ramp(y))
    # A bias before a norm has no gradient to speak of, so they are compared as one.
    return [y, gradients[0], torch.cat([it.flatten() for it in gradients[1:]]), *model.buffers()]


@pytest.mark.parametrize("draw", range(DRAWS))
def test_random_networks_agree_with_eager(device, draw):
    network = Network(f"{SEED}-{draw}")
    model, x = network.model.to(device), torch.randn(network.shape, device=device)
    wide = copy.deepcopy(model).double()
    expected = results_of(wide, wide, x.double())
    actual = results_of(torch.compile(model, backend="convopt", fullgraph=True), model, x)
    for own, wanted in zip(actual, expected, strict=True):
        assert_close(own, wanted, 1e-3)
    assert ours.report()
    assert not any(it.fallback for it in ours.report())
