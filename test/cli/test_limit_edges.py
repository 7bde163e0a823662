"""Each limit of docs/limits.md can be reached, and one more is refused with its cause."""

import pickle
import struct

import pytest
from chat import LIGHT, compact, tool

MIB = 1 << 20
SCHEMA = ("check", "--schema", "input")
TOOLS = ("check", "--tools", "input")
GENERATE = ("generate", "--model", "demo", "--quiet", "--prompt", LIGHT)
INSPECT = ("inspect", "input")


def nested_lists(depth):
    return "[" * depth + "]" * depth


def required_nesting(depth):
    schema = {"type": "null"}
    for _ in range(depth):
        schema = {"type": "array", "minItems": 1, "items": schema}
    return schema


def chain(references):
    links = {str(i): {"$ref": f"#/$defs/{i + 1}"} for i in range(1, references)}
    return {"$ref": "#/$defs/1", "$defs": links | {str(references): {}}}


def subschemas(count):
    """The root is one of them."""
    return {"type": "object", "properties": {f"p{i}": {"type": "string"} for i in range(count - 1)}}


def safetensors(name="a", axes=1, metadata="", header_bytes=0):
    tensor = {"dtype": "F32", "shape": [1] * axes, "data_offsets": [0, 4]}
    header = compact({"__metadata__": {"note": metadata}, name: tensor}).ljust(header_bytes)
    return struct.pack("<Q", len(header)) + header.encode() + bytes(4)


def nested_pickle(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return pickle.dumps({"config": value})


def pickle_of_values(count):
    """Its dictionary, its key and its list are three of them."""
    return b"\x80\x04}\x8c\x01a](" + b"N" * (count - 3) + b"es."


# The command, the limit, a function from a size to the input, and a part of the error.
QUICK = {
    "JSON nesting": (SCHEMA, 256, lambda n: f'{{"default":{nested_lists(n - 1)}}}', "of 256"),
    "magnitude": (SCHEMA, 308, lambda n: f'{{"maximum":1{"0" * n}}}', "1.8e308"),
    "digits": (SCHEMA, 400, lambda n: f'{{"maximum":0.{"1" * n}}}', "limit is 400"),
    "type name": (SCHEMA, 1000, lambda n: {"type": f"List[{'a' * (n - 6)}]"}, "expected string"),
    "chain": (SCHEMA, 200, chain, "limit of 200"),
    "required nesting": (SCHEMA, 120, required_nesting, "limit of 120"),
    "groups": (SCHEMA, 100, lambda n: {"pattern": "(" * n + "a" + ")" * n}, "limit of 100"),
    "pickle nesting": (INSPECT, 64, nested_pickle, "64 deep"),
    "axes": (INSPECT, 32, lambda n: safetensors(axes=n), "0 to 32"),
    "tensor name": (INSPECT, 1024, lambda n: safetensors(name="a" * n), "1 to 1024"),
}
LARGE = {
    "text": (SCHEMA, 64 * MIB, lambda n: "{}".ljust(n), "64 MiB"),
    "JSON values": (
        SCHEMA,
        4_000_000,
        lambda n: f'{{"default":[{"null," * (n - 3)}null]}}',
        "4000000 JSON values",
    ),
    "tools": (TOOLS, 10_000, lambda n: [{"name": f"t{i}"} for i in range(n)], "10000 tools"),
    "subschemas": (SCHEMA, 200_000, subschemas, "200000 subschemas"),
    "branches": (SCHEMA, 10_000, lambda n: {"anyOf": [{"const": i} for i in range(n)]}, "10000"),
    "pickle values": (INSPECT, 2_000_000, pickle_of_values, "2000000 values"),
    "header": (INSPECT, 64 * MIB, lambda n: safetensors(header_bytes=n), "header's length"),
    "metadata": (INSPECT, 8 * MIB, lambda n: safetensors(metadata="a" * n), "8 MiB"),
}


@pytest.mark.parametrize("kind", [*QUICK, *LARGE])
def test_a_limit_is_reached_and_one_more_is_refused(needle, sanitized, tmp_path, kind):
    if sanitized and kind in LARGE:
        pytest.skip("too slow under a sanitizer")
    command, limit, make, cause = (QUICK | LARGE)[kind]

    def run(size):
        content = make(size)
        if isinstance(content, dict | list):
            content = compact(content)
        (tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
        return needle(*command)

    if command == INSPECT:
        run(limit).assert_error(1, "format_version")  # it is read whole, but holds no model
    else:
        run(limit).ok()
    run(limit + 1).assert_error(1, cause)
    (tmp_path / "input").unlink()


@pytest.mark.parametrize(("option", "limit"), [("--threads", 256), ("--chunk", 131_072)])
def test_the_largest_value_of_an_option(needle, option, limit):
    needle(*GENERATE, option, limit).ok()
    needle(*GENERATE, option, limit + 1).assert_error(2, option, limit)


def test_a_list_may_have_a_thousand_triggers(needle):
    def run(count):
        return needle(*GENERATE, "--tools", compact([tool("a") | {"triggers": ["zz"] * count}]))

    assert run(1000).returncode in (0, 3)
    run(1001).assert_error(1, "1000 triggers")
