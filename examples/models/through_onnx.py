"""Quantizes MobileNetV2 by onnxruntime, imports it by torch-mlir, and compares the integers."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper
from onnxruntime import quantization

from networks import NETWORKS

_TO_LINALG = (
    "--torch-onnx-to-torch-backend-pipeline",
    "--torch-backend-to-linalg-on-tensors-backend-pipeline",
)
_ERRORS_ONLY = 3
Arrays = dict[str, np.ndarray]
Values = list[onnx.ValueInfoProto]


class Calibration:
    def __init__(self, inputs: Arrays) -> None:
        self.batches = iter([inputs])

    def get_next(self) -> Arrays | None:
        return next(self.batches, None)


def quantize(folder: Path, x: torch.Tensor) -> onnx.ModelProto:
    floats, integers = folder / "floats.onnx", folder / "integers.onnx"
    torch.onnx.export(NETWORKS["mobilenet_v2"](), (x,), floats, input_names=["x"], dynamo=False)
    quantization.quantize_static(floats, integers, Calibration({"x": x.numpy()}))
    return onnx.shape_inference.infer_shapes(onnx.load(integers))


def evaluate(model: onnx.ModelProto, inputs: Arrays) -> Arrays:
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def cut_into_layers(model: onnx.ModelProto, x: np.ndarray) -> tuple[onnx.ModelProto, Arrays]:
    """Each convolution apart, from integers to integers, and its input in the whole model."""
    makers = {node.output[0]: node for node in model.graph.node}
    users = {node.input[0]: node for node in model.graph.node if node.input}
    types = {value.name: value for value in model.graph.value_info}
    nodes, sources, outputs = [], {}, []
    for number, conv in enumerate(node for node in model.graph.node if node.op_type == "Conv"):
        reader, name = makers[conv.input[0]], f"layer{number}"
        sources[name] = types[reader.input[0]]
        nodes.append(helper.make_node(reader.op_type, [name, *reader.input[1:]], [name + "f"]))
        nodes += [makers[it] for it in conv.input[1:]]
        nodes.append(helper.make_node("Conv", [name + "f", *conv.input[1:]], conv.output))
        nodes[-1].attribute.extend(conv.attribute)
        nodes.append(users[conv.output[0]])
        outputs.append(types[nodes[-1].output[0]])

    def with_graph(
        ops: Iterable[onnx.NodeProto], inputs: Values, results: Values
    ) -> onnx.ModelProto:
        graph = helper.make_graph(list(ops), "part", inputs, results, model.graph.initializer)
        return helper.make_model(graph, opset_imports=model.opset_import, ir_version=8)

    held = list({value.name: value for value in sources.values()}.values())
    values = evaluate(with_graph(model.graph.node, list(model.graph.input), held), {"x": x})
    inputs = [helper.make_value_info(name, value.type) for name, value in sources.items()]
    given = {name: values[value.name] for name, value in sources.items()}
    return with_graph(nodes, inputs, outputs), given


def run_ours(model: onnx.ModelProto, inputs: Arrays, tools: Path, folder: Path) -> Arrays:
    """Ends the program unless every convolution is raised."""

    def run(program: Path, *arguments: str | Path) -> None:
        subprocess.run([program, *arguments], check=True)

    theirs = Path(sys.executable).parent
    onnx.save(model, folder / "model.onnx")
    imported, linalg, raised = (folder / f"{stage}.mlir" for stage in ("torch", "linalg", "conv"))
    run(theirs / "torch-mlir-import-onnx", folder / "model.onnx", "-o", imported)
    run(theirs / "torch-mlir-opt", imported, *_TO_LINALG, "-o", linalg)
    run(tools / "conv-opt", linalg, "--convert-linalg-to-conv", "-o", raised)
    layers = sum(node.op_type == "Conv" for node in model.graph.node)
    ours = len(re.findall(r"conv\.forward .*xi8>\) ->", raised.read_text()))
    print(f"{ours} of {layers} convolutions raised, on integers")
    if ours != layers:
        sys.exit(1)

    files: list[str | Path] = []
    for number, array in enumerate(inputs.values()):
        np.save(folder / f"x{number}.npy", array)
        files += ["--input", folder / f"x{number}.npy"]
    outputs = {it.name: folder / f"y{number}.npy" for number, it in enumerate(model.graph.output)}
    files += [f"--output={path}" for path in outputs.values()]
    run(tools / "conv-run", raised, "--target=cpu", *files)
    return {name: np.load(path) for name, path in outputs.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, default=Path(__file__).parents[2] / "build" / "bin")
    tools = parser.parse_args().tools
    onnxruntime.set_default_logger_severity(_ERRORS_ONLY)
    torch.manual_seed(0)
    x = torch.randn(1, 3, 224, 224)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole = quantize(folder, x)
        (scores,) = run_ours(whole, {"x": x.numpy()}, tools, folder).values()
        (expected,) = evaluate(whole, {"x": x.numpy()}).values()
        error = abs(scores - expected).max() / abs(expected).max()
        print(f"The whole model: largest error {error:.1e} of the largest output")
        layers, inputs = cut_into_layers(whole, x.numpy())
        ours, theirs = run_ours(layers, inputs, tools, folder), evaluate(layers, inputs)
    errors = np.concatenate([(ours[it].astype(int) - theirs[it]).ravel() for it in theirs])
    print(
        f"Each layer apart: {np.count_nonzero(errors)} of {errors.size} integers differ, "
        f"by at most {abs(errors).max()}"
    )
    return 0 if abs(errors).max() <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
