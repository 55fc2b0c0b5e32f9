"""GPUs that are small, full, old or lost."""

import numpy as np
import pytest
from tiny_models import DEFAULT, TinyModel, assert_close, with_vocabulary

MODEL = TinyModel("mistral")


@pytest.fixture
def artifact(for_vulkan):
    return for_vulkan("mistral", *DEFAULT.flags)


@pytest.fixture
def refusal(on, artifact, scratch):
    """refusal(settings, *flags) gives the error, and what was submitted before it."""

    def refuse(settings, *flags):
        gpu = on("debian", f"idle {settings}")
        error = gpu.gemcut.error("bench", artifact, "-p", 0, "-n", 8, "-r", 1, *flags)
        return error, gpu.submissions()

    return refuse


def bound_sizes(submissions):
    return [size for one in submissions for command in one["commands"] for *_, size in command.get("dispatch", [])]


def test_tables_past_a_binding_and_grids_past_a_limit_are_cut(on, for_vulkan, scratch):
    limit, size = 65536, 3000
    artifact = for_vulkan(with_vocabulary(TinyModel("mistral"), size).save(scratch / "wordy"))
    count = MODEL.config["vocab_size"]
    ids = [token + count * (7 * i % (size // count)) for i, token in enumerate(MODEL.ids[:40])]
    gpu = on("dots", f"binding={limit} allocation={4 * limit} workgroups=3")
    logits = gpu.logits(artifact, ids, "--prefill", 30, "--ctx-size", 64)
    assert_close(logits, MODEL.logits[:40, [i % count for i in range(size)]], DEFAULT.tolerance)
    assert limit // 2 < max(bound_sizes(gpu.submissions())) <= limit


@pytest.mark.long
def test_a_stack_of_experts_past_a_binding_is_cut(on, for_vulkan):
    model, limit = TinyModel("gemma4_moe"), 32768
    assert min(2 * values.size for values in model.weights.values() if values.ndim == 3) > limit
    gpu = on("dots", f"binding={limit}")
    logits = gpu.logits(for_vulkan("gemma4_moe"), model.ids[:60], "--ctx-size", 64, "--chunk", 20, "--prefill", 40)
    assert_close(logits, model.logits[:60], DEFAULT.tolerance)


def test_a_cache_past_a_binding_is_refused_with_its_size_and_the_limit(refusal):
    error, submissions = refusal("binding=20000", "-d", 200)
    assert "KV cache takes" in error and "is 20.0 kB; lower --ctx-size" in error
    assert not submissions


@pytest.fixture
def unwindowed():
    """A model with no window, and a context of 65,536 tokens."""
    model = TinyModel("mistral")
    model.config |= {"sliding_window": None, "max_position_embeddings": 65536}
    return model


def test_lavapipe_before_mesa_25_gets_a_context_that_its_loops_can_finish(on, for_vulkan, unwindowed, scratch):
    arguments = ("logits", for_vulkan(unwindowed.save(scratch / "long")), "--ids", "1,2", "-o", scratch / "out.npy")
    old = on("debian", "idle").gemcut
    notice = old(*arguments).stderr
    assert "the context is 8192 tokens" in notice and "too many for the driver" in notice
    assert "may give wrong results; lower --ctx-size, update to Mesa 25" in old.error(*arguments, "--ctx-size", 8193)
    assert "the context is" not in on("dots", "idle").gemcut(*arguments).stderr


def test_a_window_keeps_any_context_within_the_loops_of_an_old_lavapipe(on, for_vulkan, scratch):
    model = TinyModel("mistral")
    model.config["max_position_embeddings"] = 65536
    gpu = on("debian", "idle")
    gpu.logits(for_vulkan(model.save(scratch / "windowed")), [1, 2])
    assert "the context is" not in gpu.messages


@pytest.mark.parametrize("tier", ["subgroup=8", "no_subgroups threads=128 shared=16384"])
def test_attention_loops_at_most_8_times_for_a_key_of_the_widest_head(on, for_vulkan, unwindowed, scratch, tier):
    keys, width = 256, 512
    unwindowed.config |= {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": width}
    for name, values in unwindowed.weights.items():
        if "self_attn" in name:
            unwindowed.weights[name] = np.resize(values, (64, width) if "o_proj" in name else (width, 64))
    artifact = for_vulkan(unwindowed.save(scratch / "wide"), "--profile", "precise")
    gpu = on("interpreted-plain", f"{tier} rounds={8 * keys}")
    assert np.isfinite(gpu.logits(artifact, [1] * keys, "--ctx-size", keys, "--prefill", keys - 1)).all()


def test_too_little_memory_is_refused_before_loading(refusal):
    error, submissions = refusal("", "--gpu-memory", "100kB")
    assert "the model needs" in error and "has 100.0 kB free; lower --ctx-size" in error
    assert not submissions


@pytest.mark.parametrize("allocations", [0, 1, 2, 3])
def test_memory_that_another_program_took_meanwhile_is_an_error(refusal, allocations):
    assert "had too little memory to allocate" in refusal(f"full_after={allocations}")[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [("shared=1024", "bytes of shared memory, where the limit is 1024"), ("vulkan_1_1", "gemcut needs 1.2")],
)
def test_a_gpu_that_lacks_something_is_refused_at_load(refusal, settings, cause):
    error, submissions = refusal(settings)
    assert cause in error
    assert not submissions


@pytest.mark.parametrize("submissions", [0, 5], ids=["loading", "decoding"])
@pytest.mark.parametrize(("fault", "cause"), [("lost_after", "was lost"), ("hangs_after", "gave no answer in")])
def test_a_lost_gpu_is_an_error(refusal, fault, cause, submissions):
    assert cause in refusal(f"{fault}={submissions}")[0]


def test_a_submissions_work_is_bounded_as_the_context_grows(on, for_vulkan):
    rows, heads, head_size, budget = 512, 8, 16, 2**30
    artifact = for_vulkan("gemma3", *DEFAULT.flags)
    counts = {}
    for depth in (4096, 32768):
        gpu = on("interpreted-plain", "idle")
        gpu.bench(artifact, "-p", rows, "-n", 0, "-d", depth)
        submissions = gpu.submissions()
        starts = [i for i, one in enumerate(submissions) if "copy" in one["commands"][0] and len(one["commands"]) > 2]
        counts[depth] = len(submissions) - starts[-1]
        # The multiply-adds of its one global layer.
        assert counts[depth] * budget >= 2 * rows * depth * heads * head_size
    assert counts[32768] > 2 * counts[4096]
