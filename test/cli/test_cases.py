"""The one reader of `eval` and `finetune`: what it understands, refuses and doubts."""

import csv
import io
import json

import pytest
from chat import LIGHT, LIGHT_CALLS, TOOLS_FILE, WITH_HEADS, call, compact, jsonl, light, timer
from model_files import DATA

REPORTS = DATA / "reports/data"
[CALL] = LIGHT_CALLS
USER = {"role": "user", "content": LIGHT}
# No model gives this, so eval lists it as what was expected.
ODD = call("absent", a=1)


def evaluate(needle, text, *flags):
    return needle("eval", "-", "-m", "demo", "--json", *flags, stdin=text)


def answered(**message):
    return jsonl([{"messages": [USER, {"role": "assistant"} | message]}])


@pytest.mark.parametrize(
    "path",
    sorted(set(REPORTS.iterdir()) - {*REPORTS.glob("calibrate*"), *REPORTS.glob("*.ini")}),
    ids=lambda p: p.name,
)
def test_reported_files(needle, path):
    found = needle("eval", path, "-m", "demo", "--json").json()
    assert [found[key] for key in ("cases", "correct", "skipped", "results", "replies")] == [
        4,
        4,
        0,
        4,
        4,
    ]


@pytest.mark.parametrize(
    "message",
    [
        {"toolCalls": [{"toolName": "absent", "args": {"a": 1}}]},
        {"tool_calls": [{"name": "absent", "args": {"a": 1}, "id": "1"}], "invalid_tool_calls": []},
        {
            "content": [
                {"type": "thinking", "thinking": "hm"},
                {"type": "tool_use", "name": "absent", "input": {"a": 1}},
            ]
        },
        {"content": f"<think>hm</think>One moment. <tool_call>{compact([ODD])}</tool_call>"},
        {"content": f"```json\n{compact(ODD)}\n```"},
        {"content": compact({"name": "absent", "parameters": {"a": 1}})},
        {"content": compact({"tool_calls": [{"function": ODD}]})},
        {"content": ODD},
    ],
    ids=compact,
)
def test_a_call_in_any_form(needle, message):
    assert evaluate(needle, answered(**message)).json()["wrong"][0]["expected"] == [ODD]


@pytest.mark.parametrize(
    "message",
    [
        {"content": 'set_light(room="kitchen", on=True)'},
        {"content": "Action: set_light\nAction Input: kitchen"},
        {"content": "<functioncall> {'name': 'f'}"},
        {"content": "{'name': 'f', 'arguments': {}}"},
        {"content": '<tool_call>{"name": "set_light"'},
        {"content": "<tool_call>set_light</tool_call>"},
        {"content": '{"room": "kitchen"}'},
        {"content": [{"type": "server_tool_use", "name": "f"}]},
        {"tool_calls": [{"name": "set_light", "params": {"on": True}}]},
        {"toolInvocations": [CALL]},
        {"content": "Sure", "additional_kwargs": {"tool_calls": [{"function": CALL}]}},
        {"content": "", "items": [{"function_name": "set_light"}]},
        {"text": "No"},
        {"content": 'set_light\n{"on": true}'},
        {"content": "name: set_light\narguments:\n  on: true"},
        {"content": "<|channel|>commentary to=functions.f"},
        {"parts": [{"functionCall": CALL}]},
        {"content": "No", "weight": 0.5},
    ],
    ids=compact,
)
def test_what_is_not_understood_is_never_a_decline(needle, message):
    evaluate(needle, "\n" + answered(**message)).assert_error(1, "line 2")


def test_calls_beside_the_messages(needle):
    row = {"messages": [USER], "answers": [ODD]}
    assert evaluate(needle, jsonl([row])).json()["wrong"][0]["expected"] == [ODD]
    row["messages"].append({"role": "assistant", "content": "Sure"})
    evaluate(needle, jsonl([row])).assert_error(1, "one of the two")


def test_results_go_in_the_order_of_their_calls(needle):
    calls = [
        {"type": "tool_use", "id": name, "name": "set_timer", "input": {"minutes": 5}}
        for name in "ab"
    ]
    results = [{"type": "tool_result", "tool_use_id": name, "content": name} for name in "ba"]
    messages = [
        USER,
        {"role": "assistant", "content": calls},
        {"role": "user", "content": results},
        {"role": "assistant", "tool_calls": [ODD]},
    ]
    found = evaluate(needle, jsonl([{"messages": messages}])).json()
    assert (found["cases"], found["correct"]) == (1, 0)
    assert (found["wrong"][1]["turn"], found["wrong"][1]["query"]) == (2, '["a","b"]')
    results.append(results[0])
    evaluate(needle, jsonl([{"messages": messages}])).assert_error(1, "messages[2]", "no call")


def test_a_later_request_is_asked_after_the_earlier_turns(needle):
    first = [USER | {"content": "é" * 5000}, {"role": "assistant", "content": "No"}]
    result = evaluate(
        needle, jsonl([{"messages": [*first, USER, {"role": "assistant", "tool_calls": [CALL]}]}])
    )
    assert [entry.get("turn") for entry in result.json()["wrong"]] == [None]
    assert "1 of 1 turns were dropped" in result.stderr
    evaluate(needle, jsonl([{"messages": first * 257}])).assert_error(1, "turns", "256")


def test_a_model_that_does_not_stop_after_a_result_is_counted(needle):
    flags = ["-m", WITH_HEADS[3], "-t", TOOLS_FILE, "--max-new-tokens", 8, "--json"]
    found = needle("eval", REPORTS / "call-result-reply.jsonl", *flags).json()
    assert (found["results"], found["replies"]) == (4, 0)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


ROWS = [
    ["User Content", "Tool name", "tool_arguments"],
    [LIGHT, "set_light", json.dumps(CALL["arguments"], indent=1)],
    ["tell me a joke", "", ""],
    ['say "a, b"; or é', "absent", '{"a": 1}'],
]


@pytest.mark.parametrize(
    "text",
    [
        table(ROWS).encode("utf-8-sig"),
        ("sep=;\r\n" + table(ROWS, delimiter=";")).encode(),
        table(ROWS, delimiter="\t").encode("utf-16"),
        table(
            [["My cases"], [], *([*row, "", ""] for row in ROWS), [""] * 5], quoting=csv.QUOTE_ALL
        ).encode(),
        table([[*reversed(row), "notes"] for row in ROWS]).rstrip().encode(),
    ],
    ids=["excel", "semicolons", "tabs", "title and padding", "other columns"],
)
def test_csv_as_spreadsheets_save_it(needle, text):
    found = evaluate(needle, text).json()
    assert (found["cases"], found["correct"], found["wrong"][0]["expected"]) == (3, 2, [ODD])
    assert found["wrong"][0]["query"] == ROWS[-1][0]


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("query,tool,args\n\nhello, you,f,{}\n", "line 3: has 4 cells"),
        ("query,tool,args\nTotal\n", "line 2: has 1 cells"),
        ('query,tool,args\na,f,{}\nb,f,"{\nc,f,{}\n', "line 3: a quote"),
        ('query,tool,args\na,,{"b":1}\n', "line 2: has arguments"),
        ("query,tool,room\na,f,hall\n", "'room'"),
        ("query,prompt,tool\na,b,f\n", "mean the same"),
        ('query,tool,args\n"a,,\nb,f,\n"c, d",,\n', "line 2: a quote"),
        ("name,query,tool_calls\na,b,[]\n", "one of the two"),
        ("hello\n", "line 1: found 'hello'"),
    ],
)
def test_csv_that_could_be_misread(needle, text, mention):
    evaluate(needle, text).assert_error(1, mention)


@pytest.mark.parametrize(
    "command", [("eval",), ("finetune", "--epochs", 1)], ids=lambda words: words[0]
)
def test_both_commands_name_bad_labels(needle, command):
    rows = [
        {"query": LIGHT, "answers": [CALL]},
        {"query": LIGHT.upper() + "!", "answers": [light("hall")]},
        {"query": "forever", "answers": [timer(999)]},
    ]
    said = needle(*command, "-", "-m", "demo", stdin=jsonl(rows)).stderr
    assert "lines 1 and 2: the same request has two answers" in said
    assert "line 3: the answer does not fit" in said
    assert "no line calls get_weather, send_message, set_alarm" in said
