"""The Arm matmuls' inner loops, as the tool that estimates their speed finds them."""

import arm_loops
import pytest

ASSEMBLY = """
product.q4_0.q8.64:
	mov	x1, x2
.LBB0_1:                                // %outer
	ldr	q9, [sp, #16]                   // 16-byte Folded Reload
.LBB0_2:
	ldp	q0, q1, [x0], #32
	ushr	v2.16b, v0.16b, #4
	sdot	v3.4s, v2.16b, v1.4b[0]
	sdot	v4.4s, v1.16b, v5.16b
	str	q3, [sp, #32]
	ldr	x3, [sp, #8]
	b.ne	.LBB0_2
	sdot	v3.4s, v2.16b, v1.4b[1]
	b.lt	.LBB0_1
.Lfunc_end0:
"""


def test_only_an_innermost_loop_and_its_vectors_count():
    (loop,) = arm_loops.product_loops(ASSEMBLY)
    assert (len(loop.instructions), loop.multiply_adds, loop.spills, loop.unpacks) == (7, 16, 1, True)
    assert arm_loops.product_loops(ASSEMBLY.replace("product.", "kernel.")) == []
    assert arm_loops.product_loops(ASSEMBLY.replace(".64:", ".64.by16:")) == []


@pytest.mark.parametrize(("target", "product"), [("neon", "sdot"), ("neon-i8mm", "smmla")])
@pytest.mark.parametrize("name", ["q4_0", "q4_k", "q6_k", "q8_0"])
def test_inner_loops_use_the_dot_instruction_and_do_not_spill(gemcut, name, target, product):
    one, many = arm_loops.matmul_loops(gemcut.program, name, target)
    assert (one.product, many.product) == ("sdot", product)
    assert (one.spills, many.spills) == (0, 0)


@pytest.mark.parametrize(("name", "others"), [("q4_0", 44), ("q4_k", 62), ("q6_k", 76), ("q8_0", 44)])
def test_little_shares_the_vector_pipelines_with_smmla(gemcut, name, others):
    _, many = arm_loops.matmul_loops(gemcut.program, name, "neon-i8mm")
    assert many.count("smmla") == 64
    assert many.count(r"(?!smmla|ld)\w+\s+v") <= others
