"""The networks of the examples, in inference mode."""

import timm
import torch
import torchvision
from torch import nn


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.SiLU()
    )


class UNet(nn.Module):  # type: ignore[misc]  # PyTorch is not type-checked here.
    """Two levels, with both usual kinds of transposed convolution."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([_block(3, 16), _block(16, 32), _block(32, 64)])
        self.grow = nn.ModuleList(
            [
                nn.ConvTranspose2d(64, 32, 2, stride=2),
                nn.ConvTranspose2d(32, 16, 3, stride=2, padding=1, output_padding=1),
            ]
        )
        self.up = nn.ModuleList([_block(64, 32), _block(32, 16)])
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([grow(x), skips.pop()], dim=1))
        return self.head(x)


def _calibrated(model: nn.Module) -> nn.Module:
    """Without statistics for its batch norms, a random network's signal fades to nothing."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    return model.eval()


NETWORKS = {
    "resnet50": lambda: timm.create_model("resnet50.a1_in1k", pretrained=True).eval(),
    "mobilenet_v2": lambda: _calibrated(torchvision.models.mobilenet_v2()),
    "unet": lambda: _calibrated(UNet()),
}
