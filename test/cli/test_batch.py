"""`needle generate --batch`."""

import json

import pytest
from chat import (
    ARCHIVES,
    CASES,
    ENCODINGS,
    LIGHT,
    LIGHT_CALLS,
    TOOLS,
    TOOLS_FILE,
    WITH_HEADS,
    ask,
    batch,
    compact,
    jsonl,
    read_line,
    repeatable,
)

BATCH = ("generate", "--model", "demo", "--batch")
GOOD = {"query": LIGHT}


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        (ARCHIVES[2], ()),
        (ARCHIVES[3], ("--temperature", 2, "--seed", 5, "--chunk", 5)),
        (WITH_HEADS[3], ("--kv-window", 9, "--threads", 2)),
    ],
)
def test_each_answer_is_what_it_would_be_alone(needle, model, flags):
    flags += ("--max-new-tokens", 70)
    rows = [{"query": case["query"]} for case in CASES[:20]]
    for i in range(0, len(rows), 3):
        rows[i]["tools"] = TOOLS[i % 5 :]
        rows[i + 1]["system"] = f"date: 2026-01-{i + 1:02}"
    together = batch(needle, rows, "--tools", TOOLS_FILE, *flags, model=model, code=None)
    for row, envelope in zip(rows, together, strict=True):
        own = ("--tools", compact(row.get("tools", TOOLS)), "--system", row.get("system", ""))
        alone = ask(needle, row["query"], *own, *flags, model=model, code=None)
        assert repeatable(envelope) == repeatable(alone)


def test_ids_come_back_in_order(needle):
    ids = [*range(300), "é", None, {"a": [1.5]}, 2**70]
    rows = [case | {"id": each} for case, each in zip(CASES, ids, strict=False)]
    assert [envelope["id"] for envelope in batch(needle, rows)] == ids
    assert "id" not in batch(needle, [GOOD])[0]


def test_bad_lines_leave_the_rest(needle):
    bad = ["{", "[]", "null", {"id": 4}, {"query": 1}, {"query": ""}, GOOD | {"system": 1}]
    bad += [
        GOOD | {"tools": 1},
        GOOD | {"tools": [{}]},
        '{"query":"\udcff"}',
        {"query": "é" * 3000},
    ]
    stdin = jsonl([*bad, "", GOOD]).encode(errors="surrogateescape")
    result = needle(*BATCH, "-", stdin=stdin)
    *refused, good = map(json.loads, result.ok(1).splitlines())
    codes = ["bad_request"] * (len(bad) - 1) + ["context_overflow"]
    assert [envelope["error_code"] for envelope in refused] == codes
    for number, envelope in enumerate(refused, 1):
        assert envelope["error"].startswith(f"line {number}")
        assert f"standard input: {envelope['error']}\n" in result.stderr
    assert (refused[3]["id"], good["function_calls"]) == (4, LIGHT_CALLS)


def test_exit_codes(needle):
    batch(needle, [GOOD], "--max-new-tokens", 3, code=3)
    batch(needle, [GOOD], "--min-confidence", 1, code=3)
    batch(needle, [GOOD, "{", GOOD], "--max-new-tokens", 3, code=1)
    batch(needle, [GOOD], "--max-new-tokens", 3, "--no-grammar", code=0)
    needle(*BATCH, "-").assert_error(2, "empty")
    needle(*BATCH, "absent.jsonl").assert_error(1, "absent.jsonl")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_files_as_people_save_them(needle, tmp_path, encoding):
    (tmp_path / "lines").write_bytes("\r\n".join(map(compact, CASES[:3])).encode(encoding))
    found = [
        json.loads(line)["function_calls"] for line in needle(*BATCH, "lines").ok().splitlines()
    ]
    assert found == [case["answers"] for case in CASES[:3]]


def test_as_a_coprocess(needle):
    with needle.start(*BATCH, "-", bufsize=0) as process:
        # The start of a line does not hold back the answer to the one before.
        process.stdin.write(f'{compact(GOOD)}\n{{"id":1,'.encode())
        assert json.loads(read_line(process.stdout))["function_calls"] == LIGHT_CALLS
        process.stdin.write(b'"query":"tell me a joke"}\n')
        assert json.loads(read_line(process.stdout))["id"] == 1
        process.stdin.write(b"{\n")
        assert json.loads(read_line(process.stdout))["error_code"] == "bad_request"
        assert process.communicate(timeout=30)[0] == b""
        assert process.returncode == 1
