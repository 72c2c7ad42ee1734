"""`convopt.tune`, on this machine's processor and on a Dask cluster of its own."""

import json
import os
import signal
from pathlib import Path

import pytest

import convopt
from tools import assert_all_verify, run

LINES = [f"conv -n 1 -c 4 -H 6 -W 6 -k {k} -y 1 -x 1 -F 1" for k in (2, 3, 4, 5, 6)]


def tune(problems, cache, **keywords):
    return convopt.tune(problems, target="cpu", cache_dir=cache, **{"progress": False} | keywords)


def first_call(line, cache):
    """The record of a new process, which must find all that it needs in the caches."""
    words = "--json", "--target", "cpu", "--cache-dir", cache, *line.split()
    done = run("conv-driver", *words, wrapper=["env", "MIOPEN_LOG_LEVEL=6"])
    assert "the kernel cache has" in done.stderr
    assert "the kernel cache lacks" not in done.stderr
    record = json.loads(done.stdout)
    assert_all_verify([record])
    return record


def records_in(cache):
    return {it.name: it.read_text() for it in (cache / "find-db").glob("*.txt")}


def test_a_log_is_tuned_once_for_each_distinct_call(tmp_path, capfd):
    log = tmp_path / "model.log"
    both = LINES[1].replace("-F 1", "-F 3")
    log.write_text("".join(f"MIOpenDriver {it} -t 1\n" for it in (LINES[0], both, LINES[0])))
    tuned = tune(log, tmp_path, progress=True)
    assert [it.problem.split(" -F ")[1][0] for it in tuned] == ["1", "1", "2"]
    assert all(it.is_measured and not it.error for it in tuned)
    assert "[3/3] conv " in capfd.readouterr().err
    record = first_call(LINES[0], tmp_path)
    assert (record["chosen"], record["measured_us"]) == pytest.approx(tuned[0][2:4], abs=1e-3)


def test_compiling_alone_times_nothing(tmp_path):
    tuned = tune(LINES[:2], tmp_path, find=False)
    assert not any(it.is_measured or it.error for it in tuned)
    assert not records_in(tmp_path)
    assert first_call(LINES[1], tmp_path)["chosen"] == tuned[1].solver


def test_general_kernels_are_compiled_for_sizes_that_the_list_lacks(tmp_path):
    (tuned,) = tune(LINES[:1], tmp_path, find=False, shapes="any")
    assert not tuned.error
    first_call(LINES[0].replace("-n 1", "--shapes any -n 300"), tmp_path)
    with pytest.raises(ValueError, match="needs find=False"):
        tune(LINES, tmp_path, shapes="any")


def test_a_run_that_is_stopped_resumes(tmp_path):
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tune(LINES[:3], tmp_path, progress=stop)
    early = records_in(tmp_path)
    assert 0 < len(early) < 3
    assert all(it.is_measured for it in tune(LINES[:3], tmp_path))
    assert early.items() < records_in(tmp_path).items()


def test_bad_problems_are_reported_and_the_others_go_on(tmp_path):
    too_large = "conv -n 100000 -c 1000 -H 1000 -W 1000 -k 1 -y 1 -x 1 -F 1"
    with pytest.warns(UserWarning, match="problems:1: .*groups must divide"):
        failed, done = tune(["conv -c 3 -g 2", too_large, LINES[0]], tmp_path)
    assert (failed.solver, bool(failed.error), done.is_measured) == (None, True, True)
    with pytest.raises(ValueError, match="holds no convolution"):
        tune(["# nothing"], tmp_path)
    with pytest.raises(ValueError, match="math"):
        tune(LINES, tmp_path, math="fast")


@pytest.fixture
def client(monkeypatch, tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(Path(convopt.__file__).parents[1]), prepend=os.pathsep)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler's own web server listens even without a dashboard.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_that_loses_a_worker_brings_every_record_back(client, tmp_path):
    workers = client.run(os.getpid)
    assert len({os.getpid(), *workers.values()}) == 3
    killed = []

    def kill_a_busy_worker(*_):
        busy = [address for address, tasks in client.processing().items() if tasks]
        if not killed:
            killed.append(workers[busy[0]])
            os.kill(killed[0], signal.SIGKILL)

    tuned = tune(LINES, tmp_path, cluster=client, progress=kill_a_busy_worker)
    assert killed
    assert all(it.is_measured and not it.error for it in tuned)
    records = records_in(tmp_path)
    assert len(records) == len(LINES)
    for line, it in zip(LINES, tuned, strict=True):
        assert first_call(line, tmp_path)["measured_us"] == pytest.approx(it.time_us, abs=1e-3)

    # Only what is missing is done again, and a worker goes by the caller's measurements.
    lost = tmp_path / "find-db" / min(records)
    kept = {it: it.stat().st_ino for it in tmp_path.glob("find-db/*") if it != lost}
    lost.unlink()
    again = tune(LINES, tmp_path, cluster=client)
    assert records_in(tmp_path).keys() == records.keys()
    assert kept == {it: it.stat().st_ino for it in kept}
    assert tune(LINES[:1], tmp_path, cluster=client, find=False) == again[:1]
    with pytest.raises(ValueError, match="nowhere to go"):
        tune(LINES, "", cluster=client)
