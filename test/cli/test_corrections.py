"""A corrected call, through each command. The demo writes 1 for "twenty"."""

import json

from chat import ask, batch, compact, jsonl
from server import serving, user

TWENTY = "set a timer for twenty minutes"
CALL = {"name": "set_timer", "arguments": {"minutes": 20}}
LOGGED = "set_timer: minutes was corrected from 1 to 20: "


def assert_listed(report):
    [entry] = report["corrected"]
    assert entry.pop("why")
    assert entry == {"call": 0, "name": "set_timer", "argument": "minutes", "from": 1, "to": 20}


def test_generate(needle):
    result = needle("generate", "-m", "demo", TWENTY)
    assert result.json() == [CALL]
    assert result.stderr.count(LOGGED) == 1
    assert_listed(ask(needle, TWENTY))
    assert_listed(batch(needle, [{"query": TWENTY}])[0])
    own = ask(needle, TWENTY, "--guard", "off")
    assert (own["function_calls"][0]["arguments"], own["corrected"]) == ({"minutes": 1}, [])


def test_run_carries_out_the_corrected_call(needle, tmp_path):
    program = "sh -c 'cat > call; echo ok'"
    result = needle("run", "-m", "demo", "--json", "--exec", program, TWENTY)
    assert_listed(result.json()["steps"][0])
    assert json.loads((tmp_path / "call").read_text()) == CALL
    assert LOGGED in result.stderr


def test_eval_and_replay(needle):
    cases = jsonl([{"query": TWENTY, "answers": answers} for answers in ([CALL], [])])
    report = needle("eval", "-", "-m", "demo", "--json", stdin=cases).json()
    assert report["correct"] == 1
    assert_listed(report["wrong"][0])
    assert LOGGED in needle("eval", "-", "-m", "demo", stdin=cases).ok()

    tools = [{"name": "set_timer", "parameters": {"minutes": "integer"}}]
    record = {"query": TWENTY, "tools": tools, "calls": [CALL | {"arguments": {"minutes": 1}}]}
    result = needle("check", "--replay", "-", stdin=compact(record))
    assert_listed(result.json())
    assert f"line 1: {LOGGED}" in result.stderr


def test_the_servers_routes_and_streams(needle):
    with serving(needle, "-m", "demo") as server:
        assert_listed(server.post("/complete", {"query": TWENTY}).ok())
        client = server.openai()
        request = {"model": "demo", "messages": [user(TWENTY)]}
        assert_listed(client.chat.completions.create(**request).needle)
        chunks = list(client.chat.completions.create(**request, stream=True))
        calls = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
        assert json.loads("".join(call.function.arguments for call in calls)) == CALL["arguments"]
        assert_listed(chunks[-1].needle)

        events = list(client.responses.create(model="demo", input=TWENTY, stream=True))
        parts = [e.delta for e in events if e.type == "response.function_call_arguments.delta"]
        assert json.loads("".join(parts)) == CALL["arguments"]
        assert_listed(events[-1].response.needle)
