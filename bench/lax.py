"""Times convopt.jax beside lax's convolution on JAX's default device, with all gradients."""

import argparse
import functools
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import convopt.jax

Convolve = Callable[..., jax.Array]
NHWC = ("NHWC", "HWIO", "NHWC")


class Case(NamedTuple):
    name: str
    model: Callable[[Convolve, jax.Array, list[jax.Array]], jax.Array]
    image: tuple[int, int, int]
    filters: list[tuple[int, int, int, int]]


def layer(conv: Convolve, x: jax.Array, ws: list[jax.Array], stride: int = 1) -> jax.Array:
    groups = x.shape[-1] // ws[0].shape[2]
    return conv(x, ws[0], (stride, stride), "SAME", None, None, NHWC, groups)


def upsample(conv: Convolve, x: jax.Array, ws: list[jax.Array]) -> jax.Array:
    return conv(x, ws[0], (1, 1), [(2, 2)] * 2, (2, 2), None, NHWC)


def bottlenecks(conv: Convolve, x: jax.Array, ws: list[jax.Array]) -> jax.Array:
    """A stage of ResNet-50, with its batch norms."""
    skip = x
    for index, w in enumerate(ws):
        sums = layer(conv, x, [w]).astype(jnp.float32)
        x = jax.nn.standardize(sums, axis=(0, 1, 2)).astype(x.dtype)
        if index % 3 == 2:
            x = skip = jax.nn.relu(x + skip)
        else:
            x = jax.nn.relu(x)
    return x


strided = functools.partial(layer, stride=2)
CASES = [
    Case("3x3", layer, (56, 56, 64), [(3, 3, 64, 64)]),
    Case(
        "4 bottleneck blocks",
        bottlenecks,
        (28, 28, 512),
        [(1, 1, 512, 128), (3, 3, 128, 128), (1, 1, 128, 512)] * 4,
    ),
    Case("3x3, stride 2", strided, (28, 28, 256), [(3, 3, 256, 256)]),
    Case("1x1", layer, (14, 14, 1024), [(1, 1, 1024, 256)]),
    Case("7x7 depthwise", layer, (28, 28, 192), [(7, 7, 1, 192)]),
    Case("4x4 transposed", upsample, (16, 16, 256), [(4, 4, 256, 128)]),
    Case("7x7 stem, stride 2", strided, (224, 224, 3), [(7, 7, 3, 64)]),
]


def prepare(case: Case, conv: Convolve, batch: int, dtype: str) -> Callable[[], Any]:
    def step(x: jax.Array, ws: list[jax.Array]) -> Any:
        y, pull_back = jax.vjp(functools.partial(case.model, conv), x, ws)
        return y, pull_back(y)

    def draw(shape: tuple[int, ...], scale: float) -> jax.Array:
        # Repeated, since drawing a whole batch takes longer than the benchmark.
        numbers = generator.standard_normal(100_003, np.float32) * scale
        return jax.device_put(np.resize(numbers.astype(jnp.dtype(dtype)), shape))

    generator = np.random.default_rng(0)
    x = draw((batch, *case.image), 1)
    ws = [draw(shape, float(np.prod(shape[:3])) ** -0.5) for shape in case.filters]
    return functools.partial(jax.jit(step).lower(x, ws).compile(), x, ws)


def time_us(run: Callable[[], Any], calls: int) -> float:
    """Calls are queued back to back, as in a training loop."""
    start = time.perf_counter()
    for _ in range(calls):
        results = run()
    jax.block_until_ready(results)
    return (time.perf_counter() - start) / calls * 1e6


def difference(ours: Any, theirs: Any) -> float:
    """Between the forward results. A ReLU that flips makes gradients differ far more."""
    got, expected = (np.asarray(it[0])[:2].astype(np.float32) for it in (ours, theirs))
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def main() -> None:
    is_gpu = jax.default_backend() != "cpu"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=128 if is_gpu else 2)
    parser.add_argument("--dtype", default="bfloat16" if is_gpu else "float32")
    arguments = parser.parse_args()
    warnings.simplefilter("error", convopt.jax.FallbackWarning)

    device = jax.devices()[0].device_kind
    print(f"JAX {jax.__version__} on {device}, {arguments.dtype}, batch {arguments.batch}\n")
    print("| Case | lax (us) | Ours (us) | Speed-up | Difference |\n" + "|---" * 5 + "|")
    sizes = arguments.batch, arguments.dtype
    for case in CASES:
        # XLA tunes cuDNN for seconds, so we compile meanwhile.
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(prepare, case, convopt.jax.conv_general_dilated, *sizes)
            theirs = prepare(case, jax.lax.conv_general_dilated, *sizes)
        ours = pending.result()
        error = difference(ours(), theirs())
        rounds = [[time_us(run, 20 if is_gpu else 1) for run in (theirs, ours)] for _ in range(5)]
        lax_us, our_us = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"| {case.name} | {lax_us:.0f} | {our_us:.0f} | {lax_us / our_us:.2f} | {error:.0e} |"
        )


if __name__ == "__main__":
    main()
