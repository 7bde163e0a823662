"""Input past a limit of docs/limits.md is refused with its cause, in 2 GiB of address space."""

import json
import pickle
import resource
import struct
import subprocess

import pytest
from chat import ARCHIVES, CHECKPOINTS, LIGHT, LIGHT_CALLS, compact, jsonl, tool
from conftest import Result
from model_files import TINY, Model

GENERATE = ("generate", "--model", "demo", "--quiet")
ASK = (*GENERATE, "--prompt", LIGHT)
DEEP = "[" * 100_000 + "]" * 100_000
GIGABYTE = 10**9


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.fixture
def capped(needle, sanitized, tmp_path):
    """Runs a command, with the file `input` piped to it if it has a `-`."""
    if sanitized:
        pytest.skip("a sanitizer's shadow memory does not fit the cap")

    def run(*args):
        if "-" not in args:
            return needle(*args, preexec_fn=cap_memory)
        with subprocess.Popen(["cat", tmp_path / "input"], stdout=subprocess.PIPE) as cat:
            process = needle.start(*args, stdin=cat.stdout, preexec_fn=cap_memory)
            stdout, stderr = process.communicate(timeout=120)
        return Result(process.returncode, stdout.decode(), stderr.decode())

    yield run
    (tmp_path / "input").unlink()


def write_gigabyte(path, start=b"text", end=b""):
    """The middle is a hole, which takes no room on disk."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(GIGABYTE)
        file.seek(GIGABYTE)
        file.write(end)


def safetensors(header):
    return struct.pack("<Q", len(header)) + header.encode()


def zeros(count):
    return "[" + "0," * count + "0]"


@pytest.mark.parametrize("generation", [2, 3])
def test_no_word_of_a_header_can_claim_the_memory(capped, tmp_path, generation):
    whole, errors = ARCHIVES[generation].read_bytes(), []
    for at in range(0, {2: 120, 3: 196}[generation], 4):
        (tmp_path / "input").write_bytes(whole[:at] + struct.pack("<I", 2**31) + whole[at + 4 :])
        result = capped("generate", "--model", "input", "--prompt", LIGHT, "--quiet")
        if result.returncode not in (0, 3):
            result.assert_error(1, "input: ")
            errors.append(result.stderr)
    assert any("layers is 2147483648; expected 1 to 256" in error for error in errors)


@pytest.mark.parametrize("key", ["num_layers", "d_model", "vocab_size", "engram_slots"])
def test_a_config_that_claims_too_much(capped, tmp_path, key):
    model = Model.load(TINY[3])
    model.config[key] = 2**31
    model.as_safetensors(tmp_path / "input")
    capped("build", "input").assert_error(1, "input: config", "2147483648")


@pytest.mark.parametrize(
    "command",
    [
        (*ASK, "--tools"),
        (*ASK, "--schema"),
        ("check", "--tools"),
        ("check", "--schema"),
        ("build", CHECKPOINTS[2], "--tools"),
        ("eval", "--model", "demo"),
    ],
)
def test_deep_json_and_huge_files(capped, tmp_path, command):
    (tmp_path / "input").write_text(DEEP)
    capped(*command, "input").assert_error(1, "input: line 1, column 257", "limit of 256")
    write_gigabyte(tmp_path / "input")
    capped(*command, "input").assert_error(1, "input: ", "limit")


@pytest.mark.parametrize("command", [GENERATE, ("tokenize", "--model", "demo")])
def test_a_gigabyte_of_prompt(capped, tmp_path, command):
    write_gigabyte(tmp_path / "input")
    arguments = ("--prompt", "-") if command == GENERATE else ("-",)
    capped(*command, *arguments).assert_error(1, "standard input", "64 MiB")


def test_a_prompt_far_longer_than_the_context(capped, tmp_path):
    (tmp_path / "input").write_text("a" * 60_000_000)
    capped(*GENERATE, "--prompt", "-").assert_error(1, "tokens", "positions")


def test_a_batch_goes_on_past_a_line_that_is_too_deep_or_too_long(capped, tmp_path):
    write_gigabyte(tmp_path / "input", f"{DEEP}\n".encode(), jsonl(["", {"query": LIGHT}]).encode())
    deep, long, good = map(json.loads, capped(*GENERATE, "--batch", "-").ok(1).splitlines())
    assert "line 1, column 257" in deep["error"]
    assert "line 2: is longer than the limit" in long["error"]
    assert good["function_calls"] == LIGHT_CALLS


def chain_of_references():
    links = {str(i): {"$ref": f"#/$defs/{i + 1}"} for i in range(100_000)}
    return {"name": "a", "parameters": {"$ref": "#/$defs/0", "$defs": links | {"100000": {}}}}


# Functions, so that only the test which runs pays for its input.
TOOL_LISTS = {
    "tools": (lambda: compact([tool(f"t{i}") for i in range(10_001)]), "10000 tools"),
    "values": (lambda: zeros(30_000_000), "4000000 JSON values"),
    "values over lines": (lambda: jsonl([zeros(3_000_000)] * 10), "4000000 JSON values"),
    "references": (lambda: compact(chain_of_references()), "200"),
    "groups": (lambda: compact(tool("a", b={"pattern": "(" * 100_000})), "100"),
    "repeats": (lambda: compact(tool("a", b={"pattern": "(((ab){999}){999}){999}"})), "1000000"),
}


@pytest.mark.parametrize("kind", TOOL_LISTS)
def test_a_huge_tool_list(capped, tmp_path, kind):
    make, cause = TOOL_LISTS[kind]
    (tmp_path / "input").write_text(make())
    capped(*ASK, "--tools", "input").assert_error(1, "input: ", cause)


def test_a_tool_far_longer_than_the_context(capped, tmp_path):
    (tmp_path / "input").write_text(compact(tool("a", "a b " * 15_000_000)))
    capped(*ASK, "--tools", "input").assert_error(1, "tokens", "positions")


def settings_of_many_values():
    return safetensors(compact({"__metadata__": {str(i): zeros(3_000_000) for i in range(10)}}))


def pickle_that_shares():
    """A billion values, if each reference is followed."""
    value = [0]
    for _ in range(30):
        value = [value, value]
    return pickle.dumps({"config": value})


CHECKPOINTS = {
    "deep header": (lambda: safetensors(f'{{"a":{DEEP}}}'), "limit of 256"),
    "long header": (lambda: struct.pack("<Q", 2**31) + b'{"a":1}', "2147483648 bytes"),
    "values over settings": (settings_of_many_values, "8 MiB"),
    "deep pickle": (lambda: b"\x80\x04}\x8c\x01a)" + b"\x85" * 100_000 + b"s.", "64"),
    "long pickle": (lambda: b"\x80\x04" + b"N" * 50_000_000 + b".", "2000000"),
    "long string": (lambda: b"\x80\x04\x8e" + struct.pack("<Q", 2**40), "1099511627776 bytes"),
    "shared values": (pickle_that_shares, "repeats its contents"),
}


@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_a_huge_checkpoint(capped, tmp_path, kind):
    make, cause = CHECKPOINTS[kind]
    (tmp_path / "input").write_bytes(make())
    capped("build", "input").assert_error(1, "input: ", cause)


def test_a_gigabyte_of_checkpoint_in_a_pipe(capped, tmp_path):
    write_gigabyte(tmp_path / "input", TINY[2].read_bytes())
    capped("inspect", "-").assert_error(1, "standard input", "512 MiB")
