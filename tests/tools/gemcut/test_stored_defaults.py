"""The system prompt, chat template and sampling that `compile` stores. Each is held to the same flag of `run`."""

import json

import pytest
from served import CHAT, serving
from talker import MODELS, SOURCE, write_encoder, write_talker

import gemcut as package

SYSTEM = "Sois bref é <eos>"
TEMPLATE = "{% for m in messages %}{{ m.role[:2] }}={{ m.content }}<end_of_turn>{% endfor %}as="
SAMPLING = (
    *("--temp", 1.5, "--top-k", 30, "--top-p", 0.75, "--min-p", 0.125, "--repeat-penalty", 1.25),
    *("--repeat-last-n", 9, "--presence-penalty", 0.5, "--frequency-penalty", 0.25, "--max-tokens", 30),
)
QUESTION = {"role": "user", "content": "Hi"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    (folder / "chat.jinja").write_text(TEMPLATE)
    return folder


@pytest.fixture(scope="module")
def plain(shared_gemcut, artifact, folder):
    """plain(*flags) gives the reply of an artifact that stores nothing, to flags that stand in for what is stored."""

    def reply(*changes):
        flags = {"--system": SYSTEM, "--chat-template": folder / "chat.jinja", "--seed": 3}
        for more in (SAMPLING, changes):
            flags |= dict(zip(more[::2], more[1::2], strict=True))
        return shared_gemcut("run", artifact, "Hi", *(word for flag in flags.items() for word in flag)).stdout[:-1]

    return reply


@pytest.fixture(scope="module")
def stop(plain):
    """A text that first comes late in the reply."""
    whole = plain()
    assert whole.index(whole[20:24]) == 20
    return whole[20:24]


@pytest.fixture(scope="module")
def stored(shared_gemcut, folder, stop):
    flags = ("--system", SYSTEM, "--chat-template", folder / "chat.jinja", *SAMPLING, "--stop", stop)
    said = shared_gemcut("compile", write_talker(folder / "talker"), "-o", folder / "stored.gemcut", *flags).stderr
    assert "it stores a system prompt, a chat template and --temp 1.5 --top-k 30" in said
    return folder / "stored.gemcut"


def test_run_uses_them(gemcut, stored, plain):
    assert gemcut("run", stored, "Hi", "--seed", 3).stdout == plain()[:20] + "\n"


@pytest.mark.parametrize(
    "flag", [("--system", "Be kind"), ("--system", ""), ("--chat-template", "default"), ("--temp", 0), ("--top-k", 2)]
)
def test_a_flag_replaces_one_and_leaves_the_rest(gemcut, stored, plain, flag):
    assert gemcut("run", stored, "Hi", "--seed", 3, "--stop", "~", *flag).stdout[:-1] == plain(*flag) != plain()


def test_the_server_uses_them_unless_a_request_has_its_own(gemcut, stored, plain):
    with serving(gemcut, stored) as server:

        def reply(*messages, **fields):
            return server.post(CHAT, {"messages": messages, "seed": 3} | fields)["choices"][0]["message"]["content"]

        assert reply(QUESTION) == plain()[:20]
        assert reply(QUESTION, stop=[], temperature=0, max_tokens=7) == plain("--temp", 0, "--max-tokens", 7)
        for role in ("system", "developer"):
            assert reply({"role": role, "content": "Be kind"}, QUESTION, stop=[]) == plain("--system", "Be kind")


def test_a_request_may_sample_where_the_default_is_greedy(gemcut, artifact):
    with serving(gemcut, artifact, "--temp", 0) as server:

        def reply(**fields):
            return server.post(CHAT, {"messages": [QUESTION], "seed": 3, "max_tokens": 30} | fields)["choices"]

        assert reply(do_sample=True) == reply(temperature=1) != reply()


def test_the_library_uses_them_unless_it_is_given_its_own(stored, plain):
    with package.load(stored) as model:
        assert model.chat("Hi", seed=3).text == plain()[:20]
    with package.load(stored, chat_template="default") as model:
        assert model.chat("Hi", seed=3, stop=[]).text == plain("--chat-template", "default")


def test_python_stores_them_as_the_command_does(stored, folder, stop):
    numbers = {flag[2:].replace("-", "_"): value for flag, value in zip(SAMPLING[::2], SAMPLING[1::2], strict=True)}
    numbers["temperature"] = numbers.pop("temp")
    texts = {"system": SYSTEM, "chat_template": folder / "chat.jinja", "stop": [stop]}
    output = package.compile(folder / "talker", folder / "python.gemcut", **texts, **numbers)
    assert output.read_bytes() == stored.read_bytes()
    with pytest.raises(TypeError, match="did you mean 'system'"):
        package.compile(folder / "talker", output, sytem="Hi")


def test_a_limit_that_was_stored_says_so_and_can_be_lifted(gemcut, stored):
    run = ("run", stored, "Hi", "--stop", "~")
    assert "cut at the artifact's --max-tokens 30" in gemcut(*run).stderr
    assert "the context of 99 tokens is full" in gemcut(*run, "-n", -1, "-c", 99).stderr
    assert "with its system message" in gemcut.error(*run, "-c", 12)


def test_inspect_shows_them(gemcut, stored, artifact, stop):
    rows = [line.split(None, 1)[1] for line in gemcut("inspect", stored).stdout.splitlines() if "stored:" in line]
    assert rows[0] == f'the system prompt "{SYSTEM}"' and rows[1].startswith(f"a chat template of {len(TEMPLATE)} ")
    assert rows[2] == " ".join(map(str, [*SAMPLING, "--stop", json.dumps(stop, ensure_ascii=False)]))
    described = json.loads(gemcut("inspect", stored, "--json").stdout)["defaults"]
    assert (described["system"], described["chat_template"], described["top_p"]) == (SYSTEM, TEMPLATE, 0.75)
    assert json.loads(gemcut("inspect", artifact, "--json").stdout)["defaults"] == {}


def test_what_could_never_be_used_is_refused_before_compiling(gemcut, checkpoint, scratch):
    output, deaf = scratch / "out.gemcut", scratch / "deaf.jinja"
    deaf.write_text("User: {{ prompt }}")
    for model, flags, status, cause in [
        (checkpoint, ("--top-p", 2), 2, "top-p"),
        (checkpoint, ("--temp", 1, "--random-weights"), 2, "--random-weights"),
        (checkpoint, ("--temp", 1, "--compile-to", "frontend"), 2, "--compile-to"),
        (checkpoint, ("--chat-template", "chatml"), 1, "no chat template named"),
        (checkpoint, ("--chat-template", deaf), 1, "prints nothing"),
        (write_talker(scratch / "brief", source=MODELS / "mistral"), ("--system", "a" * 300), 1, "no chat could start"),
        (write_talker(scratch / "base", template=None), ("--system", "Hi"), 1, "give --chat-template too"),
        (write_encoder(scratch / "encoder"), ("--temp", 1), 1, "is an encoder"),
        (SOURCE, ("--temp", 1), 1, "no tokenizer"),
    ]:
        assert cause in gemcut.error("compile", model, "-o", output, *flags, status=status)
    assert not output.exists()
    assert "give -o" in gemcut.error("compile", checkpoint, "--system", "Hi", status=2)
    (scratch / "chat.jinja").write_text(TEMPLATE)
    gemcut.error(
        "compile", checkpoint, "--chat-template", scratch / "chat.jinja", "-o", scratch / "chat.jinja", status=2
    )
