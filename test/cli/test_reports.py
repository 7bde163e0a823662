"""Tool lists and cases as people have them. The files are in test/data/reports."""

import json

import pytest
from chat import LIGHT, LIGHT_CALLS, TOOLS, jsonl

RIGHT = {"query": LIGHT, "answers": LIGHT_CALLS}
USER = {"role": "user", "content": LIGHT}
ANSWER = {"role": "assistant", "tool_calls": LIGHT_CALLS}


def score(needle, text):
    return needle("eval", "-", "--model", "demo", "--json", stdin=text).json()


@pytest.mark.parametrize("name", ["null-padded-answers", "null-padded-tools"])
def test_null_padding_changes_no_score(needle, data, name):
    found = score(needle, (data / f"reports/cases/{name}.jsonl").read_text())
    assert (found["cases"], found["correct"]) == (2, 2)


@pytest.mark.parametrize("name", ["python-type-words", "developer-role"])
def test_reported_cases_run(needle, data, name):
    found = score(needle, (data / f"reports/cases/{name}.jsonl").read_text())
    assert (found["cases"], found["skipped"]) == (2, 0)


@pytest.mark.parametrize("indent", [None, 2])
def test_cases_as_one_array_or_one_after_another(needle, indent):
    assert score(needle, json.dumps([RIGHT] * 3, indent=indent))["correct"] == 3
    assert score(needle, json.dumps(RIGHT, indent=indent) * 3)["correct"] == 3


def test_a_case_in_an_array_is_named_by_its_line(needle):
    text = json.dumps([RIGHT, {"query": LIGHT, "answers": []}], indent=2)
    [wrong] = score(needle, text)["wrong"]
    assert wrong["line"] == json.dumps(RIGHT, indent=2).count("\n") + 3


def test_the_older_function_call(needle):
    [call] = LIGHT_CALLS
    older = call | {"arguments": json.dumps(call["arguments"])}
    answer = {"role": "assistant", "content": None, "function_call": older}
    rows = [
        {"messages": [USER, answer], "functions": TOOLS},
        {"query": LIGHT, "function_call": older},
    ]
    assert score(needle, jsonl(rows))["correct"] == 2


def test_messages_are_read_as_the_server_reads_them(needle):
    parts = USER | {"content": [{"type": "text", "text": LIGHT}]}
    assert score(needle, jsonl([{"query": None, "messages": [parts, ANSWER]}]))["correct"] == 1

    rows = [{"messages": [USER, USER, {"role": "assistant", "tool_calls": [{"name": "absent"}]}]}]
    assert score(needle, jsonl(rows))["wrong"][0]["query"] == f"{LIGHT}\n{LIGHT}"

    image = USER | {"content": [{"type": "image_url"}]}
    result = needle("eval", "-", "--model", "demo", stdin=jsonl([{"messages": [image, ANSWER]}]))
    result.assert_error(1, "line 1: messages[0].content[0].type")


def test_an_unreadable_tool_leaves_the_others(needle):
    rows = [RIGHT | {"tools": [*TOOLS, {"description": "has no name"}, {"type": "web_search"}]}]
    result = needle("eval", "-", "--model", "demo", "--json", stdin=jsonl(rows))
    assert result.json()["correct"] == 1
    assert "tool 6" in result.stderr
    assert "web_search" in result.stderr


def test_check_names_a_property_that_no_value_satisfies(needle, data):
    tools = data / "reports/tools/enum-beside-array.json"
    [warning] = needle("check", "--tools", tools, "--json").json()["warnings"]
    assert "sort_keys" in warning


def test_tools_as_jq_prints_them(needle, tmp_path):
    (tmp_path / "tools").write_text("\n".join(json.dumps(tool, indent=2) for tool in TOOLS))
    assert needle("check", "--tools", "tools").ok().startswith("5 tools")
