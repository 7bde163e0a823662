"""`--lines`, and a batch's `messages`."""

import json

import pytest
from chat import LIGHT, LIGHT_CALLS, batch, compact, read_line


@pytest.mark.parametrize("command", [["generate"], ["run", "--dry-run"]])
def test_each_line_is_answered_before_the_next_is_written(needle, command):
    calls = compact(LIGHT_CALLS) + "\n"
    turns = [(LIGHT.encode(), calls), (b"caf\xe9", "\n"), (b"\n" + LIGHT.encode(), calls)]
    with needle.start(*command, "-m", "demo", "--lines", bufsize=0) as process:
        for line, answer in turns:
            process.stdin.write(line + b"\n")
            assert read_line(process.stdout) == answer
        assert b"line 2" in process.communicate()[1]
        assert process.returncode == 1


def test_no_line_sees_another(needle):
    output = needle("generate", "-m", "demo", "--lines", "--json", stdin=f"{LIGHT}\n" * 2).ok()
    first, second = map(json.loads, output.splitlines())
    assert first["prompt_tokens"] == second["prompt_tokens"]


def test_lines_need_input(needle):
    needle("generate", "-m", "demo", "--lines").assert_error(2, "is empty")
    needle("generate", "--lines", LIGHT).assert_error(2, "--lines")


def test_a_batch_line_hands_a_result_back(needle):
    messages = [
        {"role": "user", "content": LIGHT},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": LIGHT_CALLS[0]}]},
        {"role": "tool", "tool_call_id": "1", "content": '{"ok": true}'},
    ]
    rows = [
        {"messages": messages[:1]},
        {"messages": messages},
        {"messages": [{"role": "cat"}]},
        {"messages": [{"role": "system", "content": "a"}, messages[0]], "system": "b"},
    ]
    call, reply, bad_role, two_systems = batch(needle, rows, code=1)
    assert (call["function_calls"], reply["text"]) == (LIGHT_CALLS, "Done.")
    assert "line 3: messages[0].role" in bad_role["error"]
    assert "both system" in two_systems["error"]
