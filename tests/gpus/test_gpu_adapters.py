"""LoRA adapters and the prefix cache on disk, on GPUs."""

import pytest
from served import cached, complete, ids, said, serving
from talker import write_talker
from tiny_adapters import TinyAdapter
from tiny_models import F16_KV_TOLERANCE, FOLDER, TinyModel, assert_close

long = pytest.mark.long


@pytest.mark.parametrize(
    ("gpu", "flags"),
    [
        ("dots", ["--device", "vulkan"]),
        pytest.param("dots", ["--device", "vulkan", "--gpu-layers", "1"], marks=long),
        pytest.param("dots", ["--device", "vulkan,cpu", "--cpu", "native"], marks=long),
        pytest.param("least", ["--device", "vulkan"], marks=long),
        pytest.param("matrices", ["--device", "vulkan"], marks=long),
        pytest.param("interpreted-nvidia", ["--device", "vulkan"], marks=long),
        pytest.param("metal", ["--device", "metal"], marks=long),
    ],
)
def test_adapters_in_one_step_give_pefts_logits_and_pages_survive_a_restart(on, compiled, scratch, gpu, flags):
    model, adapter, device = TinyModel("llama"), TinyAdapter("llama"), on(gpu)
    artifact = compiled(write_talker(scratch / "talker", source=FOLDER / "llama"), "--lora-rank", 16, *flags)
    asked = ["--lora", adapter.folder, "--prefill", len(model.ids) - 3, "--last", len(adapter.results)]
    assert_close(device.logits(artifact, model.ids, *asked, *flags[:2]), adapter.results, F16_KV_TOLERANCE)

    other = TinyAdapter("llama").shuffled(1).save(scratch / "other")
    served = ["--lora", f"other={other}", "--lora", f"own={adapter.folder}", "--cache-dir", scratch / "kv", *flags[:2]]
    prompt, answers = ids(0, 70), []
    for _ in range(2):
        with serving(device.gemcut, artifact, *served) as server:
            answers.append([complete(server, prompt, max_tokens=2, model=name) for name in ("", "other", "own")])
    with serving(device.gemcut, artifact, "--lora", adapter.folder, *flags[:2]) as server:
        assert said(complete(server, prompt, max_tokens=2)) == said(answers[0][2])
    for first, again in zip(*answers, strict=True):
        assert (cached(first), cached(again)) == (0, 64)
        expected = said(first)["logprobs"]["token_logprobs"]
        assert said(again)["logprobs"]["token_logprobs"] == pytest.approx(expected, abs=F16_KV_TOLERANCE)
    assert len({str(said(answer)) for answer in answers[0]}) == 3
