"""The results of a benchmark, case by case and by group."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean

from suite import Case


@dataclass
class Result:
    case: Case
    ours_us: float
    theirs_us: float
    verified: bool

    @property
    def speedup(self) -> float:
        return self.theirs_us / self.ours_us


def summarize(name: str, results: list[Result]) -> str:
    """Only a case that verifies counts."""
    passed = [result for result in results if result.verified]

    def mean(direction: str | None) -> str:
        ratios = [result.speedup for result in passed if direction in (None, result.case.direction)]
        return f"{geometric_mean(ratios):.2f}" if ratios else ""

    slowest = f"{min(result.speedup for result in passed):.2f}" if passed else ""
    means = " | ".join(map(mean, (None, "fwd", "bwd_data", "bwd_weights")))
    return f"| {name} | {len(passed)} of {len(results)} | {means} | {slowest} |"


def report(cases: Iterable[Case], measure: Callable[[Case], Result], rival: str) -> list[Result]:
    """Measures and prints each case, and then a Markdown table of the rival's time over ours."""
    results = []
    for case in cases:
        results.append(result := measure(case))
        times = (
            f"{result.ours_us:8.1f} us, {rival} {result.theirs_us:8.1f} us, {result.speedup:5.2f}x"
        )
        print(
            case,
            times,
            case.record["config"],
            "" if result.verified else "WRONG RESULT",
            flush=True,
        )

    print(f"\n| Group | Verified | {rival} time / ours | Forward | Data | Weights | Slowest case |")
    print("|---" * 7 + "|")
    for group in dict.fromkeys(result.case.group for result in results):
        print(summarize(group, [result for result in results if result.case.group == group]))
    print(summarize("**all**", results))
    return results
