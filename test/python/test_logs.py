"""Lists, scripts and logs as people keep them give the problems of a clean list."""

import json
import os
import pty
import subprocess

import pytest

from tools import BIN, assert_all_verify, drive, run

A = "conv -n 2 -c 4 -H 7 -W 6 -k 6 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1"
B = "convfp16 -n 1 -c 8 -H 5 -W 5 -k 2 -y 1 -x 1 -m conv -g 1 -F 2 -t 1"
HEAD, TAIL = A[: A.index(" -y")], A[A.index("-y") :]
DRIVER = "./bin/MIOpenDriver"
LOG = f"MIOpen(HIP): Command [LogCmdConvolution] {DRIVER}"
FIND = LOG.replace("Cmd", "CmdFind")
EXPLAIN = ("--target", "sm_80", "--explain", "--solver", "DirectStencil")


def read(folder, content, *options):
    (folder / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
    done = run("conv-driver", "--json", "--problems", folder / "in", *(options or EXPLAIN))
    return [json.loads(line) for line in done.stdout.splitlines()], done


def problems_in(records):
    return [(record["direction"], record["convolution"]) for record in records]


@pytest.fixture(scope="module")
def clean():
    return problems_in(drive([A, B], *EXPLAIN))


FORMS = {
    "math type": f"{LOG} {A} -M 1\n{LOG} {B} --math_type -1",
    "newer flags": f"{A} -N 1 -G 0 -L 1 -~ 2 -J 1 -U -1 '-&' 1\n{B} --wei_cast_type fp16",
    "prefixes": f"71 MIOpen:Info [a] conv -n 9\n[r0] MIOpen  0.1: Command [LogCmdConvolution] "
    f"{DRIVER} {A}\nMIOpen(OpenCL): Forward: C:\\bin\\MIOpenDriver.exe {B}",
    "other layers": f"{LOG} {A}\nMIOpen: {DRIVER} bnorm -n 2 -c 3\n{DRIVER} pool -y 2\n{LOG} {B}",
    "other output": f"converting 3 conv layers\nconv\n{LOG} {A}\n-n 3\nconv -> relu\n{LOG} {B} 9%",
    "hashes": f"#3 0.5 {LOG} {A}\n# {LOG} {A} -b 1\n# {A} -b 1\n## 50% #rank0 {LOG} {B} # -n 3",
    "two processes": f"{LOG} {A} -M 1{LOG} {B} -M 1loss 0.3\n",
    "json": "\n".join(json.dumps({"log": f"{LOG} {it}\n", "at": 1}) for it in (A, B)),
    "escapes": f"\x1b[?25l\x1b[2K{LOG} {A}\x1b(B\x1b[m\r\x1b[{'1' * 50_000}\n{B}",
    "utf-16": f"{LOG} {A}\r\n{LOG} {B}\r\n".encode("utf-16"),
    "big-endian": f"\ufeff{A}\r\n{B}".encode("utf-16-be"),
    "zeros": f"{LOG} {A}\n\0\0\0{LOG} {B}\n\0",
    "joined files": f"\ufeff{A}\n\ufeff{B}",
    "web page": f"$ {DRIVER}\u00a0{A.replace('-k', chr(0x2013) + 'k')}\u200b\n* `{B}`",
    "wrapped": f"{LOG} {HEAD}\n{TAIL}\n{LOG}\n{B.replace('-k ', '-k' + chr(10))}",
    "script": f'#!/bin/sh\nD=/opt/MIOpenDriver\nA=1 \\\n "$D" {HEAD} \\\n\t{TAIL} -\\# 1 2>&1 |'
    f" tail -n 1\nfor i in 1; do ({DRIVER} {B} >>log); done",
    "one line": f"{DRIVER} {HEAD} >log {TAIL} && {DRIVER} {B}; echo -n done",
    "powershell": f".\\MIOpenDriver.exe {HEAD} `\r\n {TAIL}\r\n.\\MIOpenDriver.exe ^\r\n {B}",
    "python": "\n".join(f"run({[DRIVER, *it.split()]})" for it in (A, B)),
    "table": f"| layer | ms |\n|---|---|\n| {DRIVER} {A} | 1.5 |\n| second: {B} | 2 |",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_a_clean_list(tmp_path, clean, form):
    records, done = read(tmp_path, FORMS[form])
    assert (done.returncode, done.stderr) == (0, ""), records
    assert problems_in(records) == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LOG} {HEAD}", "cut short"),
        ("MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIO", "cut short"),
        (f"{LOG} {HEAD} loss {TAIL}", "unknown flag 'loss'"),
        (f"{LOG} {A} --brand_new 1", "unknown flag '--brand_new'"),
        (f"{LOG} convfp4 -n 1 -t 1", "unknown op 'convfp4'"),
        (f"{DRIVER} cnov -c 1 -k 1", "unknown op 'cnov'"),
        (f"{DRIVER} $OP -n 1", "unknown op '$OP'"),
        (f"{DRIVER} conv -n $N", "not '$N'"),
        ("Conv -n 1", "unknown op 'Conv'"),
        ("conv -n 1; -c 3", "unknown flag ';'"),
        ("-c 3 -k 4", "no op is given"),
    ],
)
def test_a_convolution_that_cannot_be_read_is_an_error(tmp_path, line, message):
    (bad, good), done = read(tmp_path, f"{line}\nepoch 1\n{LOG} {B}")
    assert message in bad["error"]
    assert (done.returncode, good["direction"]) == (1, "bwd_data")


def test_what_is_skipped_is_named(tmp_path, clean):
    fused = f"MIOpen: Command [LogCmdFusion] {DRIVER} CBAInferfp16 -F 4 -n 1 -c 2 -k 2 -g 1"
    for text, warning in [
        (f"{fused}\n{A}\n{fused}\n{B}", "in:1: the fused convolution CBAInferfp16 is not run"),
        (f"{A}\nSecond layer\n{B}", "in:2: this is not a convolution: Second layer"),
    ]:
        records, done = read(tmp_path, text)
        assert (done.returncode, problems_in(records)) == (0, clean)
        assert (done.stderr.count("warning"), warning in done.stderr) == (1, True)


def test_utf16_without_its_mark_is_named(tmp_path):
    assert "UTF-16 without a byte order mark" in read(tmp_path, A.encode("utf-16-le"))[1].stderr


def test_a_log_counts_its_repeats_and_a_list_keeps_them(tmp_path):
    log = f"{FIND} {A}\n{FIND} {B}\n" + f"{LOG} {A} -S 0\n{DRIVER} {A} -b 0\n" * 3
    assert [record["count"] for record in read(tmp_path, log)[0]] == [6, 1]
    assert [record["count"] for record in read(tmp_path, f"{A}\n{A}")[0]] == [1, 1]


def test_only_miopens_logger_gives_the_channels_of_one_transposed_group(tmp_path):
    line = "conv -n 1 -c 6 -k 3 -m trans -g 3 -F 1 -t 1"
    for prefix, channels in [(LOG, 9), (DRIVER, 3), ("conv-opt: command: MIOpenDriver", 3)]:
        (record,), _ = read(tmp_path, f"{prefix} {line}")
        assert record["output_shape"][1] == channels


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("-f GNC01 -I N01GC -O NGC01", "-I NHWC"),
        ("-g 2 -f GN01C -I NGC01 -O N01GC", "-g 2 -f NHWC -O NHWC"),
        ("-f kyxc -I nhwc -O nhwk", "-f NHWC -I NHWC -O NHWC"),
        ("-g 4 -k 4 -I NC01G -f k01cg -O GN01C", "-g 4 -k 4 -I NHWC -f HWCN -O CNHW"),
        ("-_ 3 -I N012GC", "-_ 3 -I NDHWC"),
    ],
)
def test_rocmlirs_layouts(theirs, ours):
    records = drive([f"{A} {theirs}", f"{A} {ours}"], *EXPLAIN)
    assert records[0]["convolution"] == records[1]["convolution"]


@pytest.mark.parametrize(
    ("line", "chosen", "warning"),
    [
        (f"{A} -S 85", None, "no solver has the id 85"),
        (f"{A} -S ConvOclDirectFwd", None, "no solver has the name ConvOclDirectFwd"),
        (f"{LOG} {A} -S 15", None, "ConvBinWinogradRxS: rejected by assembly-gate"),
        (f"{LOG} {A} -S 91", "GemmFwdRest", ""),
        (f"{A} -S GemmFwdRest", "GemmFwdRest", ""),
    ],
)
def test_a_solver_that_is_asked_for(tmp_path, line, chosen, warning):
    (record, usual), done = read(tmp_path, f"{line}\n{A}", "--target", "cpu", "--explain")
    assert (done.returncode, record["chosen"]) == (0, chosen or usual["chosen"])
    assert warning in done.stderr
    assert bool(done.stderr) == bool(warning)


def test_the_math_type_allows_tf32_unless_the_math_is_given():
    def has_tf32(*options):
        flags = ("conv", "-c", 64, "-F", 1, "--solver", "ImplicitGemm", "--target", "sm_80")
        return "tf32" in run("conv-driver", *flags, "--emit", "asm", *options).stdout

    assert has_tf32("-M", 0)
    assert not has_tf32("-M", 1)
    assert not has_tf32("-M", 0, "--math", "strict")


def test_a_terminal_shows_progress_and_the_end_sums_up(tmp_path):
    (tmp_path / "log").write_text(f"{LOG} {B}\n" + f"{LOG} {A}\n" * 2000)
    screen, terminal = pty.openpty()
    command = [BIN / "conv-driver", "--target", "cpu", "--problems", tmp_path / "log"]
    lines = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, text=True, check=True
    ).stdout.splitlines()
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    assert "1 of 2 problems done" in shown
    assert shown.endswith("\r\x1b[K")
    assert lines[2] == f"{LOG} {A}  # 2000 times"
    assert lines[-4].startswith("The 2001 calls take ")
    assert lines[-2].split()[2:] == ["2000", *A.split()]


def test_the_logs_and_lists_of_public_reports(shared):
    logs = sorted((shared / "problems" / "failing").glob("*.log"))
    assert logs
    for log in logs:
        ours, wanted = (
            run("conv-driver", "--json", "--problems", path, "--target", "cpu", *more)
            for path, more in [(log, []), (log.with_suffix(".want"), ["--explain"])]
        )
        records, clean = ([*map(json.loads, it.stdout.splitlines())] for it in (ours, wanted))
        assert ours.returncode == 0, log
        assert problems_in(records) == problems_in(clean), log
        assert_all_verify(records)
