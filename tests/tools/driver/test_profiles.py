"""A profile file chooses how each entry point is compiled."""

import json
import re

import pytest
from tiny_models import F32_TOLERANCE, FOLDER, TinyModel, assert_close

FUSIONS = ["fuse_norms", "fuse_attention", "fuse_linears", "fuse_prologues", "fuse_epilogues"]
CHECKPOINT = FOLDER / "gemma"


def entry_points(gemcut, folder, profile):
    """Each entry point's ops after the last fusion, without the line that records the profile's choices."""
    file = folder / "profile.json"
    file.write_text(json.dumps(profile))
    gemcut("compile", CHECKPOINT, "-o", folder / "out", "--quantize", "q8_0", "--profile", file, "--dump-ir", folder)
    (dump,) = folder.glob("*-fuse-prologues.mlir")
    bodies = dict(re.findall(r"^  func\.func @(\w+)[^\n]*\n(.*?)^  }", dump.read_text(), re.MULTILINE | re.DOTALL))
    assert set(bodies) == {"prefill", "decode"}
    return bodies


def recorded_profile(gemcut, artifact):
    return json.loads(re.search(r"^profile: +(.*)", gemcut("inspect", artifact).stdout, re.MULTILINE)[1])


@pytest.fixture(scope="module")
def unchanged(shared_gemcut, tmp_path_factory):
    return entry_points(shared_gemcut, tmp_path_factory.mktemp("unchanged"), {})


@pytest.mark.parametrize(
    ("entry", "switch", "value"),
    [
        ("prefill", "activations", "f32"),
        ("decode", "fuse_norms", False),
        ("prefill", "fuse_attention", False),
        ("decode", "fuse_linears", False),
        ("prefill", "fuse_prologues", False),
        ("decode", "fuse_epilogues", False),
    ],
)
def test_a_switch_changes_only_its_entry_point(gemcut, scratch, unchanged, entry, switch, value):
    bodies = entry_points(gemcut, scratch, {entry: {switch: value}})
    assert [name for name in bodies if bodies[name] != unchanged[name]] == [entry]


def test_a_windows_file_changes_only_what_it_names_in_its_base(gemcut, scratch):
    profile = {"name": "réglé", "decode": {"fuse_norms": True}, "base": "precise"}
    file = scratch / "mon profil.json"
    file.write_text(json.dumps(profile, indent=2, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")
    gemcut("compile", CHECKPOINT, "-o", scratch / "out.gemcut", "--profile", file)
    precise = {"activations": "f32"} | dict.fromkeys(FUSIONS, False)
    expected = {"name": "réglé", "kv": "f32", "prefill": precise, "decode": precise | {"fuse_norms": True}}
    assert recorded_profile(gemcut, scratch / "out.gemcut") == expected


def test_fused_decode_reads_the_cache_of_unfused_prefill(gemcut, logits_of, scratch):
    model = TinyModel("gemma2")
    file, artifact = scratch / "profile.json", scratch / "out.gemcut"
    file.write_text(json.dumps({"kv": "f16", "prefill": dict.fromkeys(FUSIONS, False)}))
    gemcut("compile", model.folder, "-o", artifact, "--profile", file, "--kv", "f32")
    recorded = recorded_profile(gemcut, artifact)
    assert recorded["kv"] == "f32"
    assert all(recorded["decode"][fusion] and not recorded["prefill"][fusion] for fusion in FUSIONS)
    assert_close(logits_of(artifact, model.ids, "--prefill", 70), model.logits, F32_TOLERANCE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"base": "fast"}', 'base is "fast"; use "default" or "precise"'),
        ('{"name": 3}', "name is 3; use a string"),
        ('{"kv": "q8_0"}', 'kv is "q8_0"; use "f16" or "f32" or "int8" or "fp8"'),
        ('{"decoder": {}}', 'unknown key "decoder"; use name, base, kv, prefill, decode'),
        ('{"decode": true}', "decode is true; use an object"),
        ('{"decode": {"activations": 8}}', 'decode.activations is 8; use "int8" or "f32"'),
        ('{"prefill": {"fuse_norms": "no"}}', 'prefill.fuse_norms is "no"; use true or false'),
        ('{"prefill": {"fuse_norm": false}}', 'unknown key "fuse_norm"; use activations, fuse_norms'),
        ('{\n"kv" "f32"}', "syntax error at line 2"),
        ("[]", "not an object"),
    ],
)
def test_a_bad_value_is_named_with_its_file(gemcut, scratch, text, message):
    file = scratch / "profile.json"
    file.write_text(text)
    error = gemcut.error("compile", CHECKPOINT, "-o", scratch / "out.gemcut", "--profile", file)
    assert str(file) in error and message in error
    assert not list(scratch.glob("out*"))


def test_an_unknown_profile_lists_the_known_ones(gemcut, scratch):
    error = gemcut.error("compile", CHECKPOINT, "-o", scratch / "out.gemcut", "--profile", "fast")
    assert "fast" in error and "default, precise" in error
