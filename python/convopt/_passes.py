"""The compiler's passes, on text."""

from . import _library


def run_passes(module: str, pipeline: str) -> str:
    """Runs passes on a module of MLIR. `pipeline` lists them, with commas between."""
    text = module.encode()
    return _library.text_of(_library.run_passes, text, len(text), pipeline.encode())
