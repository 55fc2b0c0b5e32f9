"""An edited graph is a model: each edit is honoured or refused."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gguf_forms import convert
from planted import assert_right, fault_in, in_value, with_edit
from tiny_models import F16_KV_TOLERANCE, F32_TOLERANCE, FOLDER, TinyModel, assert_close

LLAMA = FOLDER / "llama"
VARIANTS = FOLDER.parent / "variants"
UP, GATE = (f"model.layers.1.mlp.{name}_proj.weight" for name in ("up", "gate"))


def dump(gemcut, path, stage, *flags, checkpoint=LLAMA, edit=lambda text: text):
    path.write_text(edit(gemcut("compile", checkpoint, "--compile-to", stage, *flags).stdout))
    return path


def compile_from(gemcut, graph, *flags, checkpoint=LLAMA):
    gemcut("compile", checkpoint, "--compile-from", graph, "-o", graph.with_suffix(".gemcut"), *flags)
    return graph.with_suffix(".gemcut")


def without_fingerprint(text):
    return re.sub(r'gemcut.fingerprint = "\w+",', "", text)


def test_the_docs_variant_of_gemma_has_the_logits_of_transformers(gemcut, logits_of, scratch):
    page = (Path(__file__).parents[3] / "docs/editing-graphs.md").read_text()
    (scratch / "vaultgemma").symlink_to(VARIANTS / "vaultgemma")
    env = gemcut.env | {"PATH": f"{gemcut.program.parent}:{gemcut.env['PATH']}"}
    subprocess.run(["bash", "-ec", re.search("```bash\n(.*?)```", page, re.S)[1]], cwd=scratch, env=env, check=True)
    artifact, expected = scratch / "vaultgemma.gemcut", np.load(VARIANTS / "vaultgemma.npy")
    assert_close(logits_of(artifact, TinyModel("gemma2").ids[: len(expected)]), expected, F16_KV_TOLERANCE)
    assert assert_right(gemcut, artifact, "--source", scratch / "vaultgemma")["edited"]
    assert re.search(r"family: +vaultgemma\n.*edited", gemcut("inspect", artifact).stdout)
    flags = ("--compile-from", scratch / "gemma2.mlir", "-o", scratch / "no")
    assert "delete gemcut.fingerprint" in gemcut.error("compile", scratch / "vaultgemma", *flags)
    on_gpu = compile_from(gemcut, scratch / "vaultgemma.mlir", "--device", "metal", checkpoint=scratch / "vaultgemma")
    assert json.loads(gemcut("inspect", on_gpu, "--json").stdout)["targets"][0]["device"] == "metal"


def test_a_gguf_of_an_unknown_architecture_runs(gemcut, logits_of, scratch):
    model = TinyModel("llama")
    known = convert(model, scratch)
    graph = dump(gemcut, scratch / "a.mlir", "frontend", checkpoint=known, edit=without_fingerprint)
    (scratch / "other.gguf").write_bytes(known.read_bytes().replace(b"llama", b"vicun"))
    artifact = compile_from(gemcut, graph, checkpoint=scratch / "other.gguf")
    assert_close(logits_of(artifact, model.ids), model.logits, F16_KV_TOLERANCE)


def test_a_weight_comes_from_the_tensor_that_it_names(gemcut, logits_of, scratch):
    model, other = TinyModel("llama"), TinyModel("llama")
    model.weights["steering"] = 2 * model.weights[UP]
    other.weights |= {UP: other.weights[GATE], GATE: model.weights["steering"]}
    checkpoint = model.save(scratch / "model")
    rewire = lambda text: text.replace(f'"{GATE}"', '"steering"').replace(f'"{UP}"', f'"{GATE}"')  # noqa: E731
    graph = dump(gemcut, scratch / "a.mlir", "fuse-norms", checkpoint=checkpoint, edit=rewire)
    gemcut("compile", other.save(scratch / "other"), "-o", scratch / "expected.gemcut")
    artifact = compile_from(gemcut, graph, checkpoint=checkpoint)
    np.testing.assert_array_equal(logits_of(artifact, model.ids), logits_of(scratch / "expected.gemcut", model.ids))
    assert_right(gemcut, artifact, "--source", checkpoint)


def test_a_new_op_has_its_own_name_even_with_a_copied_location(gemcut, scratch):
    def halve(text):
        text = re.sub(r"(= gemcut.add .*)%layer0.o ", r"\1%layer0.o_2 ", text)
        new = r"\1\2\n    %layer0.o_2 = gemcut.scale %layer0.o by 0.5 {gemcut.layer = 0} : !x72\2"
        return re.sub(r"(%layer0.o = .*)( loc.*)", new, text)

    artifact = compile_from(gemcut, dump(gemcut, scratch / "a.mlir", "frontend", "--kv", "f32", edit=halve))
    assert_right(gemcut, artifact, "--source", LLAMA, "--save", scratch / "saved", "--tensors", "layer0.o*")
    assert_close(np.load(scratch / "saved/layer0.o_2.npy"), np.load(scratch / "saved/layer0.o.npy") / 2, F32_TOLERANCE)


def test_mistakes_in_a_gemma_are_named(gemcut, scratch):
    gemma3, graph = FOLDER / "gemma3", scratch / "a.mlir"
    text, command = (
        dump(gemcut, graph, "frontend", checkpoint=gemma3).read_text(),
        ("compile", gemma3, "--compile-from"),
    )
    for old, new, words in [
        ("positions window 8", "positions window 16", "than the 8 that its cache keeps"),
        ("model.layers.0.mlp.gate_proj", "model.layers.0.mlp.gat_proj", "name one of its tensors"),
    ]:
        graph.write_text(text.replace(old, new))
        assert words in gemcut.error(*command, graph, "-o", scratch / "out")
    graph.write_text(text.replace("gemcut.gelu_tanh", "gemcut.silu", 1))
    assert "only @prefill was edited" in gemcut(*command, graph, "--compile-to", "frontend").stderr


def test_verify_blames_no_kernel_for_an_edit_at_any_stage(gemcut, scratch):
    edit = in_value("layer1.q.rope", " {", " adjacent {")
    artifact = with_edit(gemcut, LLAMA, scratch / "a.gemcut", edit, "--quantize", "q8_0")
    assert assert_right(gemcut, artifact, "--source", LLAMA)["edited"]
    assert fault_in(gemcut, artifact, "--source", LLAMA, "--unedited")["value"] == "layer1.q.rope"
    late = dump(gemcut, scratch / "b.mlir", "plan-memory", "--compile-from", scratch / "a.mlir")
    assert assert_right(gemcut, compile_from(gemcut, late), "--source", LLAMA)["edited"]


@pytest.mark.parametrize(
    ("before", "flags"),
    [
        (("--device", "metal"), ("--device", "cpu", "--cpu", "avx2", "--profile", "precise")),
        ((), ("--device", "metal", "--gpu-layers", 1, "--kv", "int8", "--quantize", "q4_0")),
    ],
)
def test_flags_apply_to_a_dump_as_to_its_checkpoint(gemcut, scratch, before, flags):
    commented = lambda text: "// Mine.\n" + text  # noqa: E731
    artifact = compile_from(gemcut, dump(gemcut, scratch / "a.mlir", "frontend", *before, edit=commented), *flags)
    gemcut("compile", LLAMA, "-o", scratch / "direct", *flags)
    assert artifact.read_bytes() == (scratch / "direct").read_bytes()


def test_a_fused_graph_takes_the_rest_of_a_profile(gemcut, logits_of, scratch):
    graph, model = dump(gemcut, scratch / "a.mlir", "prune-rows"), TinyModel("llama")
    said = gemcut("compile", LLAMA, "--compile-from", graph, "--profile", "precise", "-o", scratch / "a.gemcut").stderr
    assert "keeps its own fuse_attention and fuse_norms" in said
    assert_close(logits_of(scratch / "a.gemcut", model.ids), model.logits, F32_TOLERANCE)


@pytest.mark.parametrize(
    ("stage", "flags", "words"),
    [
        ("split-keys", ("--device", "vulkan"), "a dump from before place-ops"),
        ("split-keys", ("--kv", "f32"), "--kv cannot apply"),
        ("fuse-norms", ("--quantize", "q4_0"), "before quantize-weights"),
        ("frontend", ("--quantize", 4), "calibration needs"),
    ],
)
def test_a_flag_that_comes_too_late_is_refused(gemcut, scratch, stage, flags, words):
    graph = dump(gemcut, scratch / "a.mlir", stage)
    assert words in gemcut.error("compile", LLAMA, "--compile-from", graph, "-o", scratch / "out", *flags)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gemcut.silu", "gemcut.selu", "is unknown"),
        (f'"{UP}"', '"nowhere"', "lacks"),
        (f'"{UP}"', '"model.norm.weight"', "give it the checkpoint's type, !gemcut.matrix<1x72, f16>"),
        ("{gemcut.layer = 1}", "{gemcut.layer = 1, eps = 0.5}", "the attribute eps means nothing there"),
        ("{gemcut.layer = 1}", "{gemcut.on_gpu}", "gemcut.on_gpu means nothing there"),
        ("%layer1.q.reshape, %rotary", "%layer1.q, %rotary", "expects different type"),
        ("{gemcut.layer = 1}", "{a = " + "[" * 100_000, "nested more than 64 deep"),
        ("at %positions, %sequences", "at %sequences, %positions", "in place of the positions"),
        ("[%tokens]", "[%sequences]", "an index may be past"),
        ("%layer0.q.rope, %layer0.attn.cache_write", "%layer0.q.rope, %cache0", "%cache0 is read after"),
        ("gemcut.silu", "arith.negf", "another dialect"),
        ("gemcut.load @layers.1.", "gemcut.load @layer.1.", "names no weight"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_op_is_refused_with_its_line(shared_gemcut, scratch, old, new, words):
    text = shared_gemcut("compile", LLAMA, "--compile-to", "frontend").stdout
    (scratch / "a.mlir").write_text(text.replace(old, new, 1))
    error = shared_gemcut.error("compile", LLAMA, "--compile-from", scratch / "a.mlir", "-o", scratch / "out")
    line = text[: text.index(old)].count("\n") + 1
    assert words in error and re.search(rf"line {line}\b", error) and not (scratch / "out").exists()


@pytest.mark.parametrize(
    ("stage", "old", "new", "words"),
    [
        ("frontend", "@decode", "@other", "are not the model's"),
        ("frontend", '["logits"]', '["logit"]', 'give it gemcut.outputs = ["logits"]'),
        ("frontend", 'gemcut.kind = "decode"', 'gemcut.kind = "decod"', "@decode needs"),
        ("frontend", 'gemcut.stage = "frontend"', 'gemcut.stage = "plan-memory"', "has no kernel"),
        ("frontend", 'gemcut.stage = "frontend"', 'gemcut.stage = "soon"', "no stage named soon"),
        ("frontend", 'gemcut.target = "', 'gemcut.target = "vulkan+', "disagree"),
        ("frontend", 'gemcut.fingerprint = "', 'gemcut.fingerprint = "0', "another checkpoint"),
        ("frontend", '"default"', '"precise"', "give --profile"),
        ("frontend", '"norms"', '"norm"', "gemcut.fusions means nothing there, or not with that value"),
        ("frontend", "\n\n", "\n" * 2_000_000, "line 1048577 of"),
        ("plan-memory", "into [1]", "into [0]", "has taken its memory"),
        ("fuse-attention", '"attention",', "", "have already acted on"),
        ("plan-memory", '"int8"', '"f32"', "have already acted on"),
        ("plan-memory", 'gemcut.stage = "plan-memory",', "", "has no gemcut.stage"),
    ],
    ids=lambda text: repr(text[:30]),
)
def test_a_wrong_or_idle_edit_of_the_module_is_refused(shared_gemcut, scratch, stage, old, new, words):
    graph = dump(shared_gemcut, scratch / "a.mlir", stage, edit=lambda text: text.replace(old, new))
    assert words in shared_gemcut.error("compile", LLAMA, "--compile-from", graph, "-o", scratch / "out")
    assert not (scratch / "out").exists()
