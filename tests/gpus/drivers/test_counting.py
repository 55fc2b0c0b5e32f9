"""The counting itself, on listings that are short enough to count by hand. It needs no driver."""

import pytest
from gemcut_counts import Dispatch
from hot_loops import Executed, UnmatchedLoops, align, hot_loops
from workgroups import fills

# Two subgroups of 32. A loop of `bound` rounds stages in some threads, and then all take one dot product.
STRUCTURED = """
workgroup_size: 64, 1, 1
impl main {
    con block b0:  // preds:
    div 32x3 %0 = @load_local_invocation_id
    con 32 %1 = load_const (0x00000000)
    con 32 %2 = load_const (0x00000001)
    con 32 %3 = BOUND
    con 32 %4 = STAGERS
    div 1  %5 = ult %0.x, %4
              // succs: b1
    con loop {
        con block b1:  // preds: b0 b4
        con 32 %6 = phi b0: %1 (0x0), b4: %7
                  // succs: b2 b3
        if %5 {
            div block b2:  // preds: b1
            @store_shared (%6, %6)
            @store_shared (%6, %6)
            @store_shared (%6, %6)
            // succs: b4
        } else {
            div block b3:  // preds: b1, succs: b4
        }
        con block b4:  // preds: b2 b3
        div 32 %9 = sdot_4x8_iadd %6, %6, %6
        con 32 %7 = iadd %6, %2 (0x1)
        con 1  %8 = uge %7, %3
                  // succs: b5 b1
        if %8 {
            con block b5:  // preds: b4
            break
            // succs: b6
        }
    }
    con block b6:  // preds: b5
    @store_ssbo (%9)
    // succs: b7
}
"""
UNSTRUCTURED = STRUCTURED.replace("if %5 {", "").replace("// succs: b2 b3", "goto b2 if %5 else b3\n// succs: b3 b2")

AMD = """BB0:
\tv_cmp_gt_u32 vcc_lo, 32, v0
BB1:
\tds_store_b32 v0, v1
\tds_store_b32 v0, v1
\tds_store_b32 v0, v1
\ts_waitcnt lgkmcnt(0)
\tv_dot4_i32_iu8 v2, v1, v1, v2
\ts_add_u32 s0, s0, 1
\ts_cbranch_scc0 BB1
BB6:
\tbuffer_store_b32 v2
\ts_endpgm
"""
NVIDIA = """block.u 0 L0 [] -> {
      p0 = isetp.lt.u32 r0 0x20 // delay=1
} -> [1]
block 1 L1 [0, 1] -> {
@p0        st.shared.b32 [r0] r1 // delay=1
@p0        st.shared.b32 [r0] r1 // delay=1
@p0        st.shared.b32 [r0] r1 // delay=1
           nop // delay=1
      r2 = idp4.i8.i8 r1 r1 r2 // delay=1
      r1 = iadd3 r1 0x1 rZ // delay=1
@!p1       bra pT L1 // delay=1
} -> [2, 1]
block 2 L2 [1] -> {
           exit // delay=1
} -> []
"""
INTEL = """cmp.l.f0.0(32) null<1>UD g1<1,1,0>UD 0x20UD { align1 };
LABEL0:
(+f0.0) send(32) nullUD g1UD g2UD { align1 };
(+f0.0) send(32) nullUD g1UD g2UD { align1 };
(+f0.0) send(32) nullUD g1UD g2UD { align1 };
sync nop(1) null<0,1,0>UB { align1 };
dp4a(32) g3<1>D g3<1,1,0>D g2<1,1,0>D g2<1,1,0>D { align1 };
add(32) g2<1>D g2<1,1,0>D 1D { align1 };
(-f1.0) while(32) JIP:  LABEL0 { align1 };
send(32) nullUD g1UD g3UD { align1 };
"""
TEN, HALF, ALL = (f"load_const ({number:#010x})" for number in (10, 32, 64))
AT_RUN_TIME = "@load_push_constant"


def executed(nir: str, bound: str, stagers: str, code: dict[str, str]) -> Executed:
    counted = hot_loops({"NIR": nir.replace("BOUND", bound).replace("STAGERS", stagers), **code}, 32, 16)
    assert counted is not None
    return counted


@pytest.mark.parametrize(
    ("nir", "code"),
    [(STRUCTURED, {"Assembly": AMD}), (UNSTRUCTURED, {"NAK assembly": NVIDIA}), (STRUCTURED, {"GEN Assembly": INTEL})],
    ids=["amd", "nvidia", "intel"],
)
@pytest.mark.parametrize(("stagers", "in_a_round"), [(ALL, 6 + 6), (HALF, 6 + 3), (AT_RUN_TIME, 6 + 6)])
def test_a_branch_costs_only_the_subgroups_that_may_take_it(
    nir: str, code: dict[str, str], stagers: str, in_a_round: int
) -> None:
    counted = executed(nir, TEN, stagers, code)
    assert counted.instructions.total() == 10 * in_a_round * 32
    assert counted.useful_products() == 10 * 64 * 4


def test_a_loop_costs_the_same_for_each_product_if_its_length_is_set_at_run_time() -> None:
    counted = executed(STRUCTURED, AT_RUN_TIME, HALF, {"Assembly": AMD})
    assert counted.instructions.total() / counted.useful_products() == (6 + 3) * 32 / (64 * 4)


def test_a_loop_that_only_stages_runs_once_if_its_length_is_set_at_run_time() -> None:
    counted = executed(STRUCTURED.replace("sdot_4x8_iadd", "iadd3"), AT_RUN_TIME, ALL, {"Assembly": AMD})
    assert counted.instructions["ds_store_b32"] == 3 * 64


def test_matrices_that_multiply_twice_count_once() -> None:
    nir = STRUCTURED.replace("sdot_4x8_iadd", "@cmat_muladd_amd")
    counted = executed(nir, TEN, ALL, {"Assembly": AMD.replace("v_dot4_i32_iu8", "v_wmma_f32_16x16x16_f16")})
    assert counted.useful_products(matrix_passes=2) == 10 * 2 * 16**3 / 2


def test_a_loop_that_was_unrolled_late_is_passed_over() -> None:
    assert align([200, 800, 13, 400, 70], [600, 820, 410, 69]) == (0, 1, 3, 4)


def test_a_hot_loop_that_the_machine_code_lacks_is_not_counted() -> None:
    with pytest.raises(UnmatchedLoops):
        executed(STRUCTURED, TEN, ALL, {"Assembly": AMD.replace("s_cbranch_scc0 BB1", "s_nop 0")})


def test_a_kernel_that_matters_is_asked_for_the_workgroups_that_its_work_allows() -> None:
    def dispatch(kernel: str, products: int, products_per_key: int = 0, cache: str = "") -> Dispatch:
        return Dispatch(
            kernel,
            1,
            products,
            products_per_key,
            True,
            cache,
            [{"workgroups": 4, "rows_per_item": 1, "work": 1, "work_per_key": 0}],
        )

    step = [
        dispatch("large", 1 << 24),
        *[dispatch("small in many layers", 1 << 16)] * 32,
        dispatch("small", 1 << 16),
        dispatch("global", 0, 2048, "!gemcut.cache<1x256xf16>"),
        dispatch("local", 0, 4096, "!gemcut.cache<2x256xf16, window 512>"),
    ]
    assert {(fill.kernel, fill.depth): fill.wanted for fill in fills({1: step})} == {
        ("large", 0): 128,
        ("small in many layers", 0): 8,
        ("large", 16384): 128,
        ("small in many layers", 16384): 8,
        ("global", 16384): 128,
        ("local", 16384): 16,
    }
