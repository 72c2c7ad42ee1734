"""A bound on what is remembered for each size, since a server meets new sizes for ever."""

from typing import Any, TypeVar

Value = TypeVar("Value")
_MOST_ENTRIES = 1 << 14


def remember(entries: dict[Any, Value], key: Any, value: Value, most: int = _MOST_ENTRIES) -> Value:
    """An entry is quick to make again, so a full table starts afresh, and a look-up counts none."""
    if len(entries) >= most:
        entries.clear()
    entries[key] = value
    return value
