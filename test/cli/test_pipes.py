"""Pipes that the parent has made non-blocking, as event loops do."""

import json
import os
import subprocess

import pytest

TOKENIZE = ("tokenize", "--model", "demo", "-")


def assert_waits(process):
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)


def test_it_waits_for_input(needle):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with needle.start(*TOKENIZE, stdin=reading) as process:
        os.close(reading)
        with open(writing, "w") as pipe:
            assert_waits(process)
            pipe.write("light")
        assert json.load(process.stdout) == needle(*TOKENIZE, stdin="light").json()


def test_it_waits_for_room_to_write(needle):
    text = "light " * 100_000
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with needle.start(*TOKENIZE, stdout=writing) as process, open(reading) as pipe:
        os.close(writing)
        process.stdin.write(text.encode())
        process.stdin.close()
        assert_waits(process)
        assert json.load(pipe) == needle(*TOKENIZE, stdin=text).json()
