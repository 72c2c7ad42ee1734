import json
import time

import pytest

from tools import assert_all_verify, drive, run

SMALL = "conv -n 1 -c 2 -H 5 -W 5 -k 2"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no op is given"),
        ("convfp64", "unknown op 'convfp64'"),
        ("conv --batchsiez 1", "Unknown command line argument '--batchsiez'"),
        ("conv -n", "flag '-n' needs a value"),
        ("conv -n 1.5", "--batchsize takes a whole number, not '1.5'"),
        ("conv -n 99999999999999999999", "out of range"),
        ("conv -n -1", "input extent n is -1"),
        ("conv -n 0", "the batch is empty (as in MIOpen; --extended 1"),
        ("conv -g 2", "2 groups must divide both 3 input and 32 output channels"),
        ("conv -u 0 -z same", "stride along h is 0"),
        ("conv -I NHWX", "--in_layout is 'NHWX'"),
        ("conv -F 8", "--forw is '8'"),
        ("conv -i 0", "--iter is 0"),
        ("conv -S 8.5", "--solution takes a whole number"),
        ("conv -M 2", "--math_type is '2'"),
        ("convfp16 -Z 1 -L 8", "int8x4 is the only vectorized layout"),
        ("convfp16 -U fp8", "--in_cast_type is 'fp8', but tensors cannot be cast"),
        ("conv -c 4 -g 2 -I N01CG", "with 2 groups G must come just before"),
        ("conv -F 1 -S 97", "GemmBwdRest: rejected by"),
        ("conv -d /no/such/file", "cannot read /no/such/file"),
        ("conv -F 1 --emit mlir --output /dev/full", "No space left on device"),
        ("conv --alpha nan", "alpha is nan"),
        ("convint8 -F 2", "int8 runs only forward"),
        ("convint8 -Z 1", "whole-channel-blocks: a tensor has 3 channels"),
        ("convint8 --out_type i32 --beta 0.5", "takes whole numbers"),
        ("conv --target sm_9", "unknown target 'sm_9'"),
        ("conv --math fast", "math is 'fast'"),
        ("conv --solver Best", "unknown solver 'Best'"),
        ("conv --algorithm Magic", "unknown algorithm 'Magic'"),
        ("conv --solver BiasSum", "rejected by is-bias-gradient: the direction is fwd"),
        ("conv --config 1x1x1", "has no config '1x1x1'"),
        (
            "conv --target sm_90a --explain --solver ImplicitGemmWgmma --math local",
            "half-precision: the operands are f32",
        ),
        (
            "conv -n 64 -c 1024 -H 2048 -W 2048 -F 1 --target sm_90a --explain --solver Winograd",
            "has-schedule",
        ),
        (
            "convfp16 --target sm_90a --explain --solver ImplicitGemmWgmma --workspace-limit 9",
            "workspace-fits",
        ),
        ("conv --emit executable", "choose one direction with -F"),
        ("conv -F 1 --emit mlir --output /no/such/folder/f", "cannot write '/no/such/folder/f'"),
        ("--problems /no/such/file", "cannot read /no/such/file"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    done = run("conv-driver", *arguments.split())
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-n 4000000000", "size-limit: a tensor is 4000000000x3x32x32"),
        ("-n 8000000", "but the device has"),
    ],
)
def test_too_large_a_problem_is_refused_at_once(flags, message):
    start = time.monotonic()
    done = run("conv-driver", "conv", *flags.split())
    assert message in done.stderr
    assert time.monotonic() - start < 10


def test_a_pasted_log_reads_like_clean_lines(tmp_path):
    log = tmp_path / "log.txt"
    prefix = "MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver"
    log.write_text(
        f"{SMALL} -F 1\r\n\r\n# note\r\nMIOpen(HIP): Info [x] y\r\n{prefix}\t{SMALL} -F 2  # why",
        "utf-8-sig",
    )
    done = run("conv-driver", "--problems", log, "--json", "-n", 3)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["direction"], r["output_shape"]) for r in records] == [
        ("fwd", [3, 2, 3, 3]),
        ("bwd_data", [3, 2, 3, 3]),
    ]
    assert done.returncode == 0


def test_a_bad_line_stays_text_and_the_rest_go_on(tmp_path):
    problems = tmp_path / "problems.txt"
    problems.write_bytes(b'conv -n "\\\xff\n' + f"{SMALL} -F 1".encode())
    done = run("conv-driver", "--problems", problems, "--json")
    bad, good = map(json.loads, done.stdout.splitlines())
    assert bad["problem"] == 'conv -n "\\\ufffd'
    assert good["verified"]
    assert done.returncode == 1


@pytest.mark.parametrize("target", ["cpu", "sm_80", "sm_90a"])
def test_code_does_not_grow_with_the_tensor_or_the_filter(target):
    def lines_of(flags):
        return run(
            "conv-driver", "convfp16", "--target", target, "--emit", "asm", *flags.split()
        ).stdout.count("\n")

    assert 0 < lines_of("-n 9 -c 64 -k 64 -H 20000 -W 20000 -y 901 -x 901 -u 300 -v 300") < 40_000


def test_offsets_past_32_bits():
    """Two images lie 2^31 elements apart, so the second is out of reach of an i32."""
    assert_all_verify(
        drive(["convint8 -n 2 -c 4 -H 5 -W 5 -k 4 --in_strides 2147483700,25,5,1"], "--survey", 1)
    )


@pytest.mark.parametrize("form", ["{}\r{}\r", "\x1b[32m{}\x1b[0m\n\x1b[1;31m{}\x1b[0m\n"])
def test_old_line_ends_and_colours_change_nothing(tmp_path, form):
    lines = ["# two layers\nconv -n 1 -F 1", "conv -n 2 -F 1"]
    (tmp_path / "log").write_text(form.format(*lines), newline="")
    options = ["--target", "sm_80", "--explain", "--problems"]
    clean = run("conv-driver", *options, "-", stdin="\n".join(lines)).stdout
    assert clean.count("fwd on sm_80") == 2
    assert run("conv-driver", *options, tmp_path / "log").stdout == clean


def test_a_file_without_problems_is_refused():
    done = run("conv-driver", "--target", "cpu", "--problems", "-", stdin="# nothing\n")
    assert (done.returncode, done.stderr) == (1, "conv-driver: error: - holds no convolution\n")
