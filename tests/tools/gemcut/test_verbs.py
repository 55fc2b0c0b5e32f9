"""tokenize, logits, perplexity, bench and inspect."""

import json
import random
import re
import statistics
import subprocess

import numpy as np
import pytest
from talker import BOS, RICH_TOKENS, SOURCE, TOKENS, encode, read_logits, write_talker


def ids_of(result):
    return [int(word) for word in result.stdout.split()]


def fields(result):
    return {name: value.strip() for name, value in (line.split(":", 1) for line in result.stdout.splitlines())}


def test_the_program_describes_itself(gemcut):
    assert re.fullmatch(r"gemcut \d+\.\d+\.\d+\n", gemcut("--version").stdout)
    assert "--top-p" in gemcut("run", "--help").stdout
    assert "perplexity" in gemcut(status=2).stderr
    assert "rnu" in gemcut.error("rnu", status=2)


def test_usual_spellings_work(gemcut, checkpoint, artifact):
    assert gemcut("help", "run").stdout == gemcut("run", "--help").stdout
    assert gemcut("help").stdout == gemcut("--help").stdout
    assert "no verb rnu" in gemcut.error("help", "rnu", status=2)
    greedy = gemcut("run", artifact, "Hi", "-n", 9, "--temp", 0).stdout
    assert gemcut("run", artifact, "Hi", "-n", 9, "--temperature", 0, "--device", "CPU").stdout == greedy
    graph = gemcut("compile", checkpoint, "--quantize", "Q4_0", "--kv", "F32", "--compile-to", "frontend").stdout
    assert 'gemcut.quantize = "q4_0"' in graph


def test_do_sample_false_is_greedy_with_a_penalty_on_the_whole_context(gemcut, scratch):
    model = write_talker(scratch / "model", do_sample=False, temperature=5, repetition_penalty=3)
    run = ("run", model, "Hi", "-n", 120)
    assert gemcut(*run).stdout == gemcut(*run, "--temp", 0, "--repeat-last-n", -1).stdout
    assert gemcut(*run).stdout != gemcut(*run, "--repeat-last-n", 64).stdout


@pytest.mark.linux("/dev/full")
def test_output_that_cannot_be_written_is_an_error(gemcut, artifact):
    for arguments in (("tokenize", artifact, "Hi"), ("run", artifact, "Hi")):
        with open("/dev/full", "wb") as full:
            streams = {"stdin": subprocess.DEVNULL, "stdout": full, "stderr": subprocess.PIPE}
            result = subprocess.run(gemcut.command(*arguments), env=gemcut.env, check=False, **streams)
        assert result.returncode == 1 and b"cannot write the output" in result.stderr


def test_tokenize_needs_no_compile(gemcut, checkpoint, artifact, scratch):
    (scratch / "text").write_bytes("\ufeffa é\r\n".encode())
    for model in (checkpoint, artifact):
        assert ids_of(gemcut("tokenize", model, "--file", scratch / "text")) == [BOS, *encode("a é\r\n")]
    assert ids_of(gemcut("tokenize", checkpoint, "--no-bos", stdin=b"<eos>")) == encode("<eos>")
    assert ids_of(gemcut("tokenize", checkpoint, "--no-bos", "--special", "<eos>")) == [TOKENS.index("<eos>")]
    assert "no tokenizer" in gemcut.error("tokenize", SOURCE, "Hi")
    assert not gemcut.cache.exists()


@pytest.mark.parametrize("text", ["[a, b]", "[[aa]]", "[]", "{}", "%%", "++"])
def test_the_parser_reads_no_argument_as_its_own_notation(gemcut, scratch, text):
    checkpoint = write_talker(scratch / "rich", tokens=RICH_TOKENS)
    assert ids_of(gemcut("tokenize", checkpoint, "--no-bos", text)) == list(map(RICH_TOKENS.index, text))
    assert f'"{text}" is one too many' in gemcut.error("tokenize", checkpoint, "first", text, status=2)


def test_tokenize_reads_a_gguf_that_has_only_a_vocabulary(gemcut, shared_data):
    vocabulary = shared_data / "tokenizers" / "gguf" / "ggml-vocab-llama-spm.gguf"
    texts = vocabulary.with_suffix(".gguf.inp").read_bytes().split(b"\n__ggml_vocab_test__\n")[:-1]
    lines = vocabulary.with_suffix(".gguf.out").read_text().splitlines()
    for text, line in list(zip(texts, lines, strict=True))[::-5]:
        assert gemcut("tokenize", vocabulary, "--no-bos", stdin=text).stdout.split() == line.split()


@pytest.mark.parametrize(("ids", "status", "cause"), [("1,x", 2, '"x"'), (",", 2, "empty"), ("1,96", 1, "96")])
def test_logits_refuses_bad_ids_and_writes_nothing(gemcut, artifact, scratch, ids, status, cause):
    assert cause in gemcut.error("logits", artifact, "--ids", ids, "-o", scratch / "out.npy", status=status)
    assert not list(scratch.glob("out.npy*"))


def log_softmax(logits):
    logits = logits.astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.mark.parametrize("size", [33, 600])  # The second takes two slices.
def test_perplexity_scores_the_second_half_of_each_window(gemcut, checkpoint, artifact, scratch, size):
    text = "".join(random.Random(1).choices("abc defg.", k=size * 3 + 9))
    (scratch / "text").write_text(text)
    windows = np.array([BOS, *encode(text)][: size * 2]).reshape(2, size)
    windows[:, 0] = BOS
    targets = windows[:, size // 2 + 1 :].reshape(-1, 1)

    def predictions(*model):
        rows = [read_logits(gemcut, model[0], ids, scratch, *model[1:])[size // 2 : -1] for ids in windows]
        return log_softmax(np.concatenate(rows))

    ours, baseline = predictions(checkpoint, "--quantize", "q4_0"), predictions(artifact)
    loss, baseline_loss = (-np.take_along_axis(rows, targets, 1) for rows in (ours, baseline))
    flags = ("--file", scratch / "text", "--ctx-size", size, "--chunks", 2, "--quantize", "q4_0")
    report = fields(gemcut("perplexity", checkpoint, *flags, "--against", artifact))
    figures = {name: [float(n) for n in re.findall(r"[\d.]+", value)] for name, value in report.items()}

    error = np.exp(loss.mean()) * loss.std(ddof=1) / np.sqrt(loss.size)
    assert figures["perplexity"] == pytest.approx([np.exp(loss.mean()), error], rel=1e-4)
    assert figures["baseline perplexity"][0] == pytest.approx(np.exp(baseline_loss.mean()), rel=1e-4)
    assert figures["ratio"][0] == pytest.approx(np.exp((loss - baseline_loss).mean()), rel=1e-5)
    divergence = (np.exp(baseline) * (baseline - ours)).sum(axis=1).mean()
    assert divergence > 1e-3 and figures["mean KL divergence"][0] == pytest.approx(divergence, abs=2e-6)
    assert figures["top-1 agreement"][0] == pytest.approx(100 * (ours.argmax(1) == baseline.argmax(1)).mean(), abs=0.01)
    assert figures["scored"] == [targets.size, 2, size]
    assert fields(gemcut("perplexity", checkpoint, *flags))["perplexity"] == report["perplexity"]


def test_perplexity_needs_a_whole_window(gemcut, artifact, scratch):
    (scratch / "text").write_text("short")
    error = gemcut.error("perplexity", artifact, "--file", scratch / "text")
    assert "6 tokens" in error and "512" in error


def test_bench_reports_each_repeat_of_each_test(gemcut, artifact):
    tests = json.loads(
        gemcut("bench", artifact, "-p", 20, "-n", 5, "-d", "0,70", "-t", 1, "-r", 3, "-o", "json").stdout
    )
    assert [(t["n_prompt"], t["n_gen"], t["n_depth"]) for t in tests] == [
        (20, 0, 0),
        (0, 5, 0),
        (20, 0, 70),
        (0, 5, 70),
    ]
    for test in tests:
        speeds = [(test["n_prompt"] + test["n_gen"]) * 1e9 / nanoseconds for nanoseconds in test["samples_ns"]]
        assert len(speeds) == 3 and test["samples_ts"] == pytest.approx(speeds, rel=1e-3)
        assert test["avg_ts"] == pytest.approx(statistics.mean(test["samples_ts"]))
        assert test["stddev_ts"] == pytest.approx(statistics.stdev(test["samples_ts"]))


def test_bench_totals_the_rate_and_the_cache_of_sequences_that_decode_together(gemcut, artifact):
    flags = ["-p", 3, "-n", 70, "-d", 130, "-r", 2, "--sequences", "1,8"]
    prefill, alone, together = json.loads(gemcut("bench", artifact, *flags, "-o", "json").stdout)
    assert [test["n_sequences"] for test in (prefill, alone, together)] == [1, 1, 8]
    assert together["samples_ts"] == pytest.approx([8 * 70e9 / ns for ns in together["samples_ns"]], rel=1e-3)
    assert together["kv_global_bytes"] == 8 * alone["kv_global_bytes"] > 0
    assert "tg70 x8 @ d130" in gemcut("bench", artifact, *flags, "--no-warmup").stdout
    gemcut.error("bench", artifact, "--sequences", 0, status=2)


def test_bench_charges_no_test_for_the_cache_of_a_longer_one_at_its_depth(gemcut, artifact):
    def cache_bytes(prompt, generated):
        tests = json.loads(gemcut("bench", artifact, "-p", prompt, "-n", generated, "-d", 60, "-o", "json").stdout)
        return [test["kv_global_bytes"] for test in tests]

    prefill, decode = cache_bytes(150, 2)
    assert [prefill, decode] == cache_bytes(150, 0) + cache_bytes(0, 2)
    assert prefill == 4 * decode > 0


def test_bench_skips_a_test_of_zero_and_refuses_one_that_cannot_fit(gemcut, artifact):
    _, _, row = gemcut("bench", artifact, "-p", 0, "-n", 4, "-d", 9, "-r", 1).stdout.splitlines()
    assert "tg4 @ d9" in row
    gemcut.error("bench", artifact, "-p", 0, "-n", 0, status=2)
    assert "131072" in gemcut.error("bench", artifact, "-d", 131000)


def test_inspect_agrees_on_a_checkpoint_and_its_artifact(gemcut, checkpoint, artifact):
    expected = {
        "family": "gemma3",
        "layers": "7 (1 global, 6 with a window of 8)",
        "hidden size": "32",
        "vocabulary": "96",
        "tokenizer": "96 tokens, with a chat template",
    }
    for model in (checkpoint, artifact):
        assert expected.items() <= fields(gemcut("inspect", model)).items()
    assert not gemcut.cache.exists()


def test_only_check_finds_damaged_weights(gemcut, artifact, scratch):
    assert fields(gemcut("inspect", artifact, "--check"))["checksums"] == "all correct"
    data = bytearray(artifact.read_bytes())
    data[len(data) // 2 + 50_000] ^= 1
    (scratch / "damaged.gemcut").write_bytes(data)
    gemcut("inspect", scratch / "damaged.gemcut")
    assert "checksum of its weights" in gemcut.error("inspect", scratch / "damaged.gemcut", "--check")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu", "model"], "there is no verb rnu; see `gemcut --help`"),
        (["run", "model", "Hi", "--tmp", "0"], "there is no flag --tmp; see `gemcut run --help`"),
        (["serve", "model", "-ngl", "99"], "there is no flag -ngl, as a flag with one dash has one letter; see"),
        (["run", "model", "--raw", "-fa", "on"], "there is no flag -fa, "),
        (["run", "-hf", "owner/repo"], "there is no flag -hf, "),
        (["run", "model", "Why", "is", "it"], 'the argument "is" is one too many; put quotes'),
    ],
)
def test_a_stray_word_is_named(gemcut, arguments, message):
    assert message in gemcut.error(*arguments, status=2)


@pytest.mark.parametrize("words", [["--stop", "-fa", "Hi"], ["--", "-fa"], ["-n8", "Hi"]])
def test_a_value_is_not_taken_for_a_flag_of_several_letters(gemcut, scratch, words):
    assert "absent.gguf" in gemcut.error("run", scratch / "absent.gguf", *words)
