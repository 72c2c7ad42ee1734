"""Our convolutions inside Inductor: a pass over its graphs, and their lowering."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config, ir, lowering
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.virtualized import V
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_symbols

import convopt

from .._frameworks import name_of
from .._problems import Direction
from . import _graph, _layers, _layouts, _norms, _reshapes, _strides, _sums
from ._expressions import outweighs_its_sources, static_shape
from ._overwriting import PIPE, spent_operand
from ._source import Prologue
from ._workspace import ReleaseHeldBuffers

aten = torch.ops.aten
# By the target of its node, from the pass until its lowering.
_matches: dict[Any, _graph.Match] = {}
_IMPORT = "from convopt.torch import _sites as convopt_sites"


class _Launch(ir.ExternKernelOut):  # type: ignore[misc]
    """Generated code makes a site once, and calls it on buffers that Inductor manages."""

    def __init__(
        self, layout: Any, inputs: Sequence[Any], sums: Sequence[Any], work: _layers.Work
    ) -> None:
        super().__init__(layout, [*inputs, *sums], python_kernel_name="convopt")
        self.mutation_outputs = [
            ir.MutationOutput(ir.NoneLayout(device=layout.device), it, self)
            for it in self.inputs[len(inputs) :]
        ]
        self.work = work

    def _buffers(self) -> list[Any]:
        return [*self.inputs, self.output_view or self]

    def _forms(self) -> Any:
        """A symbol has its value in the example."""
        hint = V.graph.sizevars.optimization_hint
        return [
            (
                name_of(it.get_dtype()),
                tuple(map(hint, it.get_size())),
                tuple(map(hint, it.get_stride())),
            )
            for it in self._buffers()
        ]

    def codegen(self, wrapper: Any) -> None:
        work = self.work
        # A stride alone may be a symbol, in a slice of a larger tensor.
        if any(free_symbols([*it.get_size(), *it.get_stride()]) for it in self._buffers()):
            work = work.at_any_size()
        if config.freezing and work.direction != Direction.BACKWARD_WEIGHTS:
            is_frozen = self.inputs[1].get_name() in V.graph.constants
            work = work._replace(has_constant_filter=is_frozen)
        plain = work[0], tuple(work[1]), *work[2:]
        site = f"convopt_sites.Site({plain!r}, {self.get_device().index}, {self._forms()})"
        self.python_kernel_name = f"convopt_{hashlib.sha256(site.encode()).hexdigest()[:16]}"
        wrapper.add_import_once(_IMPORT)
        wrapper.add_import_once(f"{self.python_kernel_name} = {site}")
        # An image that is only summed has no reader, and yet is written.
        if self.should_allocate() and self.get_name() in V.graph.removed_buffers:
            V.graph.removed_buffers.remove(self.get_name())
            wrapper.codegen_allocation(self)
        wrapper.writeline(ReleaseHeldBuffers(wrapper))
        super().codegen(wrapper)


class _LaunchInPlace(_Launch):
    """Its result is `image`, whose old values its tail reads."""

    def __init__(self, image: Any, inputs: Sequence[Any], work: _layers.Work) -> None:
        nothing = ir.NoneLayout(device=image.get_device())
        super().__init__(nothing, inputs, [], work)
        self.output_view = image
        self.mutation_outputs = [ir.MutationOutput(nothing, image, self)]

    def should_allocate(self) -> bool:
        return False


class _Count(ir.ExternKernel):  # type: ignore[misc]
    def __init__(self, fallback: tuple[str, ...]) -> None:
        # On the graph's own device, or the graph could not be captured whole.
        super().__init__(None, ir.NoneLayout(device=torch.device(fallback[2])), [])
        self.fallback = fallback
        self.name = V.graph.register_buffer(self)
        V.graph.register_operation(self)

    def has_side_effects(self) -> bool:
        return True

    def codegen(self, wrapper: Any) -> None:
        wrapper.add_import_once(_IMPORT)
        wrapper.writeline(f"convopt_sites.count_fallback{self.fallback!r}")


def _stride_order(slowest_first: Sequence[int]) -> list[int]:
    """As Inductor gives it: for each dimension, its rank from the fastest."""
    return [len(slowest_first) - 1 - slowest_first.index(dim) for dim in range(len(slowest_first))]


def _buffer_of(value: Any, order: Sequence[int]) -> Any:
    """We read any strides, so `order` only guides a value whose layout is still open."""
    value.realize()
    is_laid_out = ir.is_storage_and_layout(value) and isinstance(value.get_layout(), ir.FixedLayout)
    if is_laid_out or len(value.get_size()) != len(order):
        return ir.ExternKernel.realize_input(value)
    ordered = ir.ExternKernel.require_stride_order(value, _stride_order(order))
    # A view is copied. Its later readers take the copy, or the image would be stored twice.
    if isinstance(value, ir.TensorBox) and isinstance(ordered, ir.TensorBox):
        value.data = ordered.data
    return ordered


def lay_out_saved_values() -> None:
    """A node's target, so that its lowering comes before all others and after all passes."""


def _lower_layouts() -> None:
    _layouts.lay_out_saved_values(V.graph.module.graph, _matches)


def _lower(inputs: Sequence[Any], *operands: Any) -> Any:
    node = V.graph.current_node
    del lowering.lowerings[node.target]
    match = _matches.pop(node.target)
    result, first = match.result, list(range(match.result.dim()))
    order = [0, *first[2:], 1] if _layouts.wants_channels_last(match) else first
    buffers = [_buffer_of(it, order) for it in (*inputs, *operands)]
    made = _layouts.image_of(node, match)
    for operand, buffer in zip(node.args[1:], buffers[len(inputs) :], strict=True):
        # Fused with another reader of its sources, it would be stored long before this call.
        if static_shape(operand) == static_shape(made) and outweighs_its_sources(operand):
            V.graph.no_fuse_buffer_names.add(buffer.get_name())
    is_output = V.graph.is_inference and all(it.op == "output" for it in made.users)
    if is_output or match.work.direction == Direction.BACKWARD_WEIGHTS:
        order = list(_strides.memory_order(result))
    size = ir.convert_shape_to_inductor(result.shape)
    strides = ir.FlexibleLayout.stride_ordered(size, _stride_order(order))
    layout = ir.FixedLayout(result.device, result.dtype, size, strides)
    place = spent_operand(node, match)
    if place is not None and operands[place].get_layout() == layout:
        number = place - len(Prologue(*match.work.prologue).operands)
        image = buffers.pop(len(inputs) + place)
        _LaunchInPlace(image, buffers, match.work._replace(overwritten=number))
        return operands[place]
    empty = lowering.lowerings[aten.empty_strided.default]
    sums = [empty(it.shape, it.stride(), dtype=it.dtype, device=it.device) for it in match.sums]
    image = ir.TensorBox.create(_Launch(layout, buffers, sums, match.work))
    return (image, *sums) if sums else image


def count_fallback(*_: str) -> None:
    """A node's target. On Inductor's fake tensors there is nothing to count."""


def _lower_count(*fallback: str) -> None:
    _Count(fallback)


def _enough_padding(work: _layers.Work) -> list[int]:
    """For a pipe to be a valid convolution of the image that we pad ourselves."""
    window, edges = work.window, Prologue(*work.prologue).edges
    more = [max(low, high) for low, high, _ in edges] or [0] * len(window.stride)
    return [max(pair) + it for *pair, it in zip(window.pad_low, window.pad_high, more, strict=True)]


def _emit(match: _graph.Match) -> Node:
    inputs: Any = match.inputs
    # Inductor chooses a graph's layouts by its convolution nodes, so the node stays, as a pipe.
    if match.work.direction == Direction.FORWARD and match.result.dim() == 4:
        inputs = match.source
        if inputs.args[0] is not match.inputs[0]:
            inputs.update_arg(0, match.inputs[0])
            inputs.update_arg(4, _enough_padding(match.work))
        inputs.meta[PIPE] = True

    def convolution(*_: Any) -> Any:
        """Inductor's passes call it on fake tensors."""
        return (match.result, *match.sums) if match.sums else match.result

    lowering.lowerings[convolution], _matches[convolution] = _lower, match
    return match.source.graph.call_function(convolution, (inputs, *match.operands))


@functools.cache
def _register_lowerings() -> None:
    original = lowering.lowerings[aten.convolution.default]

    @functools.wraps(original)
    def lower_unless_pipe(*arguments: Any, **keywords: Any) -> Any:
        if V.graph.current_node.meta.get(PIPE):
            return arguments[:2]
        return original(*arguments, **keywords)

    lowering.lowerings[aten.convolution.default] = lower_unless_pipe
    lowering.lowerings[count_fallback] = _lower_count
    lowering.lowerings[lay_out_saved_values] = _lower_layouts


@functools.cache
def _fingerprint() -> str:
    sources = b"".join(it.read_bytes() for it in sorted(Path(__file__).parent.glob("*.py")))
    return convopt.__version__ + hashlib.sha256(sources).hexdigest()


class _Pass(CustomGraphPass):  # type: ignore[misc]
    """It follows the passes that the user has set in the same place."""

    def __init__(self, earlier: Any) -> None:
        self._earlier = (
            earlier if isinstance(earlier, list | tuple) else [earlier] if earlier else []
        )

    def __call__(self, graph: Graph) -> None:
        for earlier in self._earlier:
            earlier(graph)
        _register_lowerings()
        if graph.find_nodes(op="call_function", target=aten.convolution.default):
            _norms.split_group_statistics(graph)
            with graph.inserting_before(next(it for it in graph.nodes if it.op != "placeholder")):
                graph.call_function(torch.fx.node.has_side_effect(lay_out_saved_values))
        _graph.rewrite(graph, _emit, count_fallback, not config.emulate_precision_casts)
        _reshapes.restore(graph, [it for match in _matches.values() for it in match.inputs])
        _sums.move_after_calls(graph)
        _layouts.lay_out_concatenations(graph, _matches)

    def uuid(self) -> Any:
        """The key in PyTorch's caches, or None if an earlier pass has none."""
        keys = [it.uuid() if isinstance(it, CustomGraphPass) else None for it in self._earlier]
        return None if None in keys else (_fingerprint(), *keys)


def patches_for(options: dict[str, Any]) -> dict[str, Any]:
    """What Inductor's configuration needs beside the user's `options`."""

    def setting(name: str) -> Any:
        return options.get(name, getattr(config, name))

    patches: dict[str, Any] = {
        "post_grad_custom_post_pass": _Pass(setting("post_grad_custom_post_pass"))
    }
    if setting("freezing"):
        # It would turn the CPU's convolutions into oneDNN's before the pass sees them.
        patches["cpp.weight_prepack"] = False
    return patches
