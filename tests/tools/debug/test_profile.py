"""gemcut profile. Its counts are tested, and its times only for adding up."""

import json

import pytest
from tiny_models import FOLDER, TinyModel

LLAMA = FOLDER / "llama"


def profiled(gemcut, *arguments):
    return json.loads(gemcut("profile", *arguments, "--json").stdout)


def test_counts_follow_from_the_config(shared_gemcut):
    model = TinyModel("llama")
    config = model.config
    (decode,) = profiled(shared_gemcut, LLAMA, "-p", 0, "-n", 2, "-d", 10, "--no-ceilings")["entries"]
    in_layers = sum(values.size for name, values in model.weights.items() if "_proj" in name)
    head = config["vocab_size"] * config["hidden_size"]
    for_a_key = 2 * config["num_hidden_layers"] * config["hidden_size"]
    assert decode["total"]["multiply_adds"] == 2 * (in_layers + head) + (11 + 12) * for_a_key
    tensors = json.loads(shared_gemcut("inspect", LLAMA, "--dispatches", "--json").stdout)["targets"][0]["tensors"]
    assert 1 < decode["total"]["bytes"] / (2 * sum(tensor["bytes"] for tensor in tensors)) < 1.1  # Two steps.


def test_every_grouping_adds_up_to_the_whole(shared_gemcut):
    report = profiled(shared_gemcut, FOLDER / "gemma4_moe", "-p", 40, "-n", 3, "--chunk", 16)
    assert [(entry["name"], entry["steps"]) for entry in report["entries"]] == [("prefill", 3), ("decode", 3)]
    (most,) = report["ceilings"].values()
    for entry in report["entries"]:
        total = entry["total"]
        assert 0 < total["seconds"] <= entry["seconds"]
        assert total["share_of_bandwidth"] == pytest.approx(total["bytes"] / total["seconds"] / most["bytes"])
        for group in ("dispatches", "kinds", "layers"):
            for key in ("seconds", "bytes", "multiply_adds"):
                assert sum(row[key] for row in entry[group]) == pytest.approx(total[key])


def test_a_trace_has_each_dispatch_inside_its_step(shared_gemcut, scratch):
    text = shared_gemcut("profile", LLAMA, "-p", 8, "-n", 2, "--no-ceilings", "--trace", scratch / "trace.json").stdout
    assert "decode: 2 tokens in 2 steps" in text and "layer 1" in text and "linear.silu.mul" in text
    slices = [event for event in json.loads((scratch / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert [event["name"] for event in slices if event["cat"] == "step"] == ["prefill", "decode", "decode"]
    for event in slices:
        if event["cat"] == "step":
            step, reached = event, event["ts"]
        else:
            assert reached <= event["ts"] <= event["ts"] + event["dur"] <= step["ts"] + step["dur"]
            reached = event["ts"] + event["dur"]


def test_an_encoder_has_one_entry_point(shared_gemcut):
    (embed,) = profiled(shared_gemcut, FOLDER / "bert", "-p", 20, "--no-ceilings")["entries"]
    assert (embed["name"], embed["tokens"]) == ("embed", 20)
    assert "leave out -n" in shared_gemcut.error("profile", FOLDER / "bert", "-n", 2, status=2)


def test_an_artifact_of_the_first_release_has_times_and_bytes(gemcut, fixtures):
    (entry,) = profiled(gemcut, fixtures / "artifacts" / "gemma2-v1.gemcut", "-p", 4, "-n", 0)["entries"]
    assert entry["total"]["share_of_bandwidth"] > 0 and entry["total"]["share_of_peak"] is None


@pytest.mark.parametrize("cpu", ["avx512", "avx512bw", "avxvnni", "neon", "neon-i8mm", "portable"])
def test_probes_compile_for_every_instruction_set(gemcut, scratch, cpu):
    gemcut.program = gemcut.program.with_name("gemcut-compile")
    gemcut("--probes", "--cpu", cpu, "-o", scratch / "probes.gemcut")
    assert b"kernel.integers" in (scratch / "probes.gemcut").read_bytes()


def test_too_many_tokens_are_refused(shared_gemcut):
    assert "lower -p, -n or -d" in shared_gemcut.error("profile", LLAMA, "-p", 10**8)
