"""How tools are shown to the model, and how its calls come back."""

import json
import struct

import jsonschema
import pytest
from chat import (
    ARCHIVES,
    CASES_FILE,
    CHECKPOINTS,
    LIGHT,
    LIGHT_CALLS,
    TOOLS,
    ask,
    batch,
    compact,
    show_prompt,
)
from model_files import DATA
from server import serving

GENERATED = DATA / "reports/tools"
STRING, NULL = {"type": "string"}, {"type": "null"}


def shown(needle, tools, *flags, model="demo"):
    text = show_prompt(needle, "x", "--tools", compact(tools), *flags, model=model)["text"]
    return text[text.index("<tools>") + 7 : text.index("</tools>")]


def with_property(schema, **more):
    return {"type": "object", "properties": {"a": schema}} | more


@pytest.mark.parametrize("generator", ["mcp-sdk", "langchain", "agents-sdk"])
@pytest.mark.parametrize(("generation", "least"), [(2, 475), (3, 485)])
def test_generated_lists(needle, generator, generation, least, sanitized):
    if sanitized:
        pytest.skip("500 answers are too slow under a sanitizer")
    flags = "--tools", GENERATED / f"demo-by-{generator}.json", "--model", ARCHIVES[generation]
    assert needle("eval", CASES_FILE, *flags, "--json").json()["correct"] >= least


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (
            {"title": "A", "description": "d", "enum": ["x"], "type": "string"},
            {"type": "string", "enum": ["x"], "description": "d"},
        ),
        ({"type": "string", "description": "d", "enum": ["x"]}, None),
        (
            {"maximum": 9, "minimum": 1, "type": "INTEGER"},
            {"type": "integer", "minimum": 1, "maximum": 9},
        ),
        (
            {"anyOf": [STRING, NULL], "default": None, "description": "d"},
            {"type": "string", "description": "d"},
        ),
        ({"type": ["string", "null"]}, STRING),
        ({"type": "string", "nullable": True}, STRING),
        ({"type": "Optional[str]"}, STRING),
        ({"enum": ["x", None]}, {"type": "string", "enum": ["x"]}),
        ({"anyOf": [{"const": "x"}, {"const": "y"}]}, {"type": "string", "enum": ["x", "y"]}),
        (
            {"type": "integer", "maximum": 2**53 - 1, "default": 3},
            {"type": "integer", "default": 3},
        ),
        ({"$ref": "#/$defs/S", "description": "d"}, {"type": "string", "description": "d"}),
        ({"anyOf": [{"$ref": "#/$defs/S"}, NULL]}, STRING),
        ({"allOf": [{"$ref": "#/$defs/S"}]}, STRING),
        ({"items": {"$ref": "#/$defs/S"}, "type": "array"}, {"type": "array", "items": STRING}),
        ({"type": "object", "properties": {"title": STRING}}, None),
        ({"anyOf": [STRING, {"type": "integer"}]}, None),
    ],
    ids=compact,
)
def test_tidy_shapes(needle, written, expected):
    more = {"$defs": {"S": {"title": "S", "type": "string"}}, "additionalProperties": False}
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | with_property(
        written, **more
    )
    assert shown(needle, [{"inputSchema": schema, "name": "f", "annotations": {}}]) == compact(
        [{"name": "f", "parameters": with_property(expected or written)}]
    )


def test_a_tidy_list_stays_as_it_is(needle):
    assert shown(needle, TOOLS) == compact(TOOLS)


def test_verbatim_changes_nothing(needle):
    tools = [{"parameters": {"title": "T", "properties": {"aB": STRING}}, "name": "fooBar"}]
    assert shown(needle, tools, "--tool-style", "verbatim") == compact(tools)
    assert shown(needle, tools, "--tool-style", "vendor", model=ARCHIVES[2]) == compact(tools)


def test_a_recursive_reference_stays(needle):
    schema = with_property(
        {"$ref": "#/$defs/N"}, **{"$defs": {"N": with_property({"$ref": "#/$defs/N"})}}
    )
    tools = [{"name": "f", "parameters": schema}]
    assert shown(needle, tools) == compact(tools)


def test_keys_that_a_keyword_binds_keep_their_names(needle):
    schema = {"type": "object", "properties": {"aB": STRING}, "dependentRequired": {"aB": ["c"]}}
    assert json.loads(shown(needle, [{"name": "fooBar", "parameters": schema}])) == [
        {"name": "foo_bar", "parameters": schema}
    ]


CAMEL = json.loads(
    compact(TOOLS)
    .replace("set_light", "setLight")
    .replace('"room"', '"Room"')
    .replace('"on"', '"On"')
)
CAMEL_CALLS = [{"name": "setLight", "arguments": {"Room": "kitchen", "On": True}}]


@pytest.mark.parametrize("style", ["tidy", "vendor"])
def test_calls_come_back_under_the_callers_names(needle, style):
    assert shown(needle, CAMEL, "--tool-style", style) == compact(TOOLS)
    envelope = ask(needle, LIGHT, "--tools", compact(CAMEL), "--tool-style", style, "--explain")
    assert envelope["function_calls"] == CAMEL_CALLS
    assert envelope["tools_offered"][0] == "setLight"
    assert [row["argument"] for row in envelope["explanation"]] == [None, "Room", "On"]


def test_names_that_would_collide_are_numbered(needle):
    tools = [{"name": name} for name in ("aB", "a_b", "a_b_1")]
    names = [tool["name"] for tool in json.loads(shown(needle, tools))]
    assert names == ["a_b_2", "a_b_3", "a_b_1"]


def test_a_required_key_that_may_be_null_comes_back_as_null(needle):
    path = GENERATED / "demo-by-agents-sdk.json"
    [call] = ask(needle, LIGHT, "--tools", path)["function_calls"]
    assert call["arguments"] == {"room": "kitchen", "on": True, "brightness": None}
    jsonschema.validate(call["arguments"], json.loads(path.read_bytes())[0]["parameters"])


def test_history_is_shown_in_the_models_terms(needle):
    def prompt_tokens(server, tools, call):
        function = {"name": call["name"], "arguments": compact(call["arguments"])}
        messages = [
            {"role": "user", "content": LIGHT},
            {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
            {"role": "tool", "tool_call_id": "1", "content": '{"ok":true}'},
        ]
        body = {"messages": messages, "tools": tools}
        return server.post("/v1/chat/completions", body).ok()["usage"]["prompt_tokens"]

    with serving(needle, "--model", "demo") as server:
        assert prompt_tokens(server, CAMEL, *CAMEL_CALLS) == prompt_tokens(
            server, TOOLS, *LIGHT_CALLS
        )


@pytest.mark.parametrize(("style", "code"), [(None, 2), ("vendor", 1), ("verbatim", 0)])
def test_build_records_the_style(needle, tmp_path, style, code):
    flags = ("--tool-style", style) if style else ()
    needle("build", CHECKPOINTS[3], "--tools", compact(CAMEL), *flags).ok()
    assert b"NDLTOOLS" + struct.pack("<II", 3, code) in (tmp_path / "demo.cact").read_bytes()
    assert needle("inspect", "demo.cact", "--json").json()["tool_style"] == (style or "tidy")
    expected = CAMEL if style == "verbatim" else TOOLS
    assert compact(expected) in show_prompt(needle, "x", model="demo.cact")["text"]
    assert (
        compact(TOOLS)
        in show_prompt(needle, "x", "--tool-style", "tidy", model="demo.cact")["text"]
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gen2-trailer1", "fooBar"), ("gen3-trailer1", "fooBar"), ("gen3-trailer2", "foo_bar")],
)
def test_released_archives_keep_their_style(needle, name, expected):
    path = DATA / f"released/{name}.cact"
    needle("inspect", path, "--verify").ok()
    assert f'<tools>[{{"name":"{expected}"' in show_prompt(needle, "x", model=path)["text"]


def test_the_main_job_on_an_mcp_list(needle):
    needle("build", CHECKPOINTS[3]).ok()
    flags = "--tools", GENERATED / "demo-by-mcp-sdk.json"
    right = ask(needle, "dim the hall light to 30%", *flags, model="demo.cact")
    assert right["function_calls"][0]["arguments"] == {"room": "hall", "on": True, "brightness": 30}
    wrong = ask(needle, "dim the hall light to 150%", *flags, model="demo.cact", code=3)
    assert wrong["function_calls"] == []


def test_no_tools_are_noted(needle):
    assert "no tools are stored" in needle("build", CHECKPOINTS[3]).ok()
    assert (
        "there are no tools"
        in ask(needle, "x", "--max-new-tokens", 1, model="demo.cact")["warnings"][0]
    )


def test_triggers(needle):
    tools = compact([*TOOLS[:2], TOOLS[2] | {"triggers": [r"\bJOKE\b", "(("]}, *TOOLS[3:]])
    assert ask(needle, "tell me a joke")["function_calls"] == []
    envelope = ask(needle, "tell me a joke", "--tools", tools, "--guard", "strict")
    assert {call["name"] for call in envelope["function_calls"]} == {"get_weather"}
    assert envelope["tools_offered"] == [tool["name"] for tool in TOOLS]
    assert ['"(("' in warning for warning in envelope["warnings"]] == [True]
    assert ask(needle, LIGHT, "--tools", tools)["function_calls"] == LIGHT_CALLS
    negated = ask(needle, "never tell me a joke", "--tools", tools, code=None)
    assert negated["function_calls"] == []

    # A triggered tool is offered first, and stored triggers still work.
    needle("build", CHECKPOINTS[3], "--tools", tools).ok()
    stored = ask(needle, "set a joke timer", "--max-tools", 1, model="demo.cact", code=None)
    assert stored["tools_offered"] == ["get_weather"]


def test_a_trigger_demands_its_tool_and_bars_no_other(needle):
    tools = compact([TOOLS[0], TOOLS[1] | {"triggers": [r"\b(timer|hall)\b"]}, *TOOLS[2:]])
    both = "dim the hall light to 30% and set a tea timer for 4 minutes"
    envelope = ask(needle, both, "--tools", tools)
    assert [call["name"] for call in envelope["function_calls"]] == ["set_light", "set_timer"]
    assert envelope["logprobs"] == ask(needle, both)["logprobs"]

    envelope = ask(needle, "turn on the hall light", "--tools", tools, "--guard", "off")
    assert [call["name"] for call in envelope["function_calls"]] == ["set_timer"]
    assert "takes the place of the model's set_light" in envelope["warnings"][0]
    assert len(envelope["logprobs"]) == len(envelope["token_ids"])


@pytest.mark.parametrize("style", ["tidy", "vendor", "verbatim"])
@pytest.mark.parametrize("key", ["parameters", "inputSchema"])
def test_a_read_only_hint_reaches_the_guard(needle, style, key):
    question = "is the kitchen light on?"
    light = {
        "name": "set_light",
        "description": TOOLS[0]["description"],
        key: TOOLS[0]["parameters"],
    }
    lists = [[light | {"annotations": {"readOnlyHint": hint}}] for hint in (False, True)]
    rows = [{"query": question, "tools": tools} for tools in lists]
    withheld, delivered = batch(needle, rows, "--tool-style", style, code=3)
    assert (withheld["function_calls"], delivered["function_calls"]) == ([], LIGHT_CALLS)

    flags = ("--tools", compact(lists[1]), "--tool-style", style)
    needle("build", CHECKPOINTS[3], *flags).ok()
    assert ask(needle, question, model="demo.cact")["function_calls"] == LIGHT_CALLS
    assert show_prompt(needle, question, model="demo.cact") == show_prompt(needle, question, *flags)


def test_tools_are_found_by_their_stems(needle, data):
    flags = ("--tools", data / "reports/guard/speech-tools.json", "--max-tools", 3)
    envelope = ask(needle, "remind me to go to the bank", *flags, code=None)
    assert "create_reminder" in envelope["tools_offered"]


@pytest.mark.parametrize(
    "bad",
    [{"name": 5}, {"name": "f", "parameters": with_property({"$ref": "#/nowhere"})}, TOOLS[0]],
)
def test_a_tool_that_cannot_be_read_is_left_out(needle, bad):
    tools = compact([*TOOLS, bad])
    envelope = ask(needle, LIGHT, "--tools", tools)
    assert envelope["function_calls"] == LIGHT_CALLS
    assert len(envelope["tools_offered"]) == len(TOOLS)
    assert "left out" in envelope["warnings"][0]
    needle("check", "--tools", tools).assert_error(1)
    needle("build", CHECKPOINTS[3], "--tools", tools).assert_error(1)


def test_a_first_page_is_noted(needle):
    tools = compact({"tools": TOOLS, "nextCursor": "2"})
    assert "nextCursor" in ask(needle, LIGHT, "--tools", tools)["warnings"][0]
    assert "nextCursor" in needle("check", "--tools", tools).ok()


def test_local_times(needle):
    line = compact([{"name": "water_lawn", "arguments": {"start": "06:30:00"}}])
    flags = "--tools", GENERATED / "local-times.json", "--candidates", "-"
    assert needle("check", *flags, stdin=line).ok(3) == "reject\n"
    assert needle("check", *flags, "--local-times", stdin=line).ok() == "accept\n"
    tools = json.loads((GENERATED / "local-times.json").read_bytes())
    assert shown(needle, tools, "--local-times") == shown(needle, tools)


@pytest.mark.parametrize(
    ("printed", "options"),
    [("['a', 'b']", ["a", "b"]), ("""["it's", 'a "b"', 'c\\'"']""", ["it's", 'a "b"', "c'\""])],
)
def test_an_enum_as_litellm_prints_it(needle, printed, options):
    field = {"type": "string", "description": "", "enum": printed}
    tools = json.dumps([{"name": "f", "parameters": {"properties": {"x": field}}}])
    shown = needle("generate", "-m", "demo", "-t", tools, "--show-prompt", "hi").ok()
    assert json.dumps({"type": "string", "enum": options}, separators=(",", ":")) in shown
