"""`--quantize BITS` and `--size` on tiny checkpoints, against transformers' logits."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from dumps import spelled_out
from inspected import encodings_in
from talker import write_encoder, write_talker
from tiny_models import FOLDER, NAMES, VARIANTS, TinyEncoder, TinyModel

LONG = pytest.mark.long


def talker_of(model, folder):
    return write_talker(folder / "talker", source=model.save(folder / "weights"))


def divergence(logits, expected):
    p, q = (x - np.logaddexp.reduce(x, axis=1, keepdims=True) for x in (expected, logits))
    return (np.exp(p) * (p - q)).sum(1).mean()


def text_of(tokens):
    return "".join(random.Random(0).choices("etaoin shrdlu,.ABC123", k=tokens))


@pytest.fixture(scope="module")
def with_outliers(tmp_path_factory):
    """The tiny Mistral, with the same function, but with input channels up to 1,000 times the others, as in Gemma."""
    model = TinyModel("mistral")
    factors = np.ones(model.config["hidden_size"], np.float32)
    factors[[3, 40, 41]] = [1024, 128, 32]
    readers = {"input_layernorm": ["self_attn.q", "self_attn.k", "self_attn.v"]}
    readers["post_attention_layernorm"] = ["mlp.gate", "mlp.up"]
    for layer in range(model.config["num_hidden_layers"]):
        for norm, linears in readers.items():
            model.weights[f"model.layers.{layer}.{norm}.weight"] *= factors
            for linear in linears:
                model.weights[f"model.layers.{layer}.{linear}_proj.weight"] /= factors
    return model, talker_of(model, tmp_path_factory.mktemp("outliers"))


@pytest.fixture(scope="module")
def calibrated(shared_gemcut, with_outliers):
    """The artifact at 4.5 bits, its dumps, and what the compiler said."""
    checkpoint = with_outliers[1]
    artifact, dumps = checkpoint.with_name("a.gemcut"), checkpoint.with_name("dumps")
    said = shared_gemcut("compile", checkpoint, "--quantize", 4.5, "-o", artifact, "--dump-ir", dumps).stderr
    return artifact, dumps, said


def test_outliers_that_ruin_q4_0_do_no_harm(with_outliers, calibrated, compiled, logits_of):
    model, checkpoint = with_outliers
    ours = divergence(logits_of(calibrated[0], model.ids), model.logits)
    assert ours < divergence(logits_of(compiled(checkpoint, "--quantize", "q4_0"), model.ids), model.logits) / 10
    # Even without outliers, and with its head in 8 bits, that is larger and no better.
    assert ours < divergence(logits_of(compiled(model.folder, "--quantize", "q4_0"), model.ids), model.logits)
    bits, said = map(
        float, re.search(r"at (\S+) bits per weight, with a KL divergence of (\S+) ", calibrated[2]).groups()
    )
    assert 4.4 <= bits <= 4.5 and ours / 2 < said < 2 * ours


def test_dumps_and_inspect_show_the_choices_and_verify_agrees(gemcut, with_outliers, calibrated):
    artifact, dumps, _ = calibrated
    encodings = encodings_in(gemcut, artifact)
    assert len(encodings) == 16 and len(set(encodings.values())) > 1
    graph = spelled_out((dumps / "00-frontend.mlir").read_text())
    assert dict(re.findall(r'weight @(\S+) from "calibration" : \S+, (r\d)>', graph)) == encodings
    assert "linear.silu.mul.hadamard.quantize" in next(dumps.glob("*-plan-memory.mlir")).read_text()
    assert "!gemcut.q8_row" in next(dumps.glob("*-quantize-activations.mlir")).read_text()
    gemcut("verify", artifact, "--source", with_outliers[1], "--ids", "1,5,9,20")


@pytest.mark.skipif(not shutil.which("taskset"), reason="needs taskset")
def test_one_thread_makes_the_same_artifact_from_a_dump(gemcut, with_outliers, calibrated, scratch):
    artifact, dumps, _ = calibrated
    gemcut.prefix = ["taskset", "-c", min(os.sched_getaffinity(0))]
    gemcut("compile", with_outliers[1], "--compile-from", dumps / "00-frontend.mlir", "-o", scratch / "again")
    assert (scratch / "again").read_bytes() == artifact.read_bytes()


def test_a_dump_needs_its_own_text_and_encodings_that_calibration_makes(gemcut, with_outliers, calibrated, scratch):
    dump, output = calibrated[1] / "00-frontend.mlir", ("-o", scratch / "out")
    (scratch / "text").write_text(text_of(900))
    flags = ("--compile-from", dump, "--calibrate", scratch / "text")
    assert "calibrated on other text" in gemcut.error("compile", with_outliers[1], *flags, *output)
    (scratch / "edited.mlir").write_text(re.sub(r", r\d>", ", q4_0>", dump.read_text()))
    error = gemcut.error("compile", with_outliers[1], "--compile-from", scratch / "edited.mlir", *output)
    assert "one of r2, r3" in error


def median_error(logits_of, artifact, model):
    """The median leaves out the few tokens that rounding sends to another expert."""
    return np.median(np.abs(logits_of(artifact, model.ids) - model.logits).mean(1))


# The next three tests take nemo and llama, few or none of whose matrices can be rounded.
@pytest.mark.parametrize(
    "name",
    [
        name if name == "gemma4_moe" else pytest.param(name, marks=LONG)
        for name in NAMES + VARIANTS
        if name not in ("nemo", "llama")
    ],
)
def test_eight_bits_stay_as_close_as_q8_0(compiled, logits_of, scratch, name):
    model = TinyModel(name)
    checkpoint = talker_of(model, scratch)
    ours, peer = (median_error(logits_of, compiled(checkpoint, "--quantize", flag), model) for flag in (8, "q8_0"))
    assert ours < 1.5 * peer


@LONG
def test_r8_throughout_stays_as_close_as_q8_0(gemcut, compiled, logits_of, scratch):
    model = TinyModel("nemo")
    checkpoint = talker_of(model, scratch)
    peer = compiled(checkpoint, "--quantize", "q8_0")
    ours = compiled(checkpoint, "--size", "1GB")  # Only a size allows r8's 8.25 bits. Q8_0 has 8.5.
    assert list(encodings_in(gemcut, ours).values()) == ["r8", "r8"]
    assert median_error(logits_of, ours, model) < 1.5 * median_error(logits_of, peer, model)


@LONG
def test_only_rows_of_a_multiple_of_32_are_rounded_and_within_the_bits(gemcut, compiled, logits_of, scratch):
    model = TinyModel("nemo")
    checkpoint = talker_of(model, scratch)
    ours, peer = (compiled(checkpoint, "--quantize", flag) for flag in (8, "q8_0"))
    encodings = encodings_in(gemcut, ours)
    assert sorted(encodings) == [f"layers.{layer}.self_attn.o_proj.weight.rounded" for layer in (0, 1)]
    assert sorted(encodings.values()) == ["r6", "r8"]  # Two of r8 would take 8.25 bits.
    # Two bits fewer make one matrix's error 4 times the other's, and errors add as squares.
    limit = np.sqrt((4**2 + 1) / 2)
    assert median_error(logits_of, ours, model) < limit * median_error(logits_of, peer, model)


def test_a_model_with_no_such_rows_is_refused(gemcut, scratch):
    error = gemcut.error("compile", talker_of(TinyModel("llama"), scratch), "--quantize", 8, "-o", scratch / "a")
    assert "no matrix of the model has rows of a multiple of 32 weights" in error


def test_an_encoder_takes_text_as_windows_saves_it(gemcut, scratch):
    model, checkpoint = TinyEncoder("embedding_gemma"), write_encoder(scratch / "encoder")
    (scratch / "text").write_text(text_of(3000).replace(".", "\r\n"), encoding="utf-16", newline="")
    said = gemcut("compile", checkpoint, "--quantize", 6, "--calibrate", scratch / "text", "-o", scratch / "a").stderr
    assert float(re.search(r"a mean cosine of (\S+) ", said)[1]) > 0.99
    ids = [word for text in model.texts for word in ("--ids", ",".join(map(str, text)))]
    gemcut("embed", scratch / "a", *ids, "-o", scratch / "vectors.npy")
    assert (np.load(scratch / "vectors.npy") * model.vectors).sum(1).min() > 0.99


@LONG
def test_a_size_is_met_and_used(gemcut, with_outliers, calibrated, scratch):
    size = calibrated[0].stat().st_size + 16384  # Kernels are most of so small a file, and it grows by such steps.
    said = gemcut("compile", with_outliers[1], "--size", size, "-o", scratch / "a").stderr
    assert 0.8 * size < (scratch / "a").stat().st_size <= size
    assert float(re.search(r"at (\S+) bits", said)[1]) > 4


@LONG
def test_an_assistant_drafts_for_a_calibrated_model(gemcut, scratch):
    checkpoint = write_talker(scratch / "talker", source=FOLDER / "gemma4_e2b")
    flags = ("--draft", FOLDER / "gemma4_e2b_assistant")
    gemcut("compile", checkpoint, "--quantize", 5, *flags, "-o", scratch / "a")
    gemcut("verify", scratch / "a", "--source", checkpoint, *flags, "--ids", "1,5,9,20")
    run = ("run", scratch / "a", "Hi", "--temp", 0, "--max-tokens", 20)
    assert gemcut(*run).stdout == gemcut(*run, "--no-speculation").stdout


@pytest.mark.parametrize("flag", ["q4_k_m", pytest.param(4.5, marks=LONG)])
def test_qat_weights_stay_on_their_grid(gemcut, scratch, flag):
    model = TinyModel("mistral")
    rng = np.random.default_rng(0)
    for name, values in model.weights.items():
        if name.endswith("_proj.weight"):
            model.weights[name] = (rng.integers(-7, 8, values.shape) / 64).astype(np.float32)
    said = gemcut("compile", talker_of(model, scratch), "--quantize", flag, "-o", scratch / "a").stderr
    assert "quantization-aware training" in said
    assert {encoding for name, encoding in encodings_in(gemcut, scratch / "a").items() if "_proj" in name} == {"q4_0"}


def test_random_weights_need_no_calibration(gemcut, scratch):
    gemcut("compile", FOLDER / "mistral", "--random-weights", "--quantize", 4.25, "-o", scratch / "a")
    assert set(encodings_in(gemcut, scratch / "a").values()) == {"r4"}
    gemcut("bench", scratch / "a", "-p", 8, "-n", 2, "-r", 1)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        *((("--quantize", bits), 2, "from 2.5 to 8") for bits in ("2.4", "8.1", "4,5", "nan", "q4_k")),
        (("--size", "big"), 2, "as in 3GB"),
        (("--size", "1MB", "--quantize", "4"), 2, "excludes"),
        (("--size", "20kB"), 1, "cannot be as small as 20"),
        (("--quantize", "q4_0", "--calibrate", "short"), 2, "nothing would use"),
        (("--quantize", "4", "--calibrate", ""), 2, "empty"),
        (("--size", ""), 2, "empty"),
        (("--quantize", ""), 2, "empty"),
        (("--quantize", "4", "--calibrate", "absent"), 1, "absent"),
        (("--quantize", "4", "--calibrate", "short"), 1, "short has 100 tokens"),
    ],
)
def test_a_request_that_cannot_be_met_leaves_no_file(gemcut, with_outliers, scratch, flags, status, words):
    (scratch / "short").write_text(text_of(100))
    assert words in gemcut.error("compile", with_outliers[1], *flags, "-o", "out", status=status, cwd=scratch)
    assert [path.name for path in scratch.iterdir() if path.is_file()] == ["short"]


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_piped_text_reaches_the_compiler(gemcut, with_outliers, scratch, name):
    arguments = ("compile", with_outliers[1], "-o", scratch / "out")
    assert "error: piped input has 100 tokens" in gemcut.error(
        *arguments, "--quantize", 4, "--calibrate", name, stdin=text_of(100).encode()
    )
    assert "no_such_key" in gemcut.error(*arguments, "--profile", name, stdin=b'{"no_such_key": 1}')


def test_the_size_that_a_refusal_names_can_be_met(gemcut, with_outliers, scratch):
    arguments = ("compile", with_outliers[1], "-o", scratch / "out", "--random-weights", "--size")
    least = gemcut.error(*arguments, "4.5").split("at least ")[1].strip()
    gemcut(*arguments, least)


def test_a_model_without_a_tokenizer_is_refused(gemcut, scratch):
    assert "has no tokenizer" in gemcut.error("compile", FOLDER / "mistral", "--quantize", 4, "-o", scratch / "out")


def test_a_weight_that_is_not_finite_is_named(gemcut, scratch):
    model = TinyModel("mistral")
    model.weights["model.layers.1.mlp.up_proj.weight"][5, 5] = np.nan
    (scratch / "text").write_text(text_of(900))
    flags = ("--quantize", 4, "--calibrate", scratch / "text", "-o", scratch / "out")
    assert "layers.1.mlp.up_proj.weight, which holds a NaN" in gemcut.error(
        "compile", talker_of(model, scratch), *flags
    )


@pytest.mark.parametrize("trouble", [signal.SIGINT, signal.SIGHUP, "full disk"])
def test_trouble_on_the_way_leaves_nothing(gemcut, with_outliers, scratch, trouble):
    temporary, output = scratch / "temporary", scratch / "output"
    temporary.mkdir()
    output.mkdir()
    gemcut.env["TMPDIR"] = str(temporary)
    arguments = ("compile", with_outliers[1], "--quantize", 4, "-o", output / "a")
    if trouble == "full disk":
        error = gemcut.error(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
        assert "cannot write" in error and "set TMPDIR" in error
    else:
        # Under nohup, the child would inherit an ignored signal.
        options = {"stdin": subprocess.DEVNULL, "preexec_fn": lambda: signal.signal(trouble, signal.SIG_DFL)}
        with subprocess.Popen(gemcut.command(*arguments), env=gemcut.env, **options) as process:
            while process.poll() is None and not list(temporary.glob("*/float.gemcut")):
                time.sleep(0.01)
            process.send_signal(trouble)
        assert process.returncode == 130
    assert not [*temporary.iterdir(), *output.iterdir()]
