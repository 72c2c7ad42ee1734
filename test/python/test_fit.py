"""conv-fit: gathering timings, and replaying the committed ones with no GPU."""

import json
import re

import pytest

from tools import SUITE, drive, run

TIMINGS = SUITE.with_name("timings")
FITTED = SUITE.parents[1] / "lib" / "Schedule" / "Fitted"
LAYER = "conv -n 1 -c 8 -H 4 -W 4 -k 8 -y 1 -x 1"


def regrets_of(output):
    return {name: float(it) for name, it in re.findall(r"([\w-]+) +rates: regret ([\d.]+)", output)}


def rates_in(path):
    return {name: float(it) for name, it in re.findall(r"rates\.(\S+) = (\S+);", path.read_text())}


@pytest.mark.parametrize(("device", "bound"), [("h100", 1.05), ("epyc-avx512", 1.10)])
def test_choices_on_held_out_layers_are_as_good_as_documented(device, bound):
    done = run("conv-fit", "replay", TIMINGS / f"{device}.jsonl")
    assert done.returncode == 0, done.stderr
    cases, timed, gone = map(
        int, re.search(r"(\d+) cases, (\d+) timings, (\d+)", done.stdout).groups()
    )
    assert cases >= 10
    assert gone < timed / 10, "the configs have changed: gather the timings again"
    regrets = regrets_of(done.stdout)
    assert regrets["built-in"] <= min(bound, regrets["starting"]), done.stdout


@pytest.mark.parametrize(("devices", "family"), [("h?00*", "nvidia"), ("epyc*", "cpu")])
def test_the_fit_reproduces_the_committed_rates(tmp_path, devices, family):
    done = run("conv-fit", "rates", "--output", tmp_path, *sorted(TIMINGS.glob(devices)))
    assert done.returncode == 0, done.stderr
    # Another processor's maths library may round the last of three digits the other way.
    committed = pytest.approx(rates_in(FITTED / f"{family}.inc"), rel=0.011)
    assert rates_in(tmp_path / f"{family}.inc") == committed, "run ./x fit"


def test_gathering_times_what_find_would_and_resumes(tmp_path):
    fitted, held_out, timings = (tmp_path / name for name in ("a.txt", "b.txt", "timings.jsonl"))
    fitted.write_text(f"# A comment\r\n{LAYER} -F 2\r\n", encoding="utf-8-sig")
    held_out.write_text(f"{LAYER} -F 1\n")
    gather = ["conv-fit", "gather", "--target", "cpu", "--timings", timings, "--device"]
    assert run(*gather, "mine", "--held-out", held_out).returncode == 0
    before = timings.read_text()
    assert run(*gather, "mine", "--held-out", held_out, fitted).returncode == 0
    assert timings.read_text().startswith(before)

    header, searched, sampled = map(json.loads, timings.read_text().splitlines())
    assert (header["device"], searched["held_out"], sampled["held_out"]) == ("mine", True, False)
    (record,) = drive([f"{LAYER} -F 1"], "--target", "cpu", "--explain", "--configs", 1000)
    estimates = {
        (solver["name"], it["config"]): it["estimate_us"]
        for solver in record["solvers"]
        for it in solver["configs"]
    }
    contenders = {key for key, it in estimates.items() if it <= 3 * min(estimates.values())}
    assert {(name, it) for name, configs in searched["us"].items() for it in configs} == contenders

    assert run(*gather, "mine", "--again", fitted).returncode == 0
    _, _, again = map(json.loads, timings.read_text().splitlines())
    for name, configs in sampled["us"].items():
        assert all(again["us"][name][config] <= time for config, time in configs.items())

    kept = timings.read_text()
    assert "holds the timings of" in run(*gather, "another", fitted).stderr
    assert timings.read_text() == kept


def test_a_damaged_line_of_timings_is_named(tmp_path):
    header = (TIMINGS / "h100.jsonl").read_text().splitlines()[0]
    (tmp_path / "cut.jsonl").write_text(f'{header}\n{{"layer": "conv", "math": "strict"}}\n')
    done = run("conv-fit", "replay", tmp_path / "cut.jsonl")
    assert done.returncode == 1
    assert re.search(r"cut\.jsonl:2: .*held_out", done.stderr)
