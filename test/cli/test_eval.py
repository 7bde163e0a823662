"""`needle eval`, and through it the accuracy of the demo at each width."""

import json
import os
import pty

import numpy as np
import pytest
from chat import (
    ARCHIVES,
    CASES,
    CASES_FILE,
    CHECKPOINTS,
    ENCODINGS,
    LIGHT,
    LIGHT_CALLS,
    TOOLS,
    TOOLS_FILE,
    ask,
    batch,
    compact,
    jsonl,
    show_prompt,
)
from model_files import DATA

RIGHT = {"query": LIGHT, "answers": LIGHT_CALLS}
WRONG = {"query": LIGHT, "answers": []}
WIDTHS = {
    "4 bits": ("--bits", 4),
    "mixed": ("--bits-map", "default=2,embedding=4,mhc=4"),
    "2 bits": ("--bits", 2),
}
# Right answers of 500 under upstream's JAX code, by scripts/reference/score_demo.py.
REFERENCE = {
    2: {"checkpoint": 497, "4 bits": 496, "mixed": 471, "2 bits": 355},
    3: {"checkpoint": 494, "4 bits": 497, "mixed": 488, "2 bits": 465},
}


def evaluate(needle, rows, *flags, model="demo"):
    return needle("eval", "-", "--model", model, *flags, stdin=jsonl(rows))


def report(needle, rows, *flags, model="demo"):
    return evaluate(needle, rows, "--json", *flags, model=model).json()


@pytest.fixture(scope="module")
def two_bits(make_needle):
    needle = make_needle()
    needle("build", CHECKPOINTS[2], "--bits", 2, "--tools", TOOLS_FILE, "--out", "two.cact").ok()
    return needle.folder / "two.cact"


@pytest.mark.parametrize("width", ["checkpoint", *WIDTHS])
@pytest.mark.parametrize("generation", [2, 3])
def test_demo_scores_as_the_reference_does(needle, sanitized, generation, width):
    if sanitized:
        pytest.skip("thousands of requests; other tests take the same paths under a sanitizer")
    model = CHECKPOINTS[generation]
    if width in WIDTHS:
        needle("build", model, *WIDTHS[width], "--out", "demo.cact").ok()
        model = "demo.cact"
    run = ("eval", CASES_FILE, "--model", model, "--tools", TOOLS_FILE, "--json")
    expected = REFERENCE[generation][width]
    # The reference has no grammar and no guard, which can only help.
    assert abs(needle(*run, "--no-grammar", "--guard", "off").json()["correct"] - expected) <= 5
    if width in WIDTHS:
        assert needle(*run).json()["correct"] >= expected - 5


def test_report(needle):
    found = report(needle, [RIGHT, "", WRONG | {"id": 7}])
    wrong = {"line": 3, "id": 7, "query": LIGHT, "expected": [], "model": LIGHT_CALLS}
    wrong |= {"confidence": pytest.approx(1, abs=1e-3), "withheld": [], "corrected": []}
    expected = {"cases": 2, "correct": 1, "changed": None, "kl": None, "accuracy": 0.5}
    expected |= {"against_correct": None, "skipped": 0, "wrong": [wrong], "changes": None}
    assert {key: found[key] for key in expected} == expected
    text = evaluate(needle, [RIGHT, WRONG]).ok()
    assert text.startswith(
        f"line 2: {LIGHT}\n  expected  []\n  model     {compact(LIGHT_CALLS)}\n  confidence "
    )
    assert text.endswith(
        "wrong    1 calls, 0 refusals, 0 failures\nmodel    1 of 2 correct (50.0%), demo\n"
    )


def test_order_case_and_spelling_do_not_count(needle):
    answers = [
        {"arguments": {"city": "SÃO PAULO"}, "name": "GET_WEATHER"},
        {"name": "set_timer", "arguments": {"minutes": 10.0}},
    ]
    query = "count down 10 minutes and then weather in São Paulo"
    rows = [{"query": query, "answers": some} for some in (answers, answers[:1], answers * 2)]
    assert [entry["line"] for entry in report(needle, rows)["wrong"]] == [2, 3]


@pytest.mark.parametrize(("least", "code"), [(0.75, 0), (0.751, 3), (0, 0), (90, 3)])
def test_min(needle, least, code):
    result = evaluate(needle, [RIGHT] * 3 + [WRONG], "--json", "--min", least)
    assert result.json(code)["correct"] == 3
    assert ("--min" in result.stderr) == (code == 3)


def test_a_failure_is_not_declining(needle):
    joke = {"query": "tell me a joke", "answers": []}
    assert report(needle, [joke])["correct"] == 1
    assert report(needle, [joke], "--max-new-tokens", 3)["wrong"][0]["model"] == "truncated"
    result = evaluate(needle, [joke | {"query": "é" * 5000}, joke], "--json")
    assert [entry["model"] for entry in result.json()["wrong"]] == ["context_overflow"]
    assert "line 1: counted as wrong" in result.stderr


def test_every_form_of_line(needle):
    [call] = LIGHT_CALLS
    quoted = {"type": "function", "function": call | {"arguments": json.dumps(call["arguments"])}}
    system = {"role": "system", "content": "date: 2026-03-02 Mon 09:00"}
    user = {"role": "user", "content": LIGHT}
    rows = [
        {"query": LIGHT, "function_calls": LIGHT_CALLS},
        {"query": LIGHT, "tools": compact(TOOLS), "answers": compact(LIGHT_CALLS), "system": None},
        {"query": LIGHT, "tools": TOOLS[1:3], "answers": []},
        {"query": LIGHT, "tools": [], "answers": []},
        {"messages": [user, {"role": "assistant", "tool_calls": LIGHT_CALLS}]},
        {
            "messages": [system, user, {"role": "assistant", "tool_calls": [quoted]}],
            "tools": [{"type": "function", "function": tool} for tool in TOOLS],
        },
        {
            "messages": [
                user | {"content": "tell me a joke"},
                {"role": "assistant", "content": "No"},
            ]
        },
        {"messages": [{"role": "assistant", "content": "Hello"}, user]},
    ]
    result = evaluate(needle, rows, "--json")
    assert [result.json()[key] for key in ("cases", "correct", "skipped")] == [7, 7, 1]
    assert "line 8: skipped" in result.stderr
    assert "with the skipped lines" in evaluate(needle, rows, "--min", 0.9).stderr


def test_system_text_reaches_the_model(needle):
    long = "é" * 5000
    chat = [{"role": "system", "content": long}, {"role": "user", "content": LIGHT}]
    rows = [RIGHT | {"system": long}, {"messages": [*chat, {"role": "assistant"}]}]
    assert [entry["model"] for entry in report(needle, rows)["wrong"]] == ["context_overflow"] * 2
    found = report(needle, [RIGHT, RIGHT | {"system": ""}], "--system", long)
    assert [entry["line"] for entry in found["wrong"]] == [1]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_files_as_people_save_them(needle, tmp_path, encoding):
    (tmp_path / "cases").write_bytes(jsonl(CASES[:3]).replace("\n", "\r\n").encode(encoding))
    assert needle("eval", "cases", "--model", "demo", "--json").json()["correct"] == 3


@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ("{", "column"),
        ("[]", "an array"),
        ({"query": LIGHT}, "answers"),
        ({"answers": []}, "query"),
        (RIGHT | {"query": 1}, "query: found a number"),
        (RIGHT | {"answers": {}}, "answers: found an object"),
        (RIGHT | {"answers": [{"arguments": {}}]}, "answers[0]"),
        (RIGHT | {"answers": [{"name": "f", "arguments": [1]}]}, "answers[0]: arguments"),
        (RIGHT | {"tools": [{}]}, "tools"),
        (RIGHT | {"tools": [{"name": "f", "parameters": {"$ref": "#/absent"}}]}, "tools"),
        ({"messages": [{}]}, "role"),
    ],
)
def test_a_bad_line_is_named(needle, line, mention):
    result = evaluate(needle, [RIGHT, line], "-q")
    result.assert_error(1, "standard input: line 2", mention)


def test_refusals(needle):
    evaluate(needle, []).assert_error(1, "no cases")
    evaluate(needle, [RIGHT], model=ARCHIVES[3]).assert_error(1, "line 1", "--tools")
    evaluate(needle, [RIGHT], "--tools", "-").assert_error(2, "standard input")
    evaluate(needle, [RIGHT], "--against", "absent").assert_error(1, "absent")
    needle("eval", "absent.jsonl", "--model", "demo").assert_error(1, "absent.jsonl")


def test_with_two_archives_a_change_is_to_the_model(needle):
    found = report(needle, [RIGHT], "--against", "demo", "--layers", 2)
    assert (found["correct"], found["against_correct"]) == (0, 1)


def test_each_model_has_its_own_stored_settings(needle):
    for stored in ("--min-confidence", 1), ("--system", "é" * 600, "--max-tools", 1):
        needle("build", "demo", *stored, "-o", "other.cact").ok()
        alone = report(needle, CASES[:8], model="other.cact")["correct"]
        found = report(needle, CASES[:8], "--against", "other.cact")
        assert (found["correct"], found["against_correct"]) == (8, alone)
        assert alone < 8


def test_against_itself(needle):
    found = report(needle, CASES[:20], "--against", ARCHIVES[3])
    assert (found["changed"], found["changes"], found["kl"]) == (0, [], 0)


def test_against_lists_what_changed(needle, two_bits):
    rows = CASES[:40]
    ours, theirs = (
        [
            e["function_calls"]
            for e in batch(needle, rows, "--tools", TOOLS_FILE, model=m, code=None)
        ]
        for m in (two_bits, CHECKPOINTS[2])
    )
    expected = [row["id"] for row, a, b in zip(rows, ours, theirs, strict=True) if a != b]
    found = report(needle, rows, "--against", CHECKPOINTS[2], model=two_bits)
    assert [change["id"] for change in found["changes"]] == expected
    assert found["changed"] == len(expected) > 0
    assert found["against_correct"] > found["correct"]
    text = evaluate(needle, rows, "--against", CHECKPOINTS[2], model=two_bits).ok()
    assert text.count("\n  against ") == len(expected)
    assert f"mean KL  {found['kl']:.3g} " in text


@pytest.mark.parametrize("window", [0, 8])
def test_kl_is_that_of_the_logits(needle, tmp_path, two_bits, window):
    flags, against = ("--tools", TOOLS_FILE, "--kv-window", window), CHECKPOINTS[2]
    flags += ("--max-new-tokens", 70)
    terms = []
    for case in CASES[:2]:
        prompt = show_prompt(needle, case["query"], *flags, model=against)["ids"]
        answer = ask(needle, case["query"], *flags, model=against, code=None)["token_ids"]
        score = ("score", "--ids", compact(prompt + answer), "--logits", "logits.npy")
        score += ("--kv-window", window, "--sink", f"0-{prompt.index(9)}")
        rows = []
        for model in (against, two_bits):
            needle(*score, "--model", model).ok()
            logits = np.load(tmp_path / "logits.npy")[len(prompt) - 1 : -1].astype(float)
            rows.append(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        terms += list((np.exp(rows[0]) * (rows[0] - rows[1])).sum(axis=1))
    found = report(needle, CASES[:2], "--against", against, *flags, model=two_bits)
    assert found["kl"] == pytest.approx(np.mean(terms), rel=1e-3)


def test_an_adapter_goes_to_the_checkpoint(needle):
    checkpoint, archive = DATA / "cases/gen3-plain.safetensors", "merged.cact"
    plain = ("--tokenizer", DATA / "tokenizers/gen3-768.model")
    adapted = (*plain, "--lora", DATA / "cases/gen3-adapter.safetensors")
    needle("build", checkpoint, *adapted, "--tools", TOOLS_FILE, "--out", archive).ok()

    def kl(model, against, flags):
        flags += ("--against", against, "--max-new-tokens", 16)
        return report(needle, CASES[:2], *flags, model=model)["kl"]

    assert kl(archive, checkpoint, adapted) < kl(archive, checkpoint, plain)
    assert kl(checkpoint, archive, adapted) < kl(checkpoint, archive, plain)


def test_other_tokens_have_no_kl(needle):
    result = evaluate(needle, [RIGHT], "--json", "--against", ARCHIVES[2])
    assert (result.json()["changed"], result.json()["kl"]) == (0, None)
    assert "different tokens" in result.stderr


def test_progress_is_for_terminals(needle):
    assert "answering" not in evaluate(needle, [RIGHT]).stderr
    ours, theirs = pty.openpty()
    needle("eval", "-", "--model", "demo", stdin=jsonl([RIGHT]), stderr=theirs).ok()
    os.close(theirs)
    assert b"answering" in os.read(ours, 4096)
    os.close(ours)
