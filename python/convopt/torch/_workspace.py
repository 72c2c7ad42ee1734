"""Makes room for a call's workspace, of which Inductor knows nothing.

Inductor holds a freed buffer for a later use, up to its estimate of the graph's peak. Held across a
call, the buffer and the workspace together could pass that peak.
"""

from typing import Any

from torch._inductor.codegen.wrapper import MemoryPlanningLine
from torch._inductor.virtualized import V

# To allocate a smaller one again takes longer than to fill it.
_MOST_HELD_BYTES = 4 << 20


def _bytes_of(buffer: Any) -> int:
    count = V.graph.sizevars.optimization_hint(V.graph.get_allocation_storage_size(buffer))
    return int(count * buffer.get_dtype().itemsize)


class ReleaseHeldBuffers(MemoryPlanningLine):  # type: ignore[misc]
    """A line before the call, which writes no code."""

    def plan(self, state: Any) -> Any:
        for freed in state.reuse_pool.values():
            freed[:] = [it for it in freed if _bytes_of(it.node) <= _MOST_HELD_BYTES]
        return self
