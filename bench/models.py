"""Times whole models under conv-opt, beside eager PyTorch and Inductor, and checks their results.

Each model and backend has a process. They compile at once, and take turns on the device.
"""

import argparse
import itertools
import json
import multiprocessing
import statistics
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import convopt.torch
import steps
from zoo import EXTRAS, SUITES

# The compiler of `torch.compile`, if any. Ours are measured against the backend before them.
BACKENDS = {"eager": None, "enable": None, "inductor": "inductor", "convopt": "convopt"}
RIVALS = {"enable": "eager", "convopt": "inductor"}
PROCESSES = multiprocessing.get_context("spawn")
PROGRESS = ("model", "backend", "called_ms", "graph_ms", "peak_mb", "verified", "fallbacks")
MEASURES = {"cuda": ("called_ms", "graph_ms", "peak_mb"), "cpu": ("called_ms",)}
Result = dict[str, Any]


def yield_while_compiling(turn: Any) -> None:
    """Autotuning, cuDNN's and Triton's, must have the device to itself, but compiling need not."""

    def compiles(event: Any) -> bool:
        return event.callback_trigger.name in ("DYNAMO", "LAZY_BACKWARD")

    torch._dynamo.on_compile_start(lambda event: compiles(event) and turn.release())
    torch._dynamo.on_compile_end(lambda event: compiles(event) and turn.acquire())


def check(step: steps.Step) -> Result:
    """Ours may err twice as much as eager PyTorch, which deep random networks magnify."""
    step.calm()
    convopt.torch.report(reset=True)
    results = [it.clone() for it in step()]
    layers = convopt.torch.report()
    torch.backends.cudnn.benchmark = False
    with convopt.torch.disable():
        exact = step.exact()
        allowed = steps.error_of(step.eager()(), exact)
    error = steps.error_of(results, exact)
    return {
        "error": error,
        "eager_error": allowed,
        "verified": error <= min(max(2 * allowed, 2e-5), 0.5),
        "calls": sum(it.calls for it in layers if not it.fallback),
        "fallbacks": sum(it.calls for it in layers if it.fallback),
        "layers": repr(layers),
    }


def measure(step: steps.Step, backend: str, options: argparse.Namespace) -> Result:
    """All but the time as called."""
    result: Result = {}
    if options.device == "cuda":
        result["peak_mb"] = steps.peak_megabytes(step)
        result["graph_ms"] = steps.milliseconds_as_graph(step)
    if options.profile:
        result["kernels"] = steps.busiest_kernels(step)
    return result | (check(step) if backend in RIVALS else {})


def work(model: str, backend: str, options: argparse.Namespace, turn: Any, pipe: Any) -> None:
    """Says when it is ready, and then takes each measurement when it is told to."""
    try:
        torch.backends.cudnn.benchmark = not options.no_cudnn_search
        step = steps.Step(SUITES[options.device][model], options.device)
        if compiler := BACKENDS[backend]:
            step.network = torch.compile(step.model, backend=compiler)
            yield_while_compiling(turn)
        if backend == "enable":
            convopt.torch.enable()
            with convopt.torch.compiling_ahead(), turn:
                step()
        with turn:
            step()
            torch.cuda.empty_cache()
        pipe.send({})
        times = []
        for left in reversed(range(steps.ROUNDS)):
            pipe.recv()
            times.append(steps.milliseconds(step, options.device))
            if not left:
                torch.cuda.empty_cache()
            pipe.send({"called_ms": statistics.median(times)})
        pipe.recv()
        pipe.send(measure(step, backend, options))
    except Exception:
        pipe.send({"failure": traceback.format_exc()})


class Worker:
    def __init__(self, model: str, backend: str, options: argparse.Namespace, turn: Any) -> None:
        self.result: Result = {"model": model, "backend": backend}
        self._pipe, theirs = PROCESSES.Pipe()
        self._process = PROCESSES.Process(target=work, args=(model, backend, options, turn, theirs))
        self._process.start()
        theirs.close()

    def listen(self) -> None:
        self.result |= self._pipe.recv()
        print(self.result.get("failure", ""), end="", file=sys.stderr)

    def advance(self) -> None:
        if "failure" not in self.result:
            self._pipe.send(None)
            self.listen()

    def finish(self) -> Result:
        self.advance()
        # Its memory goes to the next.
        self._process.terminate()
        self._process.join()
        print(json.dumps({it: self.result.get(it) for it in PROGRESS}), file=sys.stderr)
        return self.result


def run(models: list[str], options: argparse.Namespace, turn: Any) -> Iterator[Result]:
    teams = [[Worker(model, it, options, turn) for it in options.backends] for model in models]
    for worker in itertools.chain(*teams):
        worker.listen()
    for team in teams:
        # A model's backends take the rounds in turn, so that a drift in speed meets them all.
        for worker in team * steps.ROUNDS:
            worker.advance()
        yield from map(Worker.finish, team)


def print_table(results: list[Result], backends: list[str], measure: str) -> None:
    times = {(it["model"], it["backend"]): it[measure] for it in results if measure in it}
    pairs = [(rival, ours) for ours, rival in RIVALS.items() if {rival, ours} <= set(backends)]
    heads = [measure, *backends, *(f"{rival} / {ours}" for rival, ours in pairs)]
    print(f"\n| {' | '.join(heads)} |\n|{'---|' * len(heads)}")
    rows = []
    for model in dict.fromkeys(it["model"] for it in results):
        own = {it: times.get((model, it), float("nan")) for it in backends}
        rows.append([own[rival] / own[ours] for rival, ours in pairs])
        cells = [f"{it:.4g}" for it in own.values()] + [f"{it:.2f}" for it in rows[-1]]
        print(f"| {model} | {' | '.join(cells)} |")
    means = [f"{statistics.geometric_mean(it):.2f}" for it in zip(*rows, strict=True)]
    print(f"| geometric mean | {' | '.join([''] * len(backends) + means)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=SUITES, default=default)
    parser.add_argument("--models", nargs="+", help="by default, the device's, but for the extras")
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=list(BACKENDS))
    parser.add_argument("--at-once", type=int, help="the most models, if memory is short")
    parser.add_argument("--no-cudnn-search", action="store_true", help="leave cudnn.benchmark off")
    parser.add_argument("--profile", action="store_true", help="add each kernel's time to the JSON")
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    models = options.models or [it for it in SUITES[options.device] if it not in EXTRAS]
    if unknown := set(models) - SUITES[options.device].keys():
        parser.error(f"no model is named {min(unknown)}; see bench/zoo.py")

    size, turn = (
        options.at_once or (len(models) if options.device == "cuda" else 1),
        PROCESSES.Lock(),
    )
    batches = (models[first : first + size] for first in range(0, len(models), size))
    results = [result for batch in batches for result in run(batch, options, turn)]
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    for measure in MEASURES[options.device]:
        print_table(results, options.backends, measure)

    print()
    checked = [it for it in results if "error" in it]
    for it in checked:
        print(
            f"{it['model']} under {it['backend']}: {'right' if it['verified'] else 'WRONG'}, with "
            f"an error of {it['error']:.2g} to eager's {it['eager_error']:.2g}; "
            f"{it['calls']} convolutions, and {it['fallbacks']} that fell back"
        )
    is_sound = all(it["verified"] and it["calls"] and not it["fallbacks"] for it in checked)
    return 0 if is_sound and not any("failure" in it for it in results) else 1


if __name__ == "__main__":
    sys.exit(main())
