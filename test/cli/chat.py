"""What the tests of the commands that run a model have in common."""

import json
import os
import select
import time
from pathlib import Path

import sentencepiece
from model_files import DATA

DEMO = Path(__file__).resolve().parents[2] / "apps/demo"
ARCHIVES = {g: DEMO / f"gen{g}/demo.cact" for g in (2, 3)}
CHECKPOINTS = {2: DEMO / "gen2/demo.pkl", 3: DEMO / "gen3/demo.safetensors"}
# Random weights, with an embedding head and a confidence head.
WITH_HEADS = {g: DATA / f"cases/gen{g}-plain.cact" for g in (2, 3)}
TOOLS_FILE = DEMO / "tools.json"
TOOLS = json.loads(TOOLS_FILE.read_bytes())
CASES_FILE = DEMO / "cases.jsonl"
CASES = [json.loads(line) for line in CASES_FILE.read_bytes().splitlines()]

LIGHT = "turn on the kitchen light"
LIGHT_CALLS = [{"name": "set_light", "arguments": {"room": "kitchen", "on": True}}]
BOS, TURN_START, TURN_END, THINK, THINK_END = 2, 4, 5, 6, 7
CALL, CALL_END = 10, 11
MARKERS = range(4, 14)
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]
# For a finetune that is to write its result, however poor.
ONE_EPOCH = ("--epochs", 1, "--val-split", 0)
MEASUREMENTS = ("prefill_tps", "decode_tps", "peak_ram_mb")


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def jsonl(rows):
    """A row that is a string is a line as it stands."""
    return "".join((row if isinstance(row, str) else compact(row)) + "\n" for row in rows)


def tokenizer(generation):
    return sentencepiece.SentencePieceProcessor(str(DEMO / f"gen{generation}/tokenizer.model"))


def tool(name, description="", /, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "parameters": parameters}


def call(tool, /, **arguments):
    return {"name": tool, "arguments": arguments}


def light(room, on=True, **more):
    return call("set_light", room=room, on=on, **more)


def timer(minutes, **more):
    return call("set_timer", minutes=minutes, **more)


def expected_exit(result, code):
    """With `code` None, the answer may be yes or no."""
    return code if code is not None else 3 * (result.returncode == 3)


def ask(needle, prompt, *flags, model="demo", code=0):
    result = needle("generate", "--model", model, "--prompt", prompt, "--json", *flags)
    return result.json(expected_exit(result, code))


def batch(needle, rows, *flags, model="demo", code=0):
    result = needle("generate", "--model", model, "--batch", "-", *flags, stdin=jsonl(rows))
    return [json.loads(line) for line in result.ok(expected_exit(result, code)).split("\n")[:-1]]


def show_prompt(needle, prompt, *flags, model="demo"):
    return ask(needle, prompt, "--show-prompt", *flags, model=model)


def repeatable(envelope):
    return {key: value for key, value in envelope.items() if key not in MEASUREMENTS}


def read_line(stream, seconds=30):
    """The one line that a live process owes, which must not keep it waiting."""
    line, deadline = b"", time.monotonic() + seconds
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], max(0, deadline - time.monotonic()))[0], line
        more = os.read(stream.fileno(), 1 << 16)
        assert more, line
        line += more
    return line.decode()
