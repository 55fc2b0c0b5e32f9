"""`gemcut run --json-schema`, judged by an independent validator."""

import json

import jsonschema
import pytest
from talker import RICH_TOKENS, write_talker

SCHEMAS = {
    "object": {
        "properties": {
            "a": {"type": "string", "minLength": 2, "maxLength": 5},
            "b": {"type": ["integer", "null"], "minimum": -17, "exclusiveMaximum": 230},
            "c": {"enum": ["x", 1.5, True]},
        },
        "required": ["b", "c"],
        "additionalProperties": False,
    },
    "formats": {
        "prefixItems": [{"format": "date"}, {"format": "uuid"}, {"format": "ipv4"}, {"pattern": "^[a-c]{2}-\\d+?x$"}],
        "items": False,
        "minItems": 4,
    },
    "references": {
        "$defs": {"share": {"type": "number", "minimum": 0.25, "maximum": 0.5}},
        "items": {"oneOf": [{"$ref": "#/$defs/share"}, {"type": "boolean"}]},
        "minItems": 1,
        "maxItems": 3,
    },
}


@pytest.fixture(scope="module")
def json_talker(compiled, tmp_path_factory):
    return compiled(
        write_talker(
            tmp_path_factory.mktemp("json") / "talker",
            tokens=RICH_TOKENS,
            suppress_tokens=[RICH_TOKENS.index("<think>")],
        )
    )


@pytest.mark.parametrize("name", SCHEMAS)
def test_random_tokens_satisfy_the_schema(gemcut, json_talker, name):
    flags = ("--json-schema", json.dumps(SCHEMAS[name]), "--temp", 5)
    replies = {gemcut("run", json_talker, "Hi", *flags, "--seed", seed).stdout for seed in range(12)}
    assert len(replies) > 6
    for reply in replies:
        jsonschema.validate(json.loads(reply), SCHEMAS[name], format_checker=jsonschema.FormatChecker())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_may_be_in_a_file(gemcut, json_talker, scratch, encoding):
    (scratch / "schema.json").write_text('{\r\n"const": "é"\r\n}\r\n', encoding)
    assert json.loads(gemcut("run", json_talker, "Hi", "--json-schema", scratch / "schema.json").stdout) == "é"


def test_a_keyword_that_cannot_be_enforced_is_named_before_the_model_is_read(gemcut):
    assert '"contains"' in gemcut.error("run", "no such model", "Hi", "--json-schema", '{"contains": {}}')
