"""The guard on the demo's own answers, in each command that has it."""

import copy
import json

import pytest
from chat import (
    ARCHIVES,
    CASES_FILE,
    LIGHT,
    TOOLS,
    TOOLS_FILE,
    WITH_HEADS,
    ask,
    batch,
    compact,
    jsonl,
)

TOO_BRIGHT = "dim the hall light to 150%"


def test_a_withheld_call(needle):
    result = needle("generate", "--model", "demo", "--prompt", TOO_BRIGHT)
    assert result.ok(3) == "[]\n"
    envelope = ask(needle, TOO_BRIGHT, code=3)
    [why] = envelope["withheld"]
    assert (why["reason"], why["argument"]) == ("out_of_range", "brightness")
    assert result.stderr == f"needle: warning: {why['message']}\n"

    unguarded = ask(needle, TOO_BRIGHT, "--guard", "off")
    assert unguarded["function_calls"] == envelope["suppressed_calls"] != []
    assert unguarded["withheld"] == []
    assert unguarded["validation"]["ungrounded"] == ["set_light.brightness"]


@pytest.mark.parametrize("generation", [2, 3])
def test_requests_out_of_range_get_no_call(needle, generation):
    rooms = ["kitchen", "bedroom", "hall", "office", "garage"]
    queries = [f"dim the {rooms[n % 5]} light to {n}%" for n in range(101, 1000, 15)]
    queries += [f"set a timer for {n} minutes" for n in range(181, 1000, 17)]
    queries += ["set the hall light to -20%", "set a timer for 0 minutes"]
    rows = [{"query": query} for query in queries]
    answers = batch(needle, rows, "--tools", TOOLS_FILE, model=ARCHIVES[generation], code=3)
    assert [q for q, each in zip(queries, answers, strict=True) if each["function_calls"]] == []


def narrowed(tool, key, **keywords):
    tools = copy.deepcopy(TOOLS)
    tools[tool]["parameters"]["properties"][key] |= keywords
    return compact(tools)


@pytest.mark.parametrize(
    ("query", "tools", "argument"),
    [
        (
            "turn on the garage light",
            narrowed(0, "room", enum=["kitchen", "bedroom", "hall", "office", "study"]),
            "room",
        ),
        ("wake me at 19:45", narrowed(4, "time", pattern=r"^[0-2]\d:[0-3]\d$"), "time"),
    ],
    ids=["another option", "another digit"],
)
def test_an_overruled_value_is_withheld_and_explained(needle, query, tools, argument):
    envelope = ask(needle, query, "--tools", tools, "--explain", code=3)
    assert [(each["reason"], each["argument"]) for each in envelope["withheld"]] == [
        ("overruled", argument)
    ]
    [row] = [row for row in envelope["explanation"] if row["overruled"]]
    assert row["argument"] == argument
    assert not compact(row["value"]).startswith(row["overruled"]["text"])


def test_explain(needle):
    rows = ask(needle, "dim the hall light to 30%", "--explain")["explanation"]
    values = [(None, "set_light"), ("room", "hall"), ("on", True), ("brightness", 30)]
    assert [(row["argument"], row["value"]) for row in rows] == values
    for row in rows:
        assert 0.9 < row["probability"] <= 1
        assert row["overruled"] is None
        assert all(each["probability"] < 0.1 for each in row["runners_up"])
    assert rows[1]["runners_up"]

    result = needle("generate", "--model", "demo", "--prompt", TOO_BRIGHT, "--explain")
    assert result.ok(3) == "[]\n"
    assert "wanted 150" in result.stderr
    assert "explanation" not in ask(needle, LIGHT)


@pytest.mark.parametrize(("generation", "has_floor"), [(2, False), (3, True)])
def test_the_floor_is_for_generation_3_with_a_head(needle, generation, has_floor):
    tools = compact([{"name": "a", "parameters": {"n": {"enum": list(range(100))}}}])
    flags = "--tools", tools, "--think", "off", "--temperature", 1, "--max-new-tokens", 60
    answers = [
        ask(needle, "x", *flags, "--seed", seed, model=WITH_HEADS[generation], code=None)
        for seed in range(12)
    ]
    unsure = [
        each
        for each in answers
        if each["confidence"] < 0.1 and each["function_calls"] + each["suppressed_calls"]
    ]
    assert unsure
    for each in unsure:
        assert {why["reason"] for why in each["withheld"]} == (
            {"low_confidence"} if has_floor else set()
        )


@pytest.mark.parametrize("guard", ["on", "off"])
def test_reasoning_that_loops_is_closed(needle, guard):
    flags = "--tools", '[{"name":"a"}]', "--think", "on", "--max-new-tokens", 400, "--guard", guard
    looped = ask(needle, "x", *flags, model=WITH_HEADS[3], code=None)
    assert "the reasoning began to repeat itself, and was closed early" in looped["warnings"]


def test_eval_shows_where_the_errors_are(needle):
    def case(query, name=None, **arguments):
        return {"query": query, "answers": [{"name": name, "arguments": arguments}] if name else []}

    cases = [
        case(LIGHT, "set_light", room="kitchen", on=True),
        case(LIGHT, "set_light", room="hall", on=True),
        case("tell me a joke", "set_timer", minutes=1),
        case(TOO_BRIGHT),
    ]
    report = needle("eval", "-", "--model", "demo", "--json", stdin=jsonl(cases)).json()
    assert (report["correct"], report["wrong_calls"], report["wrong_refusals"]) == (2, 1, 1)
    assert report["by_tool"] == {
        "set_light": {"correct": 1, "total": 2},
        "set_timer": {"correct": 0, "total": 1},
    }
    assert report["by_argument"] == {
        "set_light.on": {"correct": 2, "total": 2},
        "set_light.room": {"correct": 1, "total": 2},
    }
    assert all(0 < wrong["confidence"] <= 1 for wrong in report["wrong"])

    # Each row of the table is what a run with those flags gives.
    for row in report["policies"][::5]:
        flags = "--guard", row["guard"], "--min-confidence", row["min_confidence"]
        answers = batch(needle, cases, *flags, code=None)
        assert row["delivered"] == sum(bool(each["function_calls"]) for each in answers)
    off = needle("eval", "-", "--model", "demo", "--guard", "off", "--json", stdin=jsonl(cases))
    assert off.json()["correct"] == report["policies"][0]["correct"] == 1


@pytest.mark.parametrize("generation", [2, 3])
def test_the_guard_costs_the_demo_no_right_answer(needle, generation, sanitized):
    if sanitized:
        pytest.skip("500 answers are too slow under a sanitizer")
    flags = "--model", ARCHIVES[generation], "--tools", TOOLS_FILE, "--json"
    report = json.loads(needle("eval", CASES_FILE, *flags).ok())
    assert report["correct"] >= report["policies"][0]["correct"]
