"""The zip for Windows does what gemcut does on Linux. Those of these tests that need no Linux also run on Windows."""

import json
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
import openai
import pytest
from tiny_models import DEFAULT, FOLDER, TinyEncoder, TinyModel, assert_close, assert_same_bits
from windows_machine import IS_WINE, PATIENCE, ROOT, Windows, needs_linux

pytestmark = pytest.mark.extra

OLD = FOLDER.parent / "artifacts"
TALKER, ENCODER = OLD / "drafter-v1.gemcut", OLD / "encoder-v1.gemcut"
SEEDED = ("--seed", 7, "--temp", 1, "-n", 12)  # The likeliest token is the same whatever the prompt.


@pytest.fixture(scope="module")
def reply(windows: Windows) -> str:
    """The talker's answer to "Héllo"."""
    text = windows("run", TALKER, "Héllo", *SEEDED)
    assert len(text) == 13 and text.endswith("\n")
    return text[:-1]


@needs_linux
def test_it_needs_nothing_installed_and_has_the_licences(windows):
    def table(option: str, name: str, pattern: str) -> set[str]:
        command = ["llvm-readobj-22", option, windows.folder / "bin" / name]
        return set(re.findall(pattern, subprocess.check_output(command, text=True)))

    for name in ("gemcut.exe", "gemcut.dll", "gemcut-codecs.dll"):
        imported = {library.lower() for library in table("--coff-imports", name, r"Name: (\S+)\.dll")}
        assert "kernel32" in imported and imported <= {"advapi32", "kernel32", "msvcrt", "shell32", "ws2_32"}
    linux = subprocess.check_output(["nm", "-D", "--defined-only", ROOT / "build/lib/libgemcut.so"], text=True)
    assert table("--coff-exports", "gemcut.dll", r"Name: (\w+)") == set(re.findall(r" T (gemcut_\w+)", linux))
    licences = {file.stem for file in (windows.folder / "licenses").iterdir()}
    assert {"abseil", "libmicrohttpd", "pcre2", "libzstd", "gcc-mingw-w64-base", "mingw-w64-common"} <= licences
    assert {"libjpeg-turbo", "libpng1.6", "libwebp", "flac", "opus", "mpg123", "libsoxr", "LGPL-2.1"} <= licences


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_old_artifacts_match_transformers(windows, scratch, version):
    model = TinyModel("gemma2")
    logits = windows.logits(OLD / f"gemma2-v{version}.gemcut", model.ids, scratch / "out.npy", "--prefill", 100)
    assert_close(logits, model.logits, DEFAULT.tolerance)


@needs_linux
def test_logits_are_linuxs_bits(windows, compiled, logits_of, quantized_gguf, scratch):
    model = TinyModel("gemma4_e2b")
    for artifact in (TALKER, compiled(model.folder, *DEFAULT.flags), compiled(quantized_gguf("blocks_of_32"))):
        expected = logits_of(artifact, model.ids, "--prefill", 100)
        assert_same_bits(windows.logits(artifact, model.ids, scratch / "out.npy", "--prefill", 100, "-t", 3), expected)


@needs_linux
def test_every_format_of_image_and_sound_gives_linuxs_logits(windows, compiled, shared_gemcut, scratch):
    artifact, files = compiled(FOLDER.parent / "towers/gemma4_e2b"), FOLDER.parent / "codecs"
    images = [files / "images" / name for name in ("progressive.jpg", "palette-trns.png", "lossy-alpha.webp")]
    sounds = [files / "sounds" / name for name in ("stereo.mp3", "stereo.flac", "vorbis.ogg", "opus.ogg")]
    media = [("--image", image) for image in images] + [("--audio", sound) for sound in sounds]
    text = "<|image|>" * len(images) + "<|audio|>" * len(sounds) + "What are these?"
    command = ["logits", artifact, "--text", text, *(word for pair in media for word in pair)]
    shared_gemcut(*command, "-o", scratch / "linux.npy")
    windows(*command, "-o", scratch / "windows.npy")
    assert_close(np.load(scratch / "windows.npy"), np.load(scratch / "linux.npy"), DEFAULT.tolerance)


@needs_linux
def test_a_reply_is_linuxs(windows, shared_gemcut, reply):
    assert reply + "\n" == shared_gemcut("run", TALKER, "Héllo", *SEEDED).stdout
    assert reply + "\n" != shared_gemcut("run", TALKER, "Hello", *SEEDED).stdout


def test_a_prompt_may_be_piped_as_powershell_saves_it(windows, reply):
    assert windows("run", TALKER, *SEEDED, stdin="Héllo\r\n".encode("utf-16")) == reply + "\n"


def test_paths_may_be_long_and_in_any_script(windows, scratch):
    folder = scratch / ("д" * 100) / ("e" * 200) / "模型 😀"
    folder.mkdir(parents=True)
    artifact, model = folder / "编码器.gemcut", TinyEncoder("embedding_gemma")
    shutil.copy(ENCODER, artifact)
    ids = [word for text in model.texts for word in ("--ids", ",".join(map(str, text)))]
    windows("embed", artifact, *ids, "-o", folder / "ベクトル.npy")
    assert_close(np.load(folder / "ベクトル.npy"), model.vectors, DEFAULT.tolerance)
    assert "编码器.gemcut, which belongs to the model" in windows.error(
        "embed", artifact, "a", "-o", artifact, status=2
    )
    assert {file.name for file in folder.iterdir()} == {artifact.name, "ベクトル.npy"}


def test_the_other_verbs(windows, scratch):
    assert re.match(r"cpu +x86_64, [1-9]\d* threads", windows("devices"))
    assert "all correct" in windows("inspect", TALKER, "--check")
    assert json.loads(windows("inspect", FOLDER / "gemma2", "--json"))["family"] == "gemma2"
    assert windows("tokenize", TALKER, "é é").split() == ["1", "5", "4", "5"]
    results = json.loads(windows("bench", OLD / "random-v2.gemcut", "-p", 8, "-n", 2, "-r", 1, "-o", "json"))
    assert [(result["n_prompt"], result["n_gen"]) for result in results] == [(8, 0), (0, 2)]
    windows("profile", TALKER, "-p", 8, "-n", 2, "--no-ceilings", "--trace", scratch / "trace.json")
    assert json.loads((scratch / "trace.json").read_text())["traceEvents"]
    assert "\\AppData\\Local\\gemcut" in windows("cache")


def test_a_prompt_may_start_with_a_slash(windows):
    assert windows("tokenize", TALKER, "/n") == windows("tokenize", TALKER, stdin=b"/n")


@pytest.mark.parametrize("command", [("compile", FOLDER / "gemma2"), ("verify", TALKER)])
def test_a_verb_that_needs_the_compiler_says_so(windows, command):
    assert "needs the compiler, which Windows lacks; run it under WSL" in windows.error(*command)


@pytest.mark.parametrize("command", [("run", FOLDER / "gemma2", "Hi"), ("serve", "a/b")])
def test_a_checkpoint_gets_one_line_on_how_to_compile_it(windows, command):
    line = windows.error(*command)
    assert "WSL" in line and "`gemcut compile MODEL" in line


def test_the_openai_client_talks_to_the_server(windows, reply):
    command = windows.command("serve", TALKER, "--port", 0, "--api-key", "secret")
    group = 0 if IS_WINE else subprocess.CREATE_NEW_PROCESS_GROUP
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=windows.env, encoding="utf-8", creationflags=group, **pipes) as server:
        try:
            found = next(filter(None, (re.search(r"http://127\.0\.0\.1:(\d+)/v1", line) for line in server.stderr)))
            client = openai.OpenAI(base_url=found[0], api_key="secret", max_retries=0)
            asked = {"model": "", "messages": [{"role": "user", "content": "Héllo"}], "temperature": 1, "seed": 7}
            assert client.chat.completions.create(**asked, max_tokens=12).choices[0].message.content == reply
            chunks = client.chat.completions.create(**asked, max_tokens=12, stream=True)
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == reply
            with pytest.raises(openai.AuthenticationError):
                client.with_options(api_key="secreT").chat.completions.create(**asked)
            with pytest.raises(openai.APIStatusError, match="larger than 8 MiB"):
                client.completions.create(model="", prompt="a" * (9 << 20))
            assert "already in use" in windows.error("serve", TALKER, "--port", found[1])
            server.send_signal(signal.SIGINT if IS_WINE else signal.CTRL_BREAK_EVENT)
            assert server.wait(PATIENCE) == 0
            with pytest.raises(ConnectionError):
                socket.create_connection(("127.0.0.1", int(found[1])))
        finally:
            server.kill()


def test_the_manuals_c_program_uses_the_dll(windows, scratch):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/c-api.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    (scratch / "chat.c").write_text(source.replace("Why is the sky blue?", "Why"))
    shutil.copy(TALKER, scratch / "model.gemcut")
    shutil.copy(windows.folder / "bin/gemcut.dll", scratch)
    # On Windows, clang uses Microsoft's headers and linker.
    compiler = ["clang-22", "--target=x86_64-w64-mingw32", "-fuse-ld=lld"] if IS_WINE else ["clang"]
    library: list[str | Path] = ["-I", windows.folder / "include", windows.folder / "lib/gemcut.lib"]
    subprocess.run([*compiler, "chat.c", *library, "-o", "chat.exe"], cwd=scratch, check=True)
    said, _ = windows.run(windows.command(program=scratch / "chat.exe"), cwd=scratch)
    assert said.replace("\r\n", "\n") == windows("run", TALKER, "Why", "--seed", 1, "-n", 40)


@needs_linux
def test_vulkan_matches_transformers(windows, scratch):
    model = TinyModel("mistral")
    logits = windows.logits(OLD / "vulkan-v1.gemcut", model.ids[:4], scratch / "out.npy", "--entry", "decode")
    assert_close(logits, model.logits[:4], DEFAULT.tolerance)
