"""Draws configs by their families, since the model's favourites are few."""

import collections
import re
from concurrent.futures import ThreadPoolExecutor

from random_problems import TYPES
from tools import PROCESSORS, assert_all_verify, drive


def draw_layer(rng, kind):
    """Packed and at unit stride, with rows that meet each width of load and each kind of patch."""
    taps, layout = rng.choice([2, 3, 3, 3, 5, 7, 9, 19]), rng.choice(["NCHW", "NCHW", "NHWC"])
    groups = rng.choice([1, 1, 1, 2, 6])
    channels, filters = rng.choice([1, 3, 16, 20, 32, 96, 128]), rng.choice([1, 3, 32, 48, 136])
    if groups == 6:
        channels = filters = 1
    return (
        f"{TYPES[kind]} --extended 1 -i 1 -n {rng.choice([1, 3])} -g {groups} "
        f"-c {channels * groups} -k {filters * groups} -H {rng.choice([9, 12])} "
        f"-W {max(rng.choice([9, 14, 28, 30, 56, 64, 127, 128]), taps)} "
        f"-y {rng.choice([3, min(taps, 9)])} -x {taps} "
        f"-p {rng.choice([0, 1])} -q {rng.choice([0, taps // 2])} "
        f"-I {layout} -f {layout} -O {layout} {'--out_type bf16' if kind == 'e4m3' else ''}"
    ).strip()


def runs_of(rng, options, lines, pattern, each):
    """Lines with configs that match `pattern`, of `each` families. The options name a solver."""
    runs, name = [], options[options.index("--solver") + 1]
    for record in drive(lines, *options, "--explain", "--configs", 100_000):
        families = collections.defaultdict(list)
        for solver in record.get("solvers", []):
            for it in solver.get("configs", []):
                if solver["name"] == name and re.search(pattern, it["config"]):
                    families[re.sub(r"\d|-split", "", it["config"])].append(it["config"])
        for family in rng.sample(sorted(families), min(each, len(families))):
            runs.append((record["problem"], rng.choice(families[family][:24])))
    return runs


def assert_runs_verify(options, runs):
    with ThreadPoolExecutor(PROCESSORS) as pool:
        records = pool.map(lambda it: drive(it[:1], *options, "--config", it[1]), runs)
        assert_all_verify([record for some in records for record in some])
