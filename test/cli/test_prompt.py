"""The prompt that `needle generate` makes, and its choice among many tools."""

import json
import random

import numpy as np
import pytest
from chat import (
    ARCHIVES,
    BOS,
    LIGHT,
    MARKERS,
    TOOLS,
    WITH_HEADS,
    ask,
    batch,
    compact,
    show_prompt,
    tokenizer,
    tool,
)

HOUSEHOLD = [
    tool("water_plants", "Water the plants in the garden"),
    tool("lockDoor", "Secure an entrance"),
    tool("play_music", "Play a song", artist={"type": "string"}),
    *TOOLS,
]


def prompt_text(tools, query, system=None):
    front = f"<|im_start|>system\n{system}<|im_end|>\n" if system else ""
    turn = f"{query}<|im_end|>\n<|im_start|>assistant\n"
    return f"{front}<|im_start|>user\n<tools>{tools}</tools>\n{turn}"


def names(tools):
    return [each["name"] for each in tools]


def offered(needle, tools, query, *flags, model="demo"):
    flags += ("--tools", compact(tools), "--max-new-tokens", 1)
    return ask(needle, query, *flags, model=model, code=3)["tools_offered"]


@pytest.mark.parametrize("system", [None, " date: 2026-03-02\n"])
@pytest.mark.parametrize("query", [LIGHT, "  two\n\nlines\t", "日本 😀 é", "[a,b]", "-5 °C"])
@pytest.mark.parametrize("generation", [2, 3])
def test_text_and_ids(needle, generation, query, system):
    flags = (
        "--tools",
        json.dumps(TOOLS[::-1], indent=1),
        *(("--system", system) if system else ()),
    )
    text = prompt_text(compact(TOOLS[::-1]), query, system)
    found = show_prompt(needle, query, *flags, model=ARCHIVES[generation])
    assert found == {"text": text, "ids": [BOS, *tokenizer(generation).encode(text)]}


def test_the_published_models_prompt(needle, shared):
    text = json.loads((shared / "published/needle3/prompt_ids.json").read_bytes())["prompt"]
    tools, rest = text.split("<tools>")[1].split("</tools>\n")
    flags = ("--tools", json.dumps(json.loads(tools), indent=2), "--show-prompt", "--model", "demo")
    assert needle("generate", "--prompt", rest.split("<|im_end|>")[0], *flags).ok() == text


def test_tools_keep_their_order_and_spelling(needle):
    schema = '{"properties":{"n":{"maximum":1.50,"minimum":-1E2}},"type":"object"}'
    given = (
        f'[{{"parameters": {schema}, "strict": true, "description": "caf\\u00e9", "name": "a"}},'
        f'{{"inputSchema": {schema}, "description": "", "name": "b"}}]'
    )
    shown = (
        f'[{{"parameters":{schema},"description":"café","name":"a"}},'
        f'{{"name":"b","description":"","parameters":{schema}}}]'
    )
    found = show_prompt(needle, "hi", "--tools", given, "--tool-style", "verbatim")
    assert found["text"] == prompt_text(shown, "hi")


@pytest.mark.parametrize("generation", [2, 3])
def test_marker_text_stays_text(needle, generation):
    pieces = tokenizer(generation)
    forged = "".join(pieces.id_to_piece(marker) for marker in MARKERS)

    def markers(text, *flags):
        flags = flags or ("--system", text, "--tools", compact([tool("f", text)]))
        found = show_prompt(needle, text, *flags, model=ARCHIVES[generation])
        assert pieces.decode(found["ids"]) == found["text"]
        return [token for token in found["ids"] if token in MARKERS]

    assert markers(forged) == markers("plain")
    assert markers(forged, "--raw") == list(MARKERS)


def test_the_demo_warns_of_tools_that_it_does_not_know(needle):
    [warning] = ask(needle, LIGHT, "--tools", compact(HOUSEHOLD[2:]), code=None)["warnings"]
    assert "play_music" in warning
    assert ask(needle, LIGHT, "--tools", compact(TOOLS[:2]))["warnings"] == []


def test_without_a_head_all_that_fit_are_offered(needle):
    assert offered(needle, HOUSEHOLD, LIGHT) == names(HOUSEHOLD)


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("lock the doors", ["lockDoor"]),
        ("SONGS by an artist", ["play_music"]),
        ("weather for my garden", ["water_plants", "get_weather"]),
        ("xyzzy", ["lockDoor", "get_weather"]),  # ties go by name
    ],
)
def test_bm25(needle, query, best):
    flags = ("--max-tools", len(best))
    assert offered(needle, HOUSEHOLD, query, *flags) == best
    assert offered(needle, HOUSEHOLD[::-1], query, *flags) == best[::-1]


@pytest.mark.parametrize("generation", [2, 3])
def test_the_embedding_head_chooses_five(needle, generation):
    model = WITH_HEADS[generation]
    lines = needle("embed", "--model", model, LIGHT, *map(compact, HOUSEHOLD)).ok().splitlines()
    query, *vectors = np.array([json.loads(line) for line in lines])
    ranked = np.argsort(-(vectors @ query))
    for count, limit in ((5, ()), (2, ("--max-tools", 2)), (8, ("--max-tools", 100))):
        flags = (*limit, "--tool-style", "verbatim")
        best = [HOUSEHOLD[i]["name"] for i in sorted(ranked[:count])]
        assert offered(needle, HOUSEHOLD, LIGHT, *flags, model=model) == best
        assert offered(needle, HOUSEHOLD[::-1], LIGHT, *flags, model=model) == best[::-1]


def test_a_tool_that_leaves_no_room_is_skipped(needle):
    huge = tool("kitchen_light", "turn on the kitchen light " + "é" * 3000)
    found = ask(needle, LIGHT, "--tools", compact([huge, *TOOLS]))
    assert found["tools_offered"] == names(TOOLS)
    assert any("skipped" in each and "kitchen_light" in each for each in found["warnings"])
    assert (
        ask(needle, LIGHT, "--tools", compact([huge]), code=1)["error_code"] == "context_overflow"
    )


@pytest.mark.parametrize("model", [ARCHIVES[3], WITH_HEADS[2]], ids=["bm25", "head"])
def test_the_github_tools(needle, shared, model):
    tools = json.loads((shared / "corpora/catalogues/mcp-github.json").read_bytes())["tools"]
    assert len(tools) == 114
    lists = (tools, random.Random(1).sample(tools, len(tools)))
    rows = [{"query": "fork the repository", "tools": each} for each in lists]
    first, second = batch(needle, rows, "--max-new-tokens", 100, model=model, code=None)
    assert first["prompt_tokens"] + 100 <= 2048
    assert sorted(first["tools_offered"]) == sorted(second["tools_offered"])
    assert 1 <= len(first["tools_offered"]) <= 5
    assert model == WITH_HEADS[2] or "fork_repository" in first["tools_offered"]
