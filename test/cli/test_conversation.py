"""`needle generate` on a terminal."""

import json
import os
import pty
import termios
import time
from contextlib import contextmanager

from chat import CASES, LIGHT, LIGHT_CALLS, ask, read_line, repeatable

END_OF_INPUT = b"\x04"


@contextmanager
def conversation(needle, *flags):
    """Gives a function that types a line, and returns the line that answers it."""
    keyboard, terminal = pty.openpty()
    with open(needle.folder / "log", "wb") as log:
        process = needle.start("generate", "--model", "demo", *flags, stdin=terminal, stderr=log)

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
