"""`needle generate` and `needle run` on a terminal."""

import json
import os
import pty
import termios
import time
from contextlib import contextmanager

import pytest
from chat import CASES, LIGHT, LIGHT_CALLS, TOOLS, ask, compact, read_line, repeatable

END_OF_INPUT = b"\x04"


@contextmanager
def conversation(needle, *flags, command="generate"):
    """Gives a function that types a line, and returns the line that answers it."""
    keyboard, terminal = pty.openpty()
    with open(needle.folder / "log", "wb") as log:
        process = needle.start(command, "--model", "demo", *flags, stdin=terminal, stderr=log)

    def say(text):
        os.write(keyboard, f"{text}\n".encode())
        line = read_line(process.stdout)
        os.read(keyboard, 1 << 16)  # the echo
        return json.loads(line) if "--json" in flags else line

    try:
        yield say
        os.write(keyboard, END_OF_INPUT)
        assert process.wait(30) == 0
    finally:
        process.kill()
        process.communicate()
        os.close(keyboard)
        os.close(terminal)


def test_a_line_is_a_turn(needle):
    with conversation(needle) as say:
        assert json.loads(say(f"\n{LIGHT}")) == LIGHT_CALLS
        assert say('{"ok": true}') == "Done.\n"
        assert say("tell me a joke") == "[]\n"


def test_json_is_a_result_only_after_a_call(needle):
    with conversation(needle, "--json") as say:
        first = say(LIGHT)
        assert repeatable(first) == repeatable(ask(needle, LIGHT))
        reply = say('{"ok": true}')
        assert (reply["type"], reply["text"], reply["function_calls"]) == ("respond", "Done.", [])
        assert reply["prompt_tokens"] > first["prompt_tokens"] + len(first["token_ids"])
        assert say('{"ok": true}')["type"] == "call"


def test_a_turn_that_cannot_fit_loses_nothing(needle):
    with conversation(needle, "--json") as say:
        say(LIGHT)
        assert say("é" * 1500)["error_code"] == "context_overflow"
        assert say('{"ok": true}')["text"] == "Done."


def test_a_thousand_turns_in_flat_memory(needle, sanitized):
    cases = CASES[:200] if sanitized else CASES * 2
    with conversation(needle, "--json", "--kv-window", 64, "--max-new-tokens", 128) as say:
        replies = [say(case["query"]) for case in cases]
    assert all(each["prompt_tokens"] + 128 <= 2048 for each in replies)
    assert any("dropped" in warning for each in replies for warning in each["warnings"])
    # A sanitizer holds freed memory back.
    assert sanitized or replies[-1]["peak_ram_mb"] - replies[200]["peak_ram_mb"] < 0.5


def test_slash_commands(needle):
    with conversation(needle) as say:
        assert say("/help").startswith("/reset")
    with conversation(needle) as say:
        assert json.loads(say(LIGHT)) == LIGHT_CALLS
        assert say("/reset\n/colour\ntell me a joke") == "[]\n"
    assert "forgotten" in (needle.folder / "log").read_text()
    assert "found '/colour'" in (needle.folder / "log").read_text()


WHICH_ROOM = "turn on the lamp"


@pytest.mark.parametrize("answer", ["kitchen", "the kitchen"])
def test_an_answer_completes_the_request(needle, answer):
    with conversation(needle, "--json", "--quiet") as say:
        [withheld] = say(WHICH_ROOM)["withheld"]
        completed = say(answer)
    assert completed["function_calls"] == LIGHT_CALLS
    assert repeatable(completed) == repeatable(ask(needle, f"{WHICH_ROOM}, {answer}"))
    assert (needle.folder / "log").read_text().count(withheld["question"] + "\n") == 1


@pytest.mark.parametrize("answer", ["ten minutes", "10"])
def test_a_number_completes_a_timer(needle, answer):
    # Without the trigger, the demo declines a timer that has no length.
    tools = compact([TOOLS[0], TOOLS[1] | {"triggers": ["timer"]}, *TOOLS[2:]])
    with conversation(needle, "--tools", tools) as say:
        assert say("set a timer") == "[]\n"
        assert json.loads(say(answer)) == [{"name": "set_timer", "arguments": {"minutes": 10}}]


@pytest.mark.parametrize("line", ["set a timer for 5 minutes", "tell me a joke", "weather in Oslo"])
def test_a_new_request_is_not_joined_on(needle, line):
    with conversation(needle, "--json") as say:
        assert say(WHICH_ROOM)["withheld"][0]["question"]
        assert repeatable(say(line)) == repeatable(ask(needle, line))


@pytest.mark.parametrize("between", ["", "/colour"])
def test_a_question_can_be_dropped(needle, between):
    with conversation(needle, "--json") as say:
        first = say(WHICH_ROOM)
        later = say(f"{between}\nkitchen")
    assert later["prompt_tokens"] > first["prompt_tokens"] + len(first["token_ids"])


def test_run_does_not_repeat_what_it_did_before_the_question(needle):
    timer = "set a timer for 5 minutes"
    timer_call = {"name": "set_timer", "arguments": {"minutes": 5}}
    record = "sh -c 'cat >> calls; echo {\\\"ok\\\": true}'"
    with conversation(needle, "--json", "--exec", record, command="run") as say:
        assert say(f"{timer} and {WHICH_ROOM}")["end"] == "withheld"
        results = say("kitchen")["steps"][0]["results"]
        assert [each["status"] for each in results] == ["done", "done"]
        say(f"/reset\n{timer}")
    calls = [json.loads(line) for line in (needle.folder / "calls").read_text().splitlines()]
    assert calls == [timer_call, *LIGHT_CALLS, timer_call]


def test_editing_and_history(needle):
    keyboard, terminal = pty.openpty()
    options = {"stdin": terminal, "stderr": terminal, "env": {"TERM": "xterm", "LC_ALL": "C"}}
    process = needle.start("generate", "-q", "-m", "demo", **options)

    def press(keys):
        """Waits until the editor, and not the terminal, is reading the keys."""
        while termios.tcgetattr(terminal)[3] & termios.ICANON:
            assert process.poll() is None
            time.sleep(0.01)
        os.write(keyboard, keys.encode())

    try:
        press("in São Paulo\x01weather \n")  # Ctrl-A goes to the start
        answer = read_line(process.stdout)
        assert json.loads(answer)[0]["arguments"] == {"city": "São Paulo"}
        press("/reset\n/tools\n")
        listed = ""
        while "set_alarm" not in listed:
            listed += read_line(process.stdout)
        assert "set_timer(minutes, label)  Start a countdown\n" in listed
        press("\x1b[A" * 3 + "\n")
        assert read_line(process.stdout) == answer
        press("/exit\n")
        assert process.wait(30) == 0
        assert termios.tcgetattr(terminal)[3] & termios.ICANON
    finally:
        process.kill()
        process.communicate()
        os.close(keyboard)
        os.close(terminal)
