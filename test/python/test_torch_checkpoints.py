"""Stock checkpoints, exactly as they are loaded. They are downloaded, so CONV_CHECKPOINTS asks."""

import os

import pytest

from torch_checks import assert_close, only_our_convolutions, ours, torch

pytestmark = pytest.mark.skipif(
    not os.environ.get("CONV_CHECKPOINTS"), reason="downloads models; set CONV_CHECKPOINTS=1"
)


def load(name):
    """The model's features, as a function of its input."""
    if name.startswith("timm/"):
        return pytest.importorskip("timm").create_model(f"hf-hub:{name}", pretrained=True).eval()
    model = pytest.importorskip("transformers").AutoModel.from_pretrained(name).eval()
    network = model.encoder if "whisper" in name else model
    return lambda x: network(x).last_hidden_state


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("timm/resnet50.a1_in1k", (1, 3, 224, 224)),
        ("openai/whisper-tiny", (1, 80, 3000)),
        ("facebook/wav2vec2-base-960h", (1, 16000)),
        ("facebook/detr-resnet-50", (1, 3, 200, 260)),
    ],
)
@torch.no_grad()
def test_features_match_eagers(name, shape):
    torch.manual_seed(0)
    model, x = load(name), torch.randn(shape)
    expected = model(x)
    with only_our_convolutions(), ours.enable():
        assert_close(model(x), expected, 1e-4)
    compiled = torch.compile(model, backend="convopt")
    compiled(x)
    with only_our_convolutions():
        assert_close(compiled(x), expected, 1e-4)
