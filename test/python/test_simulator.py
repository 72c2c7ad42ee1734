"""The simulator finds what a card would punish, and counts what it would charge."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from simulator import KernelError, kernels_of, rows_for, run_body
from tools import drive, run

KERNELS = Path(__file__).parents[2] / "kernels"
FIRST_LANE = "v_readfirstlane_b32 s4, v4"
DPP = "v_mov_b32_dpp v5, v4 row_mirror"
MFMA = "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[6:7], a[0:3]"
MFMA_F32 = "v_mfma_f32_16x16x4f32 a[0:3], v4, v5, a[0:3]"
READ_SUM = "v_accvgpr_read_b32 v8, a1"
CDNA = ("gfx908", "gfx90a", "gfx942", "gfx950")
WAIT_STATES = [
    ("v_readfirstlane_b32 s4, v0", "buffer_load_dword v4, off, s[8:11], s4", (5, 5, 5, 5)),
    (FIRST_LANE, "v_readlane_b32 s5, v5, s4", (4, 4, 4, 4)),
    ("v_cmp_eq_u32 vcc, v4, v5", "v_div_fmas_f32 v4, v5, v6, v7", (4, 4, 4, 4)),
    (FIRST_LANE, "v_mov_b32 v5, s4", (0, 0, 2, 2)),
    ("v_mov_b32 v4, 1", DPP, (2, 2, 2, 2)),
    ("v_cmpx_eq_u32 vcc, v4, v4", DPP, (5, 5, 5, 5)),
    ("v_mov_b32 v4, 1", FIRST_LANE, (0, 0, 1, 1)),
    ("global_store_dwordx4 v1, v[4:7], s[2:3]", "v_mov_b32 v6, 0", (1, 1, 2, 2)),
    ("v_rcp_f32 v4, v5", "v_mov_b32 v6, v4", (0, 0, 1, 1)),
    ("v_mov_b32 v4, 1", MFMA, (2, 2, 2, 2)),
    (MFMA, READ_SUM, (10, 11, 7, 8)),
    (MFMA_F32, READ_SUM, (10, 11, 10, 10)),
    (MFMA, MFMA, (0, 0, 0, 0)),
]


@pytest.mark.parametrize("chip", CDNA)
def test_each_pair_needs_its_wait_states_and_no_more(chip):
    pairs = [(first, states[CDNA.index(chip)], then) for first, then, states in WAIT_STATES]

    def kernels(lack):
        start = "s_mov_b32 s11, 0"
        bodies = [f"{start}; {a};{'s_nop 0;' * (count - lack)} {b}" for a, count, b in pairs]
        return kernels_of(chip, bodies)

    for (_, count, _), whole, hasty in zip(pairs, kernels(0), kernels(1), strict=True):
        whole()
        if count > 0:
            with pytest.raises(
                KernelError, match=f"needs {count} wait states .* and has {count - 1}"
            ):
                hasty()


def test_an_mfma_waits_only_for_the_latest_to_write_its_sums():
    step = "v_mfma_f32_16x16x4f32 v[{}], v4, v5, v[{}];".format
    first, last = step("22:25", "22:25"), step("20:23", "20:23")
    run_body("gfx90a", first + step("20:23", "22:25") + last)
    with pytest.raises(KernelError, match="an MFMA's result"):
        run_body("gfx90a", first + step("26:29", "22:25") + last)


@pytest.mark.parametrize("chip", ["gfx906", "gfx1030"])
@pytest.mark.parametrize("op", ["v_or_b32", "v_max_f16"])
@pytest.mark.parametrize(("unused", "word"), [("PAD", 0x12340000), ("PRESERVE", 0x12341234)])
def test_sdwa_says_what_becomes_of_the_rest_of_a_register(chip, op, unused, word):
    rows = rows_for(chip) + 0x1234
    run_body(chip, f"{op}_sdwa v4, v5, v6 dst_sel:WORD_1 dst_unused:UNUSED_{unused}", rows)
    assert set(rows[:, 0]) == {word}


def test_wait_states_are_counted_along_a_branch():
    loop = f"s_mov_b32 s5, 0; 1: {DPP}; s_add_u32 s5, s5, 1; s_cmp_lt_u32 s5, 2; v_mov_b32 v4, 1;"
    run_body("gfx906", loop + "s_nop 0; s_cbranch_scc1 1b")
    with pytest.raises(KernelError, match="DPP reads"):
        run_body("gfx906", loop + "s_cbranch_scc1 1b")


@pytest.mark.parametrize(
    ("chip", "first", "cure", "then"),
    [
        (
            "gfx1201",
            "v_wmma_f32_16x16x16_f16 v[20:27], v[4:7], v[8:11], 0",
            "v_nop",
            "v_wmma_f32_16x16x16_f16 v[28:35], v[20:23], v[8:11], 0",
        ),
        ("gfx1100", "v_rcp_f32 v4, v5", "s_waitcnt_depctr 0xfff", "v_mov_b32 v6, v4"),
        ("gfx906", "s_mov_b32 m0, 0", "s_nop 0", "v_mov_b32 v4, src_lds_direct"),
    ],
)
def test_other_pairs_need_something_between_them(chip, first, cure, then):
    run_body(chip, f"{first}; {cure}; {then}")
    with pytest.raises(KernelError, match="wait states"):
        run_body(chip, f"{first}; {then}")


STORE, WAIT = "ds_write_b32 v1, v0", "s_waitcnt lgkmcnt(0)"
LOAD_OTHERS = "v_xor_b32 v2, 4096, v1; ds_read_b32 v4, v2"


@pytest.mark.parametrize("chip", ["gfx906", "gfx950", "gfx1151", "gfx1201"])
def test_waves_need_a_barrier_on_either_side_of_a_shared_read(chip):
    barrier = "s_barrier_signal -1; s_barrier_wait -1" if chip == "gfx1201" else "s_barrier"
    steps = [STORE, WAIT, barrier, LOAD_OTHERS, WAIT, barrier, STORE]
    rows = np.zeros((128, 16), "u4")
    bodies = [";".join(steps[:lost] + steps[lost + 1 :]) for lost in (len(steps), 1, 2, 5)]
    whole, *faulty = kernels_of(chip, bodies)
    whole(rows)
    np.testing.assert_array_equal(rows[:, 0], np.arange(128) ^ 64)
    for kernel, message in zip(faulty, ["its stores to the LDS", "a race", "a race"], strict=True):
        with pytest.raises(KernelError, match=message):
            kernel(rows)


def test_waves_may_share_a_word_but_not_a_byte():
    body = "v_lshrrev_b32 v2, 6, v0; ds_write_b{} v2, v0"
    run_body("gfx942", body.format(8), rows_for("gfx942", 2))
    with pytest.raises(KernelError, match="wave 1 writes byte 1, which wave 0 has written"):
        run_body("gfx942", body.format(16), rows_for("gfx942", 2))


WINOGRAD = (KERNELS / "winograd.s").read_text()


@pytest.mark.parametrize(
    "lost", list(re.finditer(r"s_barrier|s_waitcnt lgkmcnt\(0\)(?=\s+s_barrier)", WINOGRAD))
)
def test_winograd_without_one_of_its_barriers_or_waits_is_caught(tmp_path, monkeypatch, lost):
    shutil.copytree(KERNELS, tmp_path, dirs_exist_ok=True)
    variant = "ARGUMENT_BYTES = 88\nELEMENT_BYTES = 4\nFORM = 0\n"
    source = variant + WINOGRAD[: lost.start()] + WINOGRAD[lost.end() :]
    (tmp_path / "conv_3x3_wheel_alpha_v9_0_15.s").write_text(source)
    monkeypatch.setenv("HIP_SIM_STRICT", "1")
    options = "--target gfx906 --simulate --solver ConvBinWinogradRxS --compute-units 1"
    layer = "conv -n 1 -c 20 -H 6 -W 6 -k 8 -F 1"
    done = run("conv-driver", *options.split(), "--kernel-path", tmp_path, *layer.split())
    assert re.search("a race on the LDS|its stores to the LDS", done.stderr)


@pytest.mark.parametrize(("chip", "flushes"), [("gfx90a", True), ("gfx942", False)])
def test_the_mfma_of_gfx90a_loses_subnormals(tmp_path, chip, flushes):
    rng = np.random.default_rng(0)
    rng.uniform(-6e-5, 6e-5, 32 * 16).astype("f2").tofile(tmp_path / "x")
    rng.uniform(-99, 99, 32 * 32).astype("f2").tofile(tmp_path / "w")
    layer = "convfp16 -n 1 -c 32 -H 4 -W 4 -k 32 -y 1 -x 1 -F 1"
    files = ["--in_data", tmp_path / "x", "--weights", tmp_path / "w"]
    (record,) = drive([layer], "--target", chip, "--simulate", "--solver", "ImplicitGemm", *files)
    assert record["verified"] != flushes
    assert (record["simulated"]["flushed_subnormals"] > 0) == flushes


@pytest.mark.parametrize(("mode", "doubled"), [(0, 0), (3, 10)])
def test_the_descriptor_says_whether_subnormals_count(mode, doubled):
    rows = rows_for("gfx906") + 5
    run_body("gfx906", "v_add_f32 v4, v5, v5", rows, f".amdhsa_float_denorm_mode_32 {mode}")
    assert set(rows[:, 0]) == {doubled}


LANES = np.arange(64)


def lds_costs(kernel, addresses):
    costs = kernel(np.repeat(addresses[:, None], 16, axis=1).astype("u4"))
    return costs["lds_clocks"], costs["lds_conflict_clocks"]


def test_words_of_one_bank_take_turns():
    (read,) = kernels_of("gfx942", ["ds_read_b32 v8, v4"])
    for step, clocks in [(0, 2), (4, 2), (8, 4), (64, 32), (132, 2)]:
        assert lds_costs(read, LANES * step) == (clocks, clocks - 2)


@pytest.mark.parametrize(("chip", "groups"), [("gfx942", 8), ("gfx950", 4)])
def test_a_padded_tile_conflicts_where_a_swizzled_one_does_not(chip, groups):
    (read,) = kernels_of(chip, ["ds_read_b128 v[8:11], v4"])
    piece, row = divmod(LANES, 16)
    assert lds_costs(read, 80 * row + 16 * piece) == (2 * groups, groups)
    assert lds_costs(read, 64 * row + 16 * (piece ^ row // 2 % 4)) == (groups, 0)
    assert lds_costs(read, 128 * row + 16 * (piece ^ row % 8)) == (groups, 0)


def test_slots_clocks_and_lines_are_counted():
    empty = run_body("gfx942", "")
    costs = run_body("gfx942", "s_nop 2; v_mul_lo_u32 v4, v5, v6; global_load_dword v2, v1, s[2:3]")
    added = {name: costs[name] - empty[name] for name in costs if costs[name] != empty[name]}
    assert added == {"issue_slots": 5, "vector_clocks": 16, "global_bytes": 256, "line_bytes": 4096}


def test_the_profile_adds_up_to_the_totals(tmp_path, monkeypatch):
    monkeypatch.setenv("HIP_SIM_PROFILE", str(tmp_path / "profile"))
    layer = "convfp16 -n 1 -c 64 -H 6 -W 6 -k 32 -F 1 -V 0"
    (record,) = drive([layer], "--target", "gfx1201", "--simulate", "--solver", "ImplicitGemm")
    lines = [json.loads(line) for line in (tmp_path / "profile").read_text().splitlines()]
    for name, total in record["simulated"].items():
        assert sum(line[name] for line in lines) == total
    runs = sum(line["runs"] for line in lines if line["text"].startswith("v_wmma"))
    assert runs == record["instructions"]["matrix"] > 0


@pytest.mark.parametrize(("chip", "last_word"), [("gfx942", 0x20000), ("gfx1201", 0x31004000)])
def test_a_buffer_gives_zeros_past_its_range(chip, last_word):
    describe = f"s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 128; s_mov_b32 s7, {last_word};"
    load = "s_mov_b32 s8, {}; buffer_load_dword v5, v1, s[4:7], s8 offen; s_waitcnt vmcnt(0)"
    rows = rows_for(chip) + 7
    run_body(chip, describe + load.format(0), rows)
    assert list(rows[:4, 1]) == [7, 7, 0, 0]
    with pytest.raises(KernelError, match="chips differ"):
        run_body(chip, describe + load.format(64), rows)


@pytest.mark.parametrize(
    ("chip", "body", "source_of"),
    [
        ("gfx942", "v_mul_u32_u24 v2, 12, v0; ds_bpermute_b32 v4, v2, v4", lambda it: 3 * it % 64),
        ("gfx950", "v_permlane32_swap_b32 v5, v4", lambda it: it | 32),
        ("gfx950", "v_permlane16_swap_b32 v4, v5", lambda it: it & ~16),
        ("gfx1100", "v_permlanex16_b32 v4, v4, 1, 0", lambda it: (~it & 16) + (it % 16 == 0)),
        ("gfx1100", "v_mov_b32_dpp v4, v5 row_xmask:3", lambda it: it ^ 3),
    ],
)
def test_lanes_exchange_words(chip, body, source_of):
    rows = rows_for(chip)
    rows[:] = np.arange(len(rows))[:, None]
    run_body(chip, body, rows)
    assert list(rows[:, 0]) == [source_of(lane) for lane in range(len(rows))]


def test_find_ranks_by_the_counts_and_keeps_them_apart_from_a_cards_times(tmp_path):
    layer = "convfp16 -n 1 -c 16 -H 6 -W 6 -k 16 -F 1"
    options = ["--target", "gfx1100", "--cache-dir", tmp_path, "--configs", 999]
    (record,) = drive([f"{layer} -S -1"], *options, "--simulate")
    times = [it["simulated_us"] for solver in record["solvers"] for it in solver["configs"]]
    times = [it for it in times if it]
    assert len(set(times)) > 1
    assert record["simulated_us"] == pytest.approx(min(times), abs=1e-3)
    assert "measured_us" not in json.dumps(record)
    (record,) = drive([layer], *options, "--explain")
    assert not any(it["measured_us"] for solver in record["solvers"] for it in solver["configs"])


@pytest.mark.parametrize(("chip", "units"), [("gfx1100", 96), ("gfx942", 304)])
def test_a_card_has_all_its_compute_units_though_hip_counts_rdnas_in_pairs(chip, units):
    def estimates(*options):
        (record,) = drive(["conv -n 8 -c 4 -k 4 -F 1 -V 0"], "--target", chip, *options)
        return [it["estimate_us"] for it in record["solvers"]]

    assert estimates("--simulate") == estimates("--explain", "--compute-units", units)


@pytest.mark.parametrize(
    ("solver", "layer"),
    [
        ("ConvBinWinogradRxS", "conv -n 3 -c 32 -H 12 -W 12 -k 40 -p 1 -q 1 -F 1"),
        ("ConvBinWinogradRxS", "convfp16 -n 1 -c 32 -H 12 -W 12 -k 32 -y 5 -x 5 -u 2 -v 2 -F 3"),
        ("ConvBinWinogradRxS", "conv -n 4 -c 32 -H 8 -W 8 -k 32 -p 1 -q 1 -F 4"),
    ],
)
def test_our_assembly_is_priced_by_its_own_counts(solver, layer):
    options = ["--target", "gfx906", "--simulate", "--compute-units", 1, "--solver", solver]
    for record in drive([f"{layer} -V 0"], *options):
        (estimate,) = (it["estimate_us"] for it in record["solvers"] if it["name"] == solver)
        assert estimate / record["simulated_us"] == pytest.approx(1.6, rel=0.15)
