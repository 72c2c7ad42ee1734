"""Small seeded networks of convolutions, with all that models put between them."""

import random

from torch_checks import torch

nn, F = torch.nn, torch.nn.functional


class Around(nn.Module):
    """Gives `combine` the input and what the layers make of it."""

    def __init__(self, combine, *layers):
        super().__init__()
        self.combine, self.branch = combine, nn.Sequential(*layers)

    def forward(self, x):
        return self.combine(x, self.branch(x))


def applying(function):
    return Around(lambda x, _: function(x))


def pooled(x):
    return x.mean(list(range(2, x.dim())), keepdim=True)


class Network:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.axes, self.width = self.random.choice([1, 2, 2, 3]), self.random.choice([4, 8])
        extents = {1: [1030], 2: [34, 32], 3: [5, 6, 7]}[self.axes]
        self.shape = (self.random.choice([1, 2, 4]), self.width, *extents)
        self.trains = self.random.random() < 0.5
        kinds = self.plain, self.residual, self.gated, self.joined, self.resized
        blocks = [self.random.choice(kinds)() for _ in range(3)]
        self.model = nn.Sequential(self.convolution(), *blocks).train(self.trains)
        if self.random.random() < 0.3:
            self.model.append(applying(pooled))

    def layer(self, name, *arguments, **keywords):
        return getattr(nn, f"{name}{self.axes}d")(*arguments, **keywords)

    def convolution(self, inputs=None, stride=1):
        pick, taps = self.random.choice, self.random.choice([1, 3, 3])
        more = {"groups": pick([1, 1, self.width]), "bias": pick([False, True])}
        layer = self.layer("Conv", inputs or self.width, self.width, taps, stride, **more)
        pads = pick([[taps // 2] * 2, [taps - 1, 0]]) * self.axes
        # Inductor itself fails on the gradient of a replicated pad on the CPU.
        mode = pick(["constant", "reflect", "circular", "constant" if self.trains else "replicate"])
        return nn.Sequential(applying(lambda x: F.pad(x, pads, mode)), layer)

    def norm(self):
        norm = self.random.choice(
            [
                self.layer("BatchNorm", self.width),
                self.layer("InstanceNorm", self.width, affine=True),
                nn.GroupNorm(2, self.width),
                applying(lambda x: F.normalize(x, dim=1)),
            ]
        )
        for parameter in norm.parameters():
            nn.init.uniform_(parameter, 0.5, 1)
        activations = nn.ReLU(), nn.SiLU(), nn.LeakyReLU(), nn.GELU(), nn.Hardswish()
        return nn.Sequential(norm, self.random.choice(activations))

    def plain(self):
        return nn.Sequential(self.norm(), self.convolution())

    def residual(self):
        return Around(torch.add, self.plain(), self.norm())

    def gated(self):
        gate = self.layer("Conv", self.width, self.width, 1)
        excited = Around(torch.mul, applying(pooled), gate, nn.Sigmoid())
        return nn.Sequential(excited, self.convolution())

    def joined(self):
        both = Around(lambda x, y: torch.cat([x, y], 1), self.plain())
        return nn.Sequential(both, self.convolution(2 * self.width))

    def resized(self):
        larger = nn.Upsample(scale_factor=2)
        return nn.Sequential(self.convolution(stride=2), larger, self.convolution())
