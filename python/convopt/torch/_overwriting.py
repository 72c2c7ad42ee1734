"""Which results may overwrite an operand of their tail, as a residual block's does its input."""

from torch.fx import Node

from ._expressions import static_shape
from ._graph import Match

# In the meta of a node of ATen's that only hands a call its two inputs.
PIPE = "convopt_pipe"


def _calls_through(user: Node) -> list[Node]:
    return list(user.users) if user.meta.get(PIPE) else [user]


def _is_last_read_by(call: Node, operand: Node) -> bool:
    """Inductor computes other ops when it pleases, and may hand out a view."""
    readers = [it for user in operand.users if user is not call for it in _calls_through(user)]
    return all("site" in it.meta and it < call for it in readers)


def spent_operand(call: Node, match: Match) -> int | None:
    """The place of an operand that another call has made, and that nothing reads afterwards."""
    inputs, *operands = call.args
    shape = static_shape(call)
    if not shape or not match.work.epilogue:
        return None
    direct = [] if isinstance(inputs, Node) else list(inputs)
    for place, operand in enumerate(operands):
        is_alike = (
            static_shape(operand) == shape and operand.meta["val"].dtype == match.result.dtype
        )
        is_own = "site" in operand.meta and [*direct, *operands].count(operand) == 1
        if is_alike and is_own and _is_last_read_by(call, operand):
            return place
    return None
