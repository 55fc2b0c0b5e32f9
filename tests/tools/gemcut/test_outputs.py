"""What an output may replace."""

import shutil
import subprocess

import pytest
from talker import write_encoder
from tiny_models import FOLDER, TinyAssistant

GRAPH = ("--compile-to", "remove-duplicates")


@pytest.fixture
def spares(gemcut):
    """spares(file, *arguments) gives the error of a command that must leave the file as it was."""

    def run(file, *arguments, status=2):
        before = file.read_bytes()
        error = gemcut.error(*arguments, status=status)
        assert file.read_bytes() == before
        return error

    return run


def test_no_file_of_the_model_however_either_is_named(spares, checkpoint, artifact, scratch):
    config, encoder = checkpoint / "config.json", write_encoder(scratch / "encoder")
    (scratch / "link.npy").symlink_to(config)
    blob = (checkpoint / "tokenizer.json").rename(scratch / "blob")
    (checkpoint / "tokenizer.json").symlink_to(blob)
    for file, command in [
        (config, ("compile", checkpoint, "-o")),
        (config, ("logits", next(checkpoint.glob("*.safetensors")), "--ids", 1, "-o")),
        (scratch / "link.npy", ("logits", checkpoint, "--ids", 1, "-o")),
        (blob, ("inspect", config, "--html")),
        (encoder / "1_Pooling" / "config.json", ("embed", encoder, "Hi", "-o")),
        (artifact, ("profile", artifact, "--trace")),
    ]:
        assert "belongs to the model" in spares(file, *command, file)


def test_no_file_of_a_draft_or_of_a_repository(gemcut, spares, checkpoint, scratch):
    config = TinyAssistant("gemma4_e2b").save(scratch / "aide") / "config.json"
    assert "belongs" in spares(
        config, "logits", FOLDER / "gemma4_e2b", "--draft", config.parent, "--ids", 1, "-o", config
    )
    repository, commit = scratch / "huggingface/hub/models--example--talker", "0123456789" * 4
    config = shutil.copytree(checkpoint, repository / "snapshots" / commit) / "config.json"
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    assert "belongs" in spares(config, "logits", "example/talker", "--ids", 1, "-o", config)


def test_no_other_input(gemcut, spares, checkpoint, scratch):
    file, encoder = scratch / "input.json", write_encoder(scratch / "encoder")
    file.write_text('{"kv": "f32"}')
    for command in [
        ("compile", checkpoint, "--profile", file, "-o"),
        ("compile", checkpoint, "--compile-from", file, "-o"),
        ("logits", checkpoint, "--profile", file, "--ids", 1, "-o"),
        ("inspect", checkpoint, "--timings", file, "--html"),
        ("embed", encoder, "--file", file, "-o"),
    ]:
        assert "this command reads" in spares(file, *command, file)
    with file.open() as texts:
        piped = subprocess.run(gemcut.command("embed", encoder, "-o", file), stdin=texts, env=gemcut.env, check=False)
    assert piped.returncode == 2 and file.read_text() == '{"kv": "f32"}'


def test_no_file_of_another_model(spares, checkpoint, artifact, scratch):
    other, compiled = write_encoder(scratch / "other"), shutil.copy(artifact, scratch / "compiled")
    (other / "README.md").write_text("Mine")
    for file in (other / "config.json", other / "README.md", other / "1_Pooling" / "config.json"):
        assert "another model" in spares(file, "logits", checkpoint, "--ids", 1, "-o", file)
    for verb, *flags in (("logits", "--ids", 1, "-o"), ("inspect", "--html"), ("compile", *GRAPH, "-o")):
        assert "is a compiled model" in spares(compiled, verb, checkpoint, *flags, compiled)


def test_no_new_file_that_a_model_would_be_read_from(gemcut, checkpoint, artifact):
    (checkpoint / "generation_config.json").unlink()
    for name in ("chat_template.jinja", "generation_config.json", "adapter_config.json", "model.safetensors"):
        assert "part of the model" in gemcut.error("logits", artifact, "--ids", 1, "-o", checkpoint / name, status=2)
        assert not (checkpoint / name).exists()


def test_an_earlier_result_is_replaced_and_keeps_its_mode(gemcut, checkpoint):
    output = checkpoint / "graph.mlir"
    output.write_text("old")
    output.chmod(0o640)
    gemcut("compile", checkpoint, *GRAPH, "-o", output)
    assert "func.func" in output.read_text() and output.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["index.md", "index.json", "01-remove-duplicates.mlir"])
def test_a_dump_replaces_only_what_a_dump_wrote(gemcut, spares, checkpoint, scratch, name):
    file, command = scratch / "ir" / name, ("compile", checkpoint, *GRAPH, "--dump-ir", scratch / "ir")
    file.parent.mkdir()
    file.write_text("mine")
    assert "did not write" in spares(file, *command, status=1)
    file.unlink()
    gemcut(*command)
    file.chmod(0o600)
    gemcut(*command)
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text("edited")
    assert "was edited" in spares(file, *command, status=1)


def test_a_dump_keeps_the_graph_that_it_goes_on_from(gemcut, checkpoint, scratch):
    gemcut("compile", checkpoint, *GRAPH, "--dump-ir", scratch / "ir")
    graph = scratch / "ir" / "01-remove-duplicates.mlir"
    gemcut("compile", checkpoint, "--compile-from", graph, *GRAPH, "--dump-ir", scratch / "ir")
    assert sorted(file.name for file in graph.parent.glob("*.mlir")) == ["00-remove-duplicates.mlir", graph.name]


def test_saved_tensors_replace_only_their_like(gemcut, spares, checkpoint, scratch):
    command = ("verify", checkpoint, "--tensors", "lm_head", "--save", scratch / "saved")
    gemcut(*command, "--ids", "1,2")
    gemcut(*command, "--ids", "3", "--decode", 0)
    assert (scratch / "saved" / "ids.txt").read_text() == "3\n"
    (scratch / "saved" / "lm_head.npy").write_text("from transformers")
    assert "would replace" in spares(scratch / "saved" / "lm_head.npy", *command, status=1)
