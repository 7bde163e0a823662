import json

import jsonschema
import pytest

TOOLS = [
    {
        "name": "set_level",
        "parameters": {
            "type": "object",
            "properties": {
                "level": {"type": "integer", "minimum": 0, "maximum": 100},
                "room": {"type": "string", "not": {"const": "attic"}},
            },
            "required": ["level"],
        },
    },
    {"name": "stop"},
]
IMPOSSIBLE = {"name": "never", "parameters": {"properties": {"a": False}, "required": ["a"]}}

ORDER = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "format": "uuid"},
        "placed": {"type": "string", "format": "date"},
        "code": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]+$", "maxLength": 6},
        "note": {"type": ["string", "null"], "minLength": 2},
        "discount": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.25},
        "boxes": {"type": "integer", "multipleOf": 12, "minimum": -30, "maximum": 1000},
        "tags": {"type": "array", "items": {"enum": ["a", "b", 1]}, "uniqueItems": True},
        "parts": {"type": "array", "items": {"$ref": "#"}, "maxItems": 2},
    },
    "required": ["id", "discount"],
    "additionalProperties": {"type": "boolean"},
}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def call(**arguments):
    return compact([{"name": "set_level", "arguments": arguments}])


def test_json_names_the_tools_and_what_is_not_enforced(needle, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([*TOOLS, IMPOSSIBLE]), encoding="utf-16")
    report = needle("check", "--tools", "tools.json", "--json").json()
    assert report["tools"] == ["set_level", "stop"]
    assert report["left_out"] == ["never"]
    assert report["unenforced"] == [
        {"tool": "set_level", "pointer": "/properties/room", "keyword": "not"}
    ]


def test_text_has_a_line_for_each_keyword(needle):
    assert needle("check", "--tools", "-", stdin=json.dumps(TOOLS)).ok().splitlines() == [
        "2 tools: set_level, stop",
        'tool "set_level": /properties/room/not is not enforced while decoding, but checked'
        " afterwards",
    ]


@pytest.mark.parametrize("schema", ["true", "false", "{}", '{"type":"integer"}'])
def test_any_schema_will_do(needle, schema):
    report = needle("check", "--schema", "-", "--json", stdin=schema).json()
    assert (report["tools"], report["unenforced"]) == ([], [])


def test_each_candidate_gets_a_word(needle, tmp_path):
    verdicts = {
        call(room="hall", level=100).encode(): "accept",
        b"[]": "accept",
        call(level=101).encode(): "reject",
        call(level=1, room="attic").encode(): "invalid",
        b"": "reject",
        b"[ ]": "reject",
        b'[{"name":"stop"': "reject",
        call(level=1, room="x").encode().replace(b"x", b"\xff"): "reject",
    }
    (tmp_path / "lines").write_bytes(b"\r\n".join(verdicts))
    arguments = ("check", "--tools", json.dumps(TOOLS), "--candidates", "lines")
    assert needle(*arguments).ok(3).split() == list(verdicts.values())
    assert needle(*arguments, "--json").json(3)["candidates"] == list(verdicts.values())
    assert 'line 4: tool "set_level": /0/arguments/room' in needle(*arguments, "-v").stderr


def test_candidates_that_all_pass_exit_0(needle):
    lines = "".join(compact(value) + "\n" for value in (1e-05, 1e16, -0.0, 1.0, "é😀"))
    assert (
        needle("check", "--schema", "{}", "--candidates", "-", stdin=lines).ok() == "accept\n" * 5
    )


def test_samples_follow_the_seed(needle):
    def sample(seed):
        return needle("check", "--tools", json.dumps(TOOLS), "--sample", 20, "--seed", seed).ok()

    assert len(sample(1).splitlines()) == 20
    assert sample(1) == sample(1) != sample(2)


def test_samples_are_valid_to_pythons_jsonschema(needle):
    lines = needle("check", "--schema", json.dumps(ORDER), "--sample", 500).ok().splitlines()
    formats = jsonschema.FormatChecker(["date", "uuid"])
    validator = jsonschema.Draft202012Validator(ORDER, format_checker=formats)
    samples = [json.loads(line) for line in lines]
    for sample in samples:
        validator.validate(sample)
    assert len(samples) == 500
    assert set(ORDER["properties"]) <= {key for sample in samples for key in sample}


def test_samples_of_the_catalogues_are_valid_to_pythons_jsonschema(needle, shared):
    path = shared / "corpora/catalogues/mcp-github.json"
    validators = {
        tool["name"]: jsonschema.Draft202012Validator(tool["inputSchema"])
        for tool in json.loads(path.read_bytes())["tools"]
    }
    lines = needle("check", "--tools", path, "--sample", 1000).ok().splitlines()
    calls = [one for line in lines for one in json.loads(line)]
    for one in calls:
        validators[one["name"]].validate(one["arguments"])
    assert len({one["name"] for one in calls}) > 80


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        (["--tools", "absent.json"], ["absent.json"]),
        (["--schema", "{}", "--candidates", "absent.jsonl"], ["absent.jsonl"]),
        (["--schema", '{"type":'], ["--schema", "line 1"]),
        (
            ["--tools", '{"name":"t","parameters":{"properties":{"a":{"pattern":"("}}}}'],
            ['tool "t"', "/properties/a/pattern"],
        ),
        (["--schema", '{"properties":{"a\\nb":{"type":1}}}'], ["/type"]),
        (["--tools", json.dumps(IMPOSSIBLE)], ['"never"', "no tool to call"]),
        (["--schema", '{"enum":[]}', "--sample", "1"], ["nothing to sample"]),
    ],
)
def test_bad_input(needle, arguments, mentions):
    needle("check", *arguments).assert_error(1, *mentions)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--tools", "[]", "--schema", "{}"],
        ["--schema", "{}", "--sample", "1", "--candidates", "-"],
        ["--schema", "-", "--candidates", "-"],
    ],
)
def test_bad_usage(needle, arguments):
    needle("check", *arguments).assert_error(2)


def test_millions_of_blank_lines_in_a_tool_list(needle):
    text = ("\n" * 3_000_000).join(["", '{"name":"a"}', '{"name":"b"}', ""])
    assert needle("check", "--tools", "-", "--json", stdin=text).json()["tools"] == ["a", "b"]


def test_a_schema_under_another_key_is_not_taken_for_no_arguments(needle):
    tool = {"name": "f", "arguments": {"type": "object", "properties": {"a": {"type": "string"}}}}
    needle("check", "--tools", json.dumps(tool)).assert_error(1, '"arguments"', '"parameters"')
