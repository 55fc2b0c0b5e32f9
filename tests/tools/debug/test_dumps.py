"""--dump-ir, --layers, --compile-to and --compile-from."""

import re
import shlex
import subprocess

import pytest
from dumps import spelled_out, stored_spirv
from packed_models import PackedModel
from planted import in_value, with_edit
from tiny_models import ENCODERS, FOLDER, NAMES, VARIANTS, TinyAssistant, TinyModel, assert_close

GEMMA3, LLAMA = FOLDER / "gemma3", FOLDER / "llama"
LONG = pytest.mark.long


def graph(gemcut, checkpoint, stage, *flags):
    return gemcut("compile", checkpoint, "--compile-to", stage, *flags).stdout


@pytest.mark.parametrize(
    ("checkpoint", "flags"),
    [
        (LLAMA, ()),
        *(pytest.param(FOLDER / name, (), marks=LONG, id=name) for name in NAMES + VARIANTS + ENCODERS),
        pytest.param(PackedModel("mobile_qat").folder, (), marks=LONG),
        pytest.param(FOLDER / "gemma4_12b", ("--draft", TinyAssistant("gemma4_12b").folder), marks=LONG),
        pytest.param(LLAMA, ("--device", "vulkan", "--gpu-layers", 1, "--kv", "int8"), marks=LONG),
    ],
)
def test_every_dump_compiles_to_the_same_artifact(gemcut, scratch, checkpoint, flags):
    gemcut("compile", checkpoint, "-o", scratch / "whole", "--dump-ir", scratch, *flags)
    dumps = [file for file in scratch.glob("*.mlir") if not file.stem.endswith(("kernels", "shaders"))]
    assert len(dumps) >= 14
    for dump in dumps:
        gemcut("compile", "--compile-from", dump, checkpoint, "-o", scratch / "again", *flags * ("--draft" in flags))
        assert (scratch / "again").read_bytes() == (scratch / "whole").read_bytes(), dump.name


@pytest.mark.parametrize("name", NAMES + VARIANTS + ENCODERS)
def test_every_family_goes_on_from_its_first_dump_to_the_same_plan(gemcut, scratch, name):
    gemcut("compile", FOLDER / name, "--compile-to", "frontend", "-o", scratch / "first.mlir")
    planned = graph(gemcut, FOLDER / name, "plan-memory")
    assert graph(gemcut, FOLDER / name, "plan-memory", "--compile-from", scratch / "first.mlir") == planned
    assert not re.search(r"%\d", planned)


@pytest.mark.parametrize("flags", [("--lora", FOLDER.parent / "adapters/llama"), ("--lora-rank", 16)])
def test_a_graph_with_adapters_goes_on_too(gemcut, scratch, flags):
    (scratch / "dump.mlir").write_text(planned := graph(gemcut, LLAMA, "plan-memory", *flags))
    assert graph(gemcut, LLAMA, "plan-memory", *flags, "--compile-from", scratch / "dump.mlir") == planned


def test_values_keep_the_models_names_through_every_pass(gemcut):
    first = spelled_out(graph(gemcut, GEMMA3, "frontend"))
    line = '%layer3.q = gemcut.linear %layer3.input_norm, %layer3.q.weight .* loc\\("layers.3.self_attn.q_proj"'
    assert re.search(line, first)
    assert (
        'gemcut.weight @layers.3.self_attn.q_proj.weight from "language_model.model.layers.3.self_attn.q_proj.weight"'
        in first
    )
    assert "gemcut.cache_write %cache3, %layer3.k_norm.rope, %layer3.v.reshape at %positions, %sequences" in first
    assert "%layer3.q, %layer3.k, %layer3.v = gemcut.dispatch @linear" in graph(gemcut, GEMMA3, "plan-memory")


def test_every_pass_keeps_each_op_in_the_layer_of_its_module(gemcut, scratch):
    flags = ("--device", "vulkan", "--quantize", "q4_0", "--dump-ir", scratch)
    graph(gemcut, FOLDER / "gemma4_moe", "plan-memory", *flags)
    dumps = sorted(scratch.glob("[0-9]*.mlir"))
    assert len(dumps) == 16
    for dump in dumps:
        entries, _, kernels = spelled_out(dump.read_text()).partition("func.func private")
        assert "gemcut.layer" in entries and "gemcut.layer" not in kernels, dump.name
        for op in entries.splitlines():
            module = re.findall(r'loc\((?:fused\[)?"layers\.(\d+)', op)
            assert re.findall(r"gemcut\.layer = (\d+)", op) == module, f"{dump.name}: {op}"


def test_a_dump_without_layers_is_not_placed_on_a_gpu(gemcut, scratch):
    text = graph(gemcut, LLAMA, "frontend", "--device", "vulkan", "--gpu-layers", 1)
    (scratch / "dump.mlir").write_text(re.sub(r" \{gemcut\.layer = \d+\}", "", text))
    error = gemcut.error("compile", LLAMA, "--compile-from", scratch / "dump.mlir", "-o", scratch / "out")
    assert "no op has a gemcut.layer" in error and "dump it again" in error


def test_the_index_lists_every_file_and_an_old_dump_makes_way(gemcut, scratch):
    folder = scratch / "ir"
    gemcut("compile", LLAMA, "--compile-to", "kernels", "--dump-ir", folder)
    listed = re.findall(r"\]\((.*?)\)", (folder / "index.md").read_text())
    assert listed == sorted(file.name for file in folder.glob("[0-9]*")) and listed[-1].endswith("kernels.s")
    (folder / listed[5]).write_text("edited")
    gemcut("compile", LLAMA, "--compile-to", "remove-duplicates", "--dump-ir", folder)
    assert sorted(file.name for file in folder.glob("[0-9]*")) == [*listed[:2], listed[5]]


def test_layers_narrow_a_dump(gemcut, scratch):
    text = graph(gemcut, GEMMA3, "form-dispatches", "--layers", "1,3-4")
    assert set(re.findall(r"%layer(\d+)\.q,", text)) == {"1", "3", "4"}
    assert set(re.findall(r"gemcut.weight @layers\.(\d+)", text)) == {"1", "3", "4"}
    assert set(re.findall(r"dispatch @([\w.]+)", text)) == set(re.findall(r"private @([\w.]+)", text))
    (scratch / "part.mlir").write_text(text)
    error = gemcut.error("compile", GEMMA3, "--compile-from", scratch / "part.mlir", "-o", scratch / "out")
    assert "has only some layers" in error


def test_an_edit_by_hand_reaches_the_logits(gemcut, logits_of, scratch):
    model = TinyModel("gemma2")
    edit = in_value("lm_head.scale_2", "by ", "by -")
    artifact = with_edit(gemcut, model.folder, scratch / "edited.gemcut", edit, "--kv", "f32")
    assert_close(logits_of(artifact, model.ids), -model.logits, 0.002)


def test_a_dump_may_be_saved_by_a_windows_editor(gemcut, scratch):
    text = graph(gemcut, LLAMA, "fuse-norms")
    (scratch / "dump.mlir").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert graph(gemcut, LLAMA, "fuse-norms", "--compile-from", scratch / "dump.mlir") == text


HEADER = rb"// Ops, .*?%gate, %up = gemcut.linear .*?Schedule: "


def assert_named_and_parsed(gemcut, dump):
    subprocess.run([gemcut.program.with_name("gemcut-opt"), dump], stdout=subprocess.DEVNULL, check=True)
    assert not re.search(r"%\d", dump.read_text()), dump.name


def test_every_dump_has_short_lines_and_names_and_parses(gemcut, scratch):
    graph(gemcut, LLAMA, "kernels", "--cpu", "avx2", "--layers", 1, "--dump-ir", scratch)
    for dump in scratch.glob("*.mlir"):
        assert_named_and_parsed(gemcut, dump)
    (kernels,) = scratch.glob("*kernels.mlir")
    assert re.search(HEADER + rb"avx2.*?%up.weight = llvm.load.*?scf.for %row", kernels.read_bytes(), re.S)
    assert max(map(len, graph(gemcut, FOLDER / "gemma4_moe", "plan-memory").splitlines())) <= 160


@pytest.mark.extra
def test_a_dumped_shader_is_the_stored_one_but_for_its_names(gemcut, scratch):
    gemcut(
        "compile",
        FOLDER / "gemma2",
        "-o",
        scratch / "a.gemcut",
        "--device",
        "metal,vulkan",
        "--dump-ir",
        scratch / "ir",
    )
    stored = (scratch / "a.gemcut").read_bytes()
    sources, modules = ([file.read_bytes() for file in scratch.glob(f"ir/*/*.{kind}")] for kind in ("metal", "spv"))
    assert any(re.search(HEADER + rb"vector.*?up_weight_\d.*?for \(uint subblock_\d", text, re.S) for text in sources)
    assert any(re.search(HEADER[3:] + rb"vector.*?up.weight_.*?subblock\0", module, re.S) for module in modules)
    assert_named_and_parsed(gemcut, *scratch.glob("ir/*metal-shaders.mlir"))
    assert all(re.sub(rb"\b\w+_(\d+)\b", rb"v\1", text[text.index(b"#pragma") :]) in stored for text in sources)
    assert all(stored_spirv(module).tobytes() in stored for module in modules)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (("--compile-to", "soon"), 2, "use frontend, remove-duplicates"),
        (("--compile-to", "kernels"), 2, "give --dump-ir"),
        (("--compile-to", "frontend", "--layers", "3-1"), 2, "as in 3,5-7"),
        (("--compile-to", "frontend", "--layers", "99"), 1, "has no layer 99"),
        (("--compile-to", "frontend", "--device", "vulkan,cpu"), 1, "name one --device"),
        (("--layers", "1"), 2, "add --dump-ir"),
        (("--compile-from", "dump.mlir"), 2, "give -o"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(gemcut, flags, status, words):
    assert words in gemcut.error("compile", LLAMA, *flags, status=status)


def test_a_failing_pass_leaves_a_reproducer(gemcut, scratch):
    text = graph(gemcut, LLAMA, "frontend", "--quantize", "q4_0")
    (scratch / "dump.mlir").write_text(text.replace('gemcut.quantize = "q4_0"', 'gemcut.quantize = "q9"'))
    gemcut.env["TMPDIR"] = str(scratch)
    error = gemcut.error("compile", LLAMA, "--compile-from", scratch / "dump.mlir", "-o", scratch / "out")
    program, *arguments = shlex.split(error.split("`")[1])
    assert arguments[0] == "--gemcut-quantize-weights"
    again = subprocess.run([gemcut.program.with_name(program), *arguments], capture_output=True, text=True, check=False)
    assert again.returncode != 0 and 'cannot quantize to "q9"' in again.stderr
