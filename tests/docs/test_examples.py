"""Runs the examples in the README and docs/, with tiny checkpoints under the names that they use."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from media_requests import MEDIA, TOWERS
from served import write_long_talker
from server_process import Server
from talker import MODELS, RICH_TOKENS, write_encoder
from tiny_adapters import TinyAdapter

ROOT = Path(__file__).resolve().parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]}
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def stand_ins(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    hot = {"temperature": 50, "suppress_tokens": [RICH_TOKENS.index("<think>")]}  # Any reply soon ends by chance.
    talker = write_long_talker(folder / "MODEL", tokens=RICH_TOKENS, **hot)
    e2b = write_long_talker(folder / "model.gguf", source=MODELS / "gemma4_e2b", **hot)
    links = {
        talker: [
            SMOLLM2,
            "gemma-3-4b-it-Q4_K_M.gguf",
            "my-model",
            "owner/model-GGUF",
            "owner/model-GGUF:q8_0",
            "gemma3:4b",
        ],
        e2b: ["google/gemma-4-E2B-it"],
        MODELS / "gemma4_e2b_assistant": ["google/gemma-4-E2B-it-assistant", "mtp-model.gguf"],
        write_encoder(folder / "ENCODER"): [MINILM],
        TOWERS / "gemma4_e2b": ["MULTIMODAL", "HuggingFaceTB/SmolVLM-256M-Instruct"],
        MEDIA / "tall.jpg": ["cat.jpg", "photo.jpg"],
        ROOT / "tests/fixtures/rerankers/tiny": ["cross-encoder/ms-marco-MiniLM-L6-v2"],
    }
    for target, names in links.items():
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).symlink_to(target)
    for name in ("notes.txt", "text.txt", "passages.txt"):
        (folder / name).write_text("One line.\nAnother.\n")
    for name in ("wiki.test.raw", "corpus.txt"):
        (folder / name).write_text("Some words. " * 200)
    adapter = TinyAdapter("gemma3")
    adapter.config["base_model_name_or_path"] = "MODEL"
    adapter.save(folder / "my-adapter")
    (folder / "requests.jsonl").write_text(*blocks("batch.md", "json"))
    subprocess.run(["gemcut", "compile", "MODEL", "-o", "model.gemcut"], cwd=folder, env=installed.env, check=True)
    return folder


@pytest.fixture
def shell(installed, stand_ins, tmp_path):
    """Runs a command in a copy of those files, and gives its output."""
    shutil.copytree(stand_ins, tmp_path, symlinks=True, dirs_exist_ok=True)

    def run(command, typed=b"Hello"):
        options = {"cwd": tmp_path, "env": installed.env, "input": typed, "stdout": subprocess.PIPE}
        return subprocess.run(["bash", "-ec", command], check=True, **options).stdout.decode()

    return run


@pytest.fixture
def answer(shell):
    """The command line's, to the request that the examples in C, Python and Go make."""
    text = shell("gemcut run model.gemcut 'Why is the sky blue?' --seed 1 --max-tokens 40", b"")
    assert len(text) > 10
    return text


def test_c_gives_the_command_lines_tokens_however_it_is_linked(shell, answer, tmp_path):
    (source,), (command,), (project,) = (blocks("c-api.md", language) for language in ("c", "sh", "cmake"))
    (tmp_path / "chat.c").write_text(source)
    assert shell(command) == answer
    assert (
        shell(
            "cc -std=c99 -Wall -pedantic -Werror -static chat.c $(pkg-config --static --cflags --libs gemcut); ./a.out"
        )
        == answer
    )
    for library in ("gemcut::gemcut", "gemcut::static"):
        (tmp_path / "CMakeLists.txt").write_text(project.replace("gemcut::gemcut", library))
        assert shell("(cmake -B out . && cmake --build out) >log; env -u LD_LIBRARY_PATH out/chat") == answer


def test_python_gives_the_command_lines_tokens(shell, answer, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(blocks("python.md", "python") + blocks("README.md", "python")))
    printed = shell(f"PYTHONPATH={shlex.quote(str(ROOT / 'build/python'))} {shlex.quote(sys.executable)} examples.py")
    assert printed.startswith(answer) and re.search(r"(true|false) after [1-9]", printed)


@pytest.mark.extra
def test_go_gives_the_command_lines_tokens(shell, answer, tmp_path):
    (tmp_path / "main.go").write_text(*blocks("go.md", "go"))
    assert shell(blocks("go.md", "sh")[0].replace("PATH", shlex.quote(str(ROOT)))) == answer


def ask(shell, server, curl):
    return json.loads(shell(curl.replace("8080", str(server.port)) + " -sf --noproxy '*'"))


def test_the_servers_examples(shell, installed, stand_ins, tmp_path):
    serve, *curls = "".join(blocks("serving.md", "sh")).splitlines()[:3]
    with Server([*serve.split()[:2], stand_ins / serve.split()[2]], installed.env) as server:
        plain, constrained = (ask(shell, server, curl)["choices"][0] for curl in curls)
        (tmp_path / "client.py").write_text(blocks("serving.md", "python")[0].replace("8080", str(server.port)))
        assert shell(f"NO_PROXY='*' {shlex.quote(sys.executable)} client.py").endswith("\n")
    assert plain["finish_reason"] == "stop"
    assert isinstance(json.loads(constrained["message"]["content"]), bool)


def test_the_example_of_a_tool_call(shell, gemcut, smollm2):
    with Server([gemcut.program, "serve", SMOLLM2], gemcut.env) as server:
        message = ask(shell, server, blocks("serving.md", "sh")[1].splitlines()[1])["choices"][0]["message"]
    assert [call["function"]["name"] for call in message["tool_calls"]] == ["clock"]


def test_the_examples_of_embedding_and_reranking(shell, installed, stand_ins):
    serve, *curls = blocks("embeddings.md", "sh")[1].splitlines()
    with Server([*serve.split()[:2], *(stand_ins / name for name in serve.split()[2:])], installed.env) as server:
        # A model that is given by its path goes by the last part.
        vectors, scores = (ask(shell, server, re.sub(r'("model": ")[^/]+/', r"\1", curl)) for curl in curls)
    assert len(vectors["data"]) == len(scores["results"]) == 2


def test_the_profile_file(shell, tmp_path):
    (tmp_path / "profile.json").write_text(*blocks("command-line.md", "json"))
    assert "plain prefill" in shell("gemcut inspect MODEL --profile profile.json")


@pytest.mark.long
def test_the_debugging_case(gemcut, smollm2, scratch):
    lines, for_page = (block.splitlines() for block in blocks("debugging.md", "console"))
    script = "\n".join(line[2:] for line in lines if line.startswith("$ "))
    env = gemcut.env | {"PATH": f"{gemcut.program.parent}:{gemcut.env['PATH']}"}
    result = subprocess.run(["bash", "-ec", script], cwd=scratch, env=env, input="", capture_output=True, text=True)
    shown = [line for line in lines if line.startswith(("I am", "WRONG", "  value", "  where"))]
    assert len(shown) == 4 and set(shown) <= set(result.stdout.splitlines()), result
    # Without -e, since `verify` exits with 1 at the fault. The first line sets MODEL.
    script = "\n".join(line[2:] for line in [lines[0], *for_page])
    subprocess.run(["bash", "-c", script], cwd=scratch, env=env, input=b"", check=True)
    assert shown[1] in (scratch / "page.html").read_text()


# These build gemcut, need a peer or transformers, or run until they are stopped. Other tests cover what they can.
ELSEWHERE = (
    "make ",
    "cmake ",
    "tools/",
    ".venv/",
    "build/bin/",
    "llama-",
    "serve run",
    "gemcut serve",
    "curl ",
    "cc ",
    "tar ",
    "gemcut-gpu-kit/",
    "go ",
)
IN_PLACE = {"[PROMPT]": "Hello", "vulkan:1": "vulkan:0", "git diff": "echo a", "remove NAME": "remove --all"}
IN_PLACE |= {"MODEL --tower": "MULTIMODAL --tower", "gemma.gemcut --image": "MULTIMODAL --image"}
IN_PLACE |= {" PROGRAM ": " gemcut run MODEL Hello "}
IN_PLACE |= {"--ctx-size 16384": "--ctx-size 8192"}  # Lavapipe before Mesa 25 is refused a longer one.


def commands(page):
    lines = [line.strip() for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    return [line for line in lines if not line.startswith(ELSEWHERE)]


@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_succeeds(shell, page):
    for command in commands(page):
        for written, run in IN_PLACE.items():
            command = command.replace(written, run)
        shell(command)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        file = PAGES[page].parent / (target or page)
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target
