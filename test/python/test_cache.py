"""The find-db and the kernel cache, under everything that a shared folder suffers."""

import json
import os
import random
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools import BIN, assert_all_verify, drive, run

LINES = [f"conv -n 1 -c 4 -H 6 -W 6 -k {k} -F 1" for k in (2, 3, 4)]


def options(cache, *more):
    return ("--target", "cpu", "--cache-dir", cache, *more)


def logged(cache, *more, **variables):
    """Runs the first line, and gives its record and the log."""
    wrapper = ["env", *(f"{name}={value}" for name, value in variables.items())]
    done = run("conv-driver", "--json", *LINES[0].split(), *options(cache, *more), wrapper=wrapper)
    record = json.loads(done.stdout)
    assert_all_verify([record])
    return record, done.stderr


def records_in(cache):
    return {path.name: path.read_text() for path in (cache / "find-db").glob("*.txt")}


def assert_tuned(cache):
    records = drive(LINES, *options(cache))
    assert_all_verify(records)
    assert all("measured_us" in record for record in records)
    assert all(text.endswith("\nend\n") for text in records_in(cache).values())


def test_a_second_process_compiles_and_times_nothing(tmp_path):
    first, _ = logged(tmp_path, "-S", "-1")
    second, log = logged(tmp_path, "-S", "-1", MIOPEN_LOG_LEVEL=6)
    assert second["measured_us"] == first["measured_us"]
    assert "the kernel cache has" in log
    assert "the kernel cache lacks" not in log


def test_eight_processes_share_one_cache(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        for records in pool.map(lambda _: drive(LINES, *options(tmp_path, "-S", "-1")), range(8)):
            assert_all_verify(records)
    assert_tuned(tmp_path)
    assert len(records_in(tmp_path)) == len(LINES)
    assert not list(tmp_path.glob("*/*.part"))


def test_a_search_that_is_killed_resumes(tmp_path):
    problems = tmp_path / "problems"
    problems.write_text("\n".join(LINES))
    command = [BIN / "conv-driver", "--problems", problems, *options(tmp_path, "-s", "1")]
    rng, before = random.Random(0), {}
    for _ in range(12):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
            time.sleep(rng.uniform(0, 0.8))
            writer.kill()
        after = records_in(tmp_path)
        assert all(text.endswith("\nend\n") for text in after.values())
        assert all(after[name].startswith(before[name].removesuffix("end\n")) for name in before)
        before = after
    assert_all_verify(drive(LINES, *options(tmp_path, "-s", "1")))
    assert_tuned(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes(9),
        lambda data: random.Random(0).randbytes(len(data)),
    ],
    ids=["emptied", "cut", "zeroed", "random"],
)
def test_damaged_entries_are_made_anew(tmp_path, damage):
    logged(tmp_path, "-S", "-1")
    for path in tmp_path.glob("*/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert "measured_us" not in logged(tmp_path)[0]
    logged(tmp_path, "-S", "-1")
    assert "measured_us" in logged(tmp_path)[0]


def assert_works_from_memory(done, cause):
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert_all_verify(records)
    assert ["measured_us" in record for record in records] == [True] * len(LINES)
    assert done.stderr.count("warning") == 1
    assert cause in done.stderr


def test_a_limit_on_file_sizes_gives_one_warning(tmp_path):
    done = subprocess.run(
        [BIN / "conv-driver", "--json", "--problems", "-", *options(tmp_path, "-S", "-1")],
        input="\n".join(LINES),
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
    )
    assert_works_from_memory(done, "File too large")
    assert not list(tmp_path.glob("*/*"))


def test_a_read_only_folder_gives_one_warning(tmp_path):
    tmp_path.chmod(0o555)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    arguments = ("--json", "--problems", "-", *options(tmp_path, "-S", "-1"))
    done = run("conv-driver", *arguments, stdin="\n".join(LINES), wrapper=as_anyone)
    assert_works_from_memory(done, "Permission denied")


def test_the_cache_keeps_to_its_size(tmp_path):
    lines = [f"conv -n 1 -c 4 -H 6 -W 6 -k {k} -F 1" for k in range(1, 20)]
    assert_all_verify(drive(lines, *options(tmp_path), wrapper=["env", "CONV_CACHE_BYTES=20000"]))
    assert 10000 < sum(path.stat().st_size for path in tmp_path.glob("kernels/*")) <= 20000


def test_many_short_processes_keep_it_to_its_size_too(tmp_path):
    stale = tmp_path / "kernels" / f"{'0' * 16}.bin"
    stale.parent.mkdir()
    stale.write_bytes(b"conv-opt " + bytes(300_000))
    for k in range(1, 20):
        line = f"conv -n 1 -c 1 -H 3 -W 3 -k {k} -F 1"
        drive([line], *options(tmp_path), wrapper=["env", "CONV_CACHE_BYTES=200000"])
        if not stale.exists():
            break
    # A process does not read the whole folder for its first entry.
    assert 1 < k < 19


def test_pruning_leaves_the_files_of_others(tmp_path):
    names = ["mine.cu", "notes.part", f"{'a' * 16}.bin", f"{'a' * 16}.v1.txt", "sub/file"]
    files = [tmp_path / folder / name for folder in ("kernels", "find-db") for name in names]
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine" * 10_000)
        os.utime(path, (0, 0))
    link = tmp_path / "kernels" / f"{'b' * 16}.bin"
    link.symlink_to("mine.cu")
    logged(tmp_path, "-S", "-1", CONV_CACHE_BYTES=10000)
    assert [path for path in [*files, link] if not path.exists()] == []
    assert "measured_us" in logged(tmp_path)[0]


def test_an_empty_batch_comes_from_the_cache(tmp_path):
    line = "conv -_ 1 -n 0 -c 3 -k 2 -W 5 --extended 1 -I CNW -O WNC"
    assert_all_verify(drive([line], *options(tmp_path)))
    done = run(
        "conv-driver", *line.split(), *options(tmp_path), wrapper=["env", "MIOPEN_LOG_LEVEL=6"]
    )
    assert done.returncode == 0
    assert "lacks" not in done.stderr
    assert "does not load" not in done.stderr


def test_an_entry_that_does_not_load_is_compiled_again(tmp_path):
    logged(tmp_path)
    (path,) = (it for it in tmp_path.glob("kernels/*") if b"CONVEXE" in it.read_bytes())
    whole = path.read_bytes()
    # Its key, and the right checksum of an empty value.
    path.write_bytes(whole[: whole.index(b"CONVEXE") - 16] + b"cbf29ce484222325")
    logged(tmp_path)
    assert path.read_bytes() == whole


def test_databases_merge_by_copying(tmp_path):
    for number, line in enumerate(LINES):
        drive([line], *options(tmp_path / str(number), "-S", "-1"))
        shutil.copytree(tmp_path / str(number), tmp_path, dirs_exist_ok=True)
    assert_tuned(tmp_path)


def test_the_default_folder_follows_xdg(tmp_path):
    wrapper = ["env", "-u", "CONV_CACHE_DIR", f"XDG_CACHE_HOME={tmp_path}"]
    drive(LINES[:1], "--target", "cpu", wrapper=wrapper)
    assert list(tmp_path.glob("conv-opt/kernels/*.bin"))


def test_conv_opt_selects_from_a_find_db(tmp_path):
    logged(tmp_path, "-S", "-1")
    (path,) = tmp_path.glob("find-db/*")
    *head, last, end = path.read_text().splitlines()
    solver, config, *_ = last.split()
    path.write_text("\n".join([*head, f"{solver} {config} right 0.001 0", end]))
    source = run("conv-driver", *LINES[0].split(), "--emit", "mlir").stdout
    selected = run("conv-opt", f"--conv-select-algorithm=find-db={path.parent}", stdin=source)
    assert f'"{config}"' in selected.stdout
    missing = run("conv-opt", "--conv-select-algorithm=find-db=/no/such", stdin=source)
    assert "'/no/such', which is not a folder" in missing.stderr


def test_miopens_records_are_hints(tmp_path):
    line = "conv -n 2 -c 32 -H 9 -W 9 -k 32 -F 1"
    amd = ("--target", "gfx906", "--cache-dir", tmp_path, "--policy", "miopen")
    (before,) = drive([line], *amd, "--explain")
    (other,) = {it["name"] for it in before["solvers"] if it["applicable"]} - {before["chosen"]}
    text = f"\ufeff{before['find_db_key']}={before['chosen']}:2,0,A;{other}:1,0,B\r\n"
    assert "Imported 1 " in run("conv-driver", *amd, "--import-find-db", "-", stdin=text).stdout
    (after,) = drive([line], *amd, "--explain")
    assert (after["chosen"], after["measured_us"]) == (other, 1000)


def test_an_import_passes_over_damaged_lines(tmp_path):
    def record(k):
        return f"2-5-5-3x3-{k}-3-3-1-0x0-1x1-1x1-0-NCHW-FP32-F=A:GemmFwdRest,1,0,A,not used"

    arguments = ("--target", "gfx906", "--cache-dir", tmp_path, "--import-find-db", "-")
    done = run("conv-driver", *arguments, stdin=f"{record(1)}\n{record(2)[:57]}\n{record(3)}")
    assert (done.returncode, len(records_in(tmp_path))) == (0, 2)
    assert done.stderr.startswith("conv-driver: warning: -:2: the line is skipped: the entry")
    assert "no line is a record" in run("conv-driver", *arguments, stdin="BZh91AY").stderr


def test_the_find_mode_says_what_is_timed(tmp_path):
    def solvers_timed(**variables):
        depthwise = ("-c", 32, "-k", 32, "-g", 32, "-H", 16, "-W", 16)
        record, log = logged(tmp_path, *depthwise, "-S", "-1", **variables)
        lines = [it for text in records_in(tmp_path).values() for it in text.splitlines()[2:-1]]
        assert ("measured_us" in record) == bool(lines)
        return {line.split()[0] for line in lines}, log

    assert solvers_timed(MIOPEN_FIND_MODE="Fast") == (set(), "")
    usual, log = solvers_timed(MIOPEN_FIND_MODE="quick")
    assert "MIOPEN_FIND_MODE is ignored: 'quick' is not one of NORMAL, FAST" in log
    assert usual
    assert solvers_timed(MIOPEN_FIND_MODE=2) == solvers_timed(MIOPEN_FIND_MODE=5) == (usual, "")
    assert solvers_timed(MIOPEN_FIND_MODE="NORMAL")[0] > usual


def test_switches_steer_find(tmp_path):
    logged(tmp_path, "-S", "-1", MIOPEN_DEBUG_DISABLE_FIND_DB="ON")
    assert not records_in(tmp_path)

    def configs_after(**variables):
        logged(tmp_path, "-S", "-1", **variables)
        (text,) = records_in(tmp_path).values()
        return text.splitlines()[2:-1]

    quick = configs_after(MIOPEN_FIND_ENFORCE="search", MIOPEN_FIND_ENFORCE_SCOPE="CONV_WRW")
    full = configs_after(MIOPEN_FIND_ENFORCE="search")
    assert len(full) > len(quick)
    assert configs_after(MIOPEN_FIND_ENFORCE="DB_UPDATE") == full
    assert configs_after(MIOPEN_FIND_ENFORCE="4") != full
    assert len(configs_after(MIOPEN_FIND_ENFORCE="DB_CLEAN")) == len(quick)
