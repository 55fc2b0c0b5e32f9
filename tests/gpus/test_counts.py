"""What a step of decoding asks of a GPU. The layer drops the dispatches, so these are quick."""

import itertools
from collections import Counter

import pytest
from tiny_models import DEFAULT, TinyModel, with_vocabulary


def decode(on, artifact, tokens=4):
    gpu = on("debian", "idle")
    gpu.bench(artifact, "-p", 0, "-n", tokens)
    return gpu.submissions()


def commands(submission, kind):
    return [command[kind] for command in submission["commands"] if kind in command]


def last_step(submissions):
    return next(one for one in reversed(submissions) if commands(one, "dispatch"))


@pytest.mark.parametrize("quantize", [(), ("--quantize", "q4_0")], ids=["floats", "q4_0"])
@pytest.mark.parametrize(
    ("name", "most", "outside_layers"), [("mistral", 8, 4), ("gemma3", 8, 5), ("gemma4_e2b", 10, 8)]
)
def test_a_dense_layer_takes_few_dispatches_and_barriers(on, for_vulkan, name, most, outside_layers, quantize):
    layers = TinyModel(name).text_config["num_hidden_layers"]
    step = last_step(decode(on, for_vulkan(name, *DEFAULT.flags, *quantize)))
    assert 4 * layers < len(commands(step, "dispatch")) <= most * layers + outside_layers
    # Two more wait for the copies in and out.
    assert len(commands(step, "barrier")) <= most * layers + outside_layers + 2


def test_a_token_allocates_and_records_nothing(on, for_vulkan):
    steps = [one for one in decode(on, for_vulkan("gemma3", *DEFAULT.flags), tokens=300) if commands(one, "dispatch")]
    assert len(steps) == 300
    assert len({(step["allocations"], step["recordings"]) for step in steps}) == 1


def test_each_matrix_goes_to_one_dispatch_of_a_step(on, for_vulkan):
    """tests/backends/gpu has the other half: that a dispatch loads each byte of its matrix once."""
    submissions = decode(on, for_vulkan("mistral", *DEFAULT.flags))
    loads = itertools.takewhile(lambda one: not commands(one, "dispatch"), submissions)
    weights, start, size = [copy for one in loads for copy in commands(one, "copy")][-1]
    bound = Counter(tuple(one) for bindings in commands(last_step(submissions), "dispatch") for one in bindings)
    uses = [
        count
        for (buffer, at, length), count in bound.items()
        if buffer == weights and at < start + size and length > 1024
    ]
    assert uses == [1] * sum(values.ndim == 2 for values in TinyModel("mistral").weights.values())


def test_a_step_reads_back_its_top_k_and_not_the_vocabulary(on, for_vulkan, scratch):
    artifact = for_vulkan(with_vocabulary(TinyModel("mistral"), 20000).save(scratch / "wordy"))
    *_, read_back = commands(last_step(decode(on, artifact)), "copy")
    assert read_back[2] == 4096
