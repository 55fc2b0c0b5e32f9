"""Seeds each target from the fixtures, and fuzzes it under a memory cap. Usage: run.py JOBS SECONDS [TARGET...]

Each target's corpus, log and findings stay in build-fuzz/TARGET. Once a finding is fixed, put it in
tests/fixtures/fuzz/TARGET.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf

ROOT = Path(__file__).resolve().parents[2]
FIXTURES, BUILD = ROOT / "tests/fixtures", ROOT / "build-fuzz"
NEXT_FILE = b"\n--file--\n"
sys.path += [str(ROOT / "tests/models"), str(ROOT / "tests/tools/gemcut")]


def sized(contents, header_bytes=None):
    return struct.pack("<I", len(contents)) + contents[:header_bytes]


def gguf_seeds():
    from gguf_forms import convert
    from tiny_models import TinyModel

    yield from (sized(file.read_bytes()) for file in FIXTURES.glob("tokenizers/*/*.gguf"))
    with tempfile.TemporaryDirectory() as folder:
        for name in ("gemma3", "mistral", "mixtral", "gemma4_e2b", "gemma4_moe", "gpt2"):
            file = convert(TinyModel(name), Path(folder))
            yield sized(file.read_bytes(), gguf.GGUFReader(file).data_offset)


def safetensors_seeds():
    for file in FIXTURES.glob("*/*/model.safetensors"):
        contents = file.read_bytes()
        header = sized(contents, 8 + struct.unpack_from("<Q", contents)[0])
        yield file.with_name("config.json").read_bytes() + NEXT_FILE + header


def tokenizer_seeds():
    settings = {"bos_token": {"content": "<s>"}, "add_bos_token": True, "chat_template": "a", "do_lower_case": True}
    settings["added_tokens_decoder"] = {"3": {"content": "<x>", "special": True, "lstrip": True}}
    for number, name in enumerate(["tokenizer.json", "tokenizer.model", "tekken.json", "vocab.txt"]):
        for file in FIXTURES.glob(f"tokenizers/*/{name}"):
            for more in (b"", NEXT_FILE + json.dumps(settings).encode()):
                yield bytes([number]) + file.read_bytes() + more


def jinja_seeds():
    yield from (source.encode() for source in json.loads((FIXTURES / "templates/language.json").read_text()))
    yield from (file.read_bytes() for file in ROOT.parent.glob("shared/data/templates/*.jinja"))


def schema_seeds():
    from test_json_schema import SCHEMAS

    for schema in SCHEMAS.values():
        yield json.dumps(schema).encode()
        yield json.dumps({"allOf": [{"anyOf": [{"$ref": "#"}, {"const": [1]}]}], "properties": {"a": schema}}).encode()


def calls_seeds():
    yield b'\0\0a<|tool_call>call:f{a:<|"|>b,}<|"|>,c:[1.5e3,true,{d:null}],"e":"\\u00e9"}<tool_call|>b'
    yield b'\1\1<tool_call>\n{"name": "f", "arguments": {"a": [1]}}\n</tool_call>'
    yield b'\2\2[TOOL_CALLS][{"name": "f", "arguments": "{}", "id": "a1b2c3d4e"}]'
    yield b'\3\3[TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]g[ARGS]{}'
    yield b'\4\4[TOOL_CALLS]f[CALL_ID]a1b2c3d4e[ARGS]{"a": 1}'


def manifest_seeds():
    artifact = (FIXTURES / "artifacts/gemma2-v1.gemcut").read_bytes()
    yield artifact[struct.unpack_from("<Q", artifact, 24)[0] :]


def image_seeds():
    artifact = (FIXTURES / "artifacts/gemma2-v1.gemcut").read_bytes()
    yield artifact[artifact.index(b"\x7fELF") :][: 1 << 16]


def picture_seeds():
    yield from (file.read_bytes() for file in FIXTURES.glob("codecs/images/*"))


def sound_seeds():
    yield from (file.read_bytes() for file in FIXTURES.glob("codecs/sounds/*"))


SEEDS = {name.removesuffix("_seeds"): seeds for name, seeds in globals().items() if name.endswith("_seeds")}


def fuzz(target, seconds):
    corpus = BUILD / target / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-rss_limit_mb=2048", "-timeout=20"]
    log = corpus.with_name("log")
    with log.open("w") as output:
        environment = os.environ | {"FUZZ_TARGET": target}
        command = [BUILD / "tests/fuzz-parsers", *limits, corpus]
        status = subprocess.run(command, env=environment, cwd=corpus.parent, stderr=output, check=False).returncode
    print(f"{target}: {log.read_text(errors='replace').splitlines()[-1] if status == 0 else f'FAILED, see {log}'}")
    return status


if __name__ == "__main__":
    jobs, seconds, *targets = sys.argv[1:]
    with ThreadPoolExecutor(int(jobs)) as pool:
        sys.exit(any(list(pool.map(lambda target: fuzz(target, seconds), targets or SEEDS))))
