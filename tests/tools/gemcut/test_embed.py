"""embed, and what the other verbs make of an encoder."""

import json

import numpy as np
import pytest
import safetensors.numpy
from talker import BOS, SOURCE, TOKENS, encode, write_encoder

EOS = TOKENS.index("<eos>")
SIZE = 32
LIMIT = 256


@pytest.fixture(scope="module")
def encoder(compiled, tmp_path_factory):
    return compiled(write_encoder(tmp_path_factory.mktemp("encoder") / "model"))


def vectors(result):
    return np.array([json.loads(line) for line in result.stdout.splitlines()], np.float32)


@pytest.fixture
def embed(gemcut, encoder):
    return lambda *arguments, **options: vectors(gemcut("embed", encoder, *arguments, **options)).tolist()


def as_ids(*texts):
    """The flags that give these texts without the tokenizer."""
    return [f"--ids={','.join(map(str, [BOS, *encode(text), EOS]))}" for text in texts]


def test_arguments_lines_and_ids_give_the_same_vectors(embed, scratch):
    texts = ["café", "", "run", " two words ", ""]
    expected = embed(*as_ids(*texts))
    assert np.shape(expected) == (5, SIZE) and len(np.unique(expected, axis=0)) == 4
    assert embed(*texts) == expected
    lines = "".join(text + "\n" for text in texts)
    assert embed(stdin=lines.encode()) == expected
    assert embed(stdin=lines.rstrip("\n").encode()) == expected[:4]
    assert embed(stdin=b"\n") == expected[1:2]
    (scratch / "texts.txt").write_bytes(lines.replace("\n", "\r\n").encode("utf-16"))
    assert embed("--file", scratch / "texts.txt") == expected


def test_an_argument_is_one_text_whatever_it_holds(embed):
    assert embed("[a,b]", "c\nd", "--", "-e", "--ids") == embed(*as_ids("[a,b]", "c\nd", "-e", "--ids"))
    assert embed("[[aa]]", "[]", "++") == embed(*as_ids("[[aa]]", "[]", "++"))
    assert embed("{}") == embed(stdin=b"{}")


def test_json_and_npy_hold_the_same_bits(embed, scratch):
    assert embed("one", "two", "-o", scratch / "out.npy") == []
    saved = np.load(scratch / "out.npy")
    assert saved.dtype == np.float32 and saved.tolist() == embed("one", "two")


def test_many_texts_keep_their_order_and_bits_however_they_are_packed(embed):
    texts = [str(i) * (1 + i % 3) if i % 90 else "long" * 60 for i in range(200)]
    alone = embed(*texts, "--chunk", 1, "--threads", 1)
    assert len(np.unique(alone, axis=0)) == len(set(texts))
    assert embed(*texts, "--threads", 2) == alone
    assert embed(*texts[::-1], "--chunk", 100_000) == alone[::-1]


def test_a_prompt_goes_before_each_text(gemcut, encoder, embed):
    assert embed("a", "b", "--prompt-name", "query") == embed(*as_ids("ask: a", "ask: b"))
    assert embed("a", "--prompt", "own ") == embed(*as_ids("own a"))
    assert "document, query" in gemcut.error("embed", encoder, "a", "--prompt-name", "title")


def test_a_default_prompt_applies_unless_another_is_given(gemcut, embed, scratch):
    model = write_encoder(scratch / "prompted", default_prompt_name="document")
    for flags, text in [((), "text: a"), (("--prompt", ""), "a"), (("--prompt-name", "query"), "ask: a")]:
        assert vectors(gemcut("embed", model, "a", *flags)).tolist() == embed(*as_ids(text))
    assert "document (the default), query" in gemcut("inspect", model).stdout


def test_control_tokens_are_text_unless_asked_for(embed):
    assert embed("a<eos>b") == embed(*as_ids("a<eos>b"))
    assert embed("a<eos>b", "--special") == embed("--ids", f"{BOS},{encode('a')[0]},{EOS},{encode('b')[0]},{EOS}")


def test_fewer_dimensions_are_the_first_ones_at_unit_length(gemcut, encoder, embed):
    whole = embed("one", "two")
    first = np.array(whole)[:, :5]
    np.testing.assert_allclose(
        embed("one", "two", "--dimensions", 5), first / np.linalg.norm(first, axis=1)[:, None], 1e-6
    )
    assert embed("one", "two", "--dimensions", SIZE) == whole
    assert f"have {SIZE}" in gemcut.error("embed", encoder, "one", "--dimensions", SIZE + 1)


def test_a_long_text_is_refused_before_any_output_or_cut_on_request(gemcut, encoder, embed):
    fits = "ab" * (LIMIT // 2 - 1)
    lines = f"{fits}\n\n{fits}c\n".encode()
    refusal = gemcut("embed", encoder, stdin=lines, status=1)
    assert refusal.stdout == ""
    assert f"line 3 of the piped input has {LIMIT + 1} tokens, and the limit is {LIMIT}" in refusal.stderr
    cut = gemcut("embed", encoder, "--truncate", stdin=lines)
    assert vectors(cut).tolist() == embed(*as_ids(fits, "", fits))
    assert "cut 1 of 3" in cut.stderr
    assert embed("abcdef", "--truncate", "--ctx-size", 5) == embed(*as_ids("abc"))
    assert embed(*as_ids("abcdef"), "--truncate", "--ctx-size", 5) == embed(*as_ids("abc"))
    assert "text 2 has 3 tokens" in gemcut.error("embed", encoder, "--ids", "4", "--ids", "4,5,6", "--ctx-size", 2)


def test_bad_input_is_refused_and_leaves_no_file(gemcut, encoder, scratch):
    output, texts = scratch / "out.npy", scratch / "texts.txt"
    texts.write_text("kept\n")
    assert "text 2: token id 96" in gemcut.error("embed", encoder, "--ids", "4", "--ids", "4,96", "-o", output)
    assert "empty" in gemcut.error("embed", encoder, "-o", output)
    assert "line 2" in gemcut.error("embed", encoder, "-o", output, stdin=b"a\n\xff\n")
    for flags in (
        ["--ids", ""],
        ["a", "--ids", "4"],
        ["a", "-f", texts],
        ["-f", texts, "-o", texts],
        ["a", "-o", encoder],
    ):
        gemcut.error("embed", encoder, *flags, status=2)
    assert not output.exists() and texts.read_text() == "kept\n"


def test_text_needs_a_tokenizer(gemcut, compiled):
    assert "no tokenizer" in gemcut.error("embed", compiled(SOURCE.parent / "bert", "--profile", "default"), "a")


def test_vectors_that_are_not_finite_are_an_error(gemcut, scratch):
    model = write_encoder(scratch / "overflowing")
    for name in ("2_Dense", "3_Dense"):
        shape = dict(safetensors.deserialize((model / name / "model.safetensors").read_bytes()))["linear.weight"][
            "shape"
        ]
        safetensors.numpy.save_file({"linear.weight": np.full(shape, 1e30, "f4")}, model / name / "model.safetensors")
    assert "not finite" in gemcut.error("embed", model, "a", "-o", scratch / "out.npy")
    assert not (scratch / "out.npy").exists()


def test_each_kind_of_model_names_the_verb_for_it(gemcut, encoder, artifact, scratch):
    (scratch / "text.txt").write_text("some text")
    for verb, *flags in (
        ["run", "hello"],
        ["bench"],
        ["logits", "--ids", "4", "-o", scratch / "out.npy"],
        ["perplexity", "--file", scratch / "text.txt"],
    ):
        assert "use `gemcut embed`" in gemcut.error(verb, encoder, *flags)
    assert "use `gemcut run`" in gemcut.error("embed", artifact, "hello")


def test_the_wrong_kind_of_checkpoint_is_refused_without_compiling(gemcut, scratch):
    for verb, model, remedy in (
        ("run", write_encoder(scratch / "encoder"), "use `gemcut embed`"),
        ("embed", SOURCE, "use `gemcut run`"),
    ):
        stderr = gemcut(verb, model, "hello", status=1).stderr
        assert remedy in stderr and "compiling" not in stderr.replace(str(model), "")


def test_inspect_describes_an_encoder(gemcut, encoder, scratch):
    for model in (write_encoder(scratch / "encoder"), encoder):
        rows = {
            name: value.strip()
            for name, value in (row.split(":", 1) for row in gemcut("inspect", model).stdout.splitlines())
        }
        assert rows["embedding"] == f"{SIZE} dimensions, normalised"
        assert rows["prompts"] == "document, query"
        assert rows["layers"].split()[0] == "6" and "sampling" not in rows


def test_minilm_agrees_with_sentence_transformers(gemcut, minilm, fixtures):
    texts = json.loads((fixtures / "embeddings" / "texts.json").read_text(encoding="utf-8"))
    expected = np.load(fixtures / "embeddings" / "minilm.npy").astype(np.float64)
    result = gemcut("embed", minilm, "--truncate", "--", *texts)
    assert f"cut 1 of {len(texts)} texts to 256 tokens" in result.stderr
    actual = vectors(result).astype(np.float64)
    lengths = np.linalg.norm(actual, axis=1)
    np.testing.assert_allclose(lengths, 1, 1e-5)
    cosines = (actual * expected).sum(axis=1) / lengths / np.linalg.norm(expected, axis=1)
    print(f"lowest cosine: {cosines.min():.9f}")
    assert cosines.min() >= 0.9999, texts[cosines.argmin()]
