"""Problems and results from other projects. They are not in this repository."""

import json
import random
import resource

import numpy as np
import pytest

import convopt
from tools import assert_all_verify, drive_in_parallel, require, run


def problems_in(path, *, large=True):
    lines = path.read_text().splitlines()
    return [
        line.strip()
        for above, line in zip(["", *lines], lines, strict=False)
        if line.strip() and not line.startswith("#") and (large or "[large" not in above)
    ]


def run_onnx_case(folder):
    case = json.loads((folder / "case.json").read_text())
    arrays = {role: np.load(folder / entry["file"]) for role, entry in case["inputs"].items()}
    x, w = arrays["X"], arrays["W"]
    if case["op"] == "ConvInteger":
        x = np.int8(x.astype(int) - arrays.get("x_zero_point", 0))
        w = np.int8(w.astype(int) - np.reshape(arrays.get("w_zero_point", 0), (-1, 1, 1, 1)))
    given = case["resolved"]
    return convopt.forward(
        x,
        w,
        arrays.get("B"),
        stride=given["strides"],
        dilation=given["dilations"],
        padding=list(zip(given["pads_begin"], given["pads_end"], strict=True)),
        groups=given["group"],
        transposed=case["op"] == "ConvTranspose",
        output_padding=given.get("output_padding", 0),
    )


def test_onnx_cases_give_onnx_results(shared):
    folders = sorted(path.parent for path in shared.glob("onnx-conv/*/case.json"))
    assert len(folders) == 24
    for folder in folders:
        expected = np.load(folder / "Y.npy")
        np.testing.assert_allclose(
            run_onnx_case(folder), expected, atol=2e-6, err_msg=folder.name, strict=True
        )


@pytest.mark.parametrize("target", ["cpu", "sm_90a"])
def test_problems_that_broke_other_libraries_verify(shared, target):
    require(target)
    lines = problems_in(shared / "problems" / "reported.txt", large=target != "cpu")
    workers = 1 if target == "cpu" else 3
    assert_all_verify(drive_in_parallel(lines, "--target", target, "-i", 1, workers=workers))


@pytest.fixture(scope="module")
def model_layers(shared):
    return [
        line
        for name in ("miopen-models", "deepbench")
        for line in problems_in(shared / "problems" / f"{name}.txt")
    ]


@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a"])
def test_every_model_layer_gets_a_solver(model_layers, target):
    records = drive_in_parallel(model_layers, "--target", target, "--explain")
    assert [record for record in records if not record.get("chosen")] == []


def seconds_of_children():
    """On the processor, which other tests do not disturb."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a"])
def test_model_layers_compile_in_under_two_seconds(model_layers, target):
    times = []
    for line in random.Random(0).sample(model_layers, 100):
        start = seconds_of_children()
        done = run(
            "conv-driver", "--target", target, "--emit", "asm", "--problems", "-", stdin=line
        )
        times.append(seconds_of_children() - start)
        assert done.returncode == 0, done.stderr
        assert times[-1] < 2, line
    print(f"{target}: median {np.median(times):.2f} s, slowest {max(times):.2f} s")


@pytest.mark.parametrize("form", ["old", "new"])
def test_miopens_find_db_files_import(shared, tmp_path, form):
    sample = shared / "oracle" / f"finddb-sample-{form}.txt"
    done = run(
        "conv-driver", "--target", "gfx906", "--cache-dir", tmp_path, "--import-find-db", sample
    )
    imported = len(list(tmp_path.glob("find-db/*")))
    assert done.stdout.startswith(f"Imported {imported} records"), done.stderr
    assert imported > 100
