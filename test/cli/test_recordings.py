"""The guard and the vendor's tool style, against recordings of its engine on the real model."""

import json
import re

import pytest
from chat import compact, jsonl, show_prompt


def records(shared, name):
    return [json.loads(line) for line in (shared / name).read_bytes().splitlines()]


def replay(needle, lines, *flags):
    result = needle("check", "--replay", "-", *flags, stdin=jsonl(lines))
    assert result.returncode in (0, 3), result.stderr
    return [json.loads(line) for line in result.stdout.split("\n")[:-1]]


def forms(calls):
    """As the vendor's harness compares them: in any order and case, with 1.0 equal to 1."""
    folded = json.loads(json.dumps(calls).lower(), parse_int=float)
    return sorted(json.dumps(call, sort_keys=True) for call in folded)


@pytest.mark.parametrize(("guard", "least"), [("off", 60), ("on", 83), ("strict", 87)])
def test_recorded_answers(needle, shared, guard, least):
    lines = [line for line in records(shared, "recordings/answers.jsonl") if "expected" in line]
    right = lost = 0
    for line, verdict in zip(lines, replay(needle, lines, "--guard", guard), strict=True):
        is_right = forms(verdict["function_calls"]) == forms(line["expected"])
        right += is_right
        lost += not is_right and forms(line["calls"]) == forms(line["expected"])
    assert right >= least
    assert lost <= 1


def test_every_recorded_range_conflict_is_withheld(needle, shared):
    lines = [
        line for line in records(shared, "recordings/answers.jsonl") if line.get("range_conflict")
    ]
    assert len(lines) == 15
    for line, verdict in zip(lines, replay(needle, lines), strict=True):
        assert verdict["function_calls"] == [], line["query"]


@pytest.mark.parametrize(
    "corpus",
    [
        "needle-environments",
        "bfcl-simple",
        "bfcl-multiple",
        "bfcl-parallel",
        "bfcl-parallel-multiple",
        "bfcl-live-simple",
        "seal-tools",
        "home-assistant",
    ],
)
def test_published_right_answers_pass(needle, shared, corpus):
    lines = [
        line | {"calls": line["answers"]}
        for line in records(shared, f"corpora/toolcalls-{corpus}.jsonl")
        if not line.get("answers_violate_schema")
    ]
    withheld = [
        (line["query"], each["message"])
        for line, verdict in zip(lines, replay(needle, lines), strict=True)
        for each in verdict["withheld"]
    ]
    assert withheld == []


# Why we differ from the vendor's flags: a pattern that the request matches, and our verdict on it.
UNGROUNDED_RULES = {
    "a number is the same however it is spelled": (r"15\.40|1,200\.00", False),
    "a time of day may be spelled another way": (r"6:45|3pm|6 or 7", False),
    "a unit may be converted": (r"an hour", False),
    "an ordinal is a number": (r"fifth|third", False),
    "system text grounds a value, but for its date": (r"where I live|default timer", False),
    "a number word matches whole": (r"tennis|twentyish", True),
    "values inside objects are searched for too": (r"^text Anna that I'm running late$", True),
}
NEGATION_RULES = {
    "any apostrophe and any spacing will do": (
        r"[\u2019\u00b4]t |shouldnt|do  not|do-not|donot",
        True,
    ),
    "other languages negate too": (r"nicht|niemals|^No apagues|Nunca| pas |jamais", True),
    "a negation is a whole word": (r"nevertheless|whenever|xdon't|don'tx|never-mind", False),
    "a negation may be about something else": (
        r"don't (wait|worries|hesitating)|touch the hallway|don't, ",
        False,
    ),
    "a negation inside a value is text": (r"note titled", False),
}


@pytest.mark.parametrize(
    ("flag", "rules"), [("ungrounded", UNGROUNDED_RULES), ("negation", NEGATION_RULES)]
)
def test_we_differ_from_recorded_flags_only_by_a_rule(needle, shared, flag, rules):
    lines = records(shared, "recordings/validation.jsonl")
    for line in lines:
        *earlier, line["query"] = line["inputs"]
        line["system"] = "\n".join([line.get("system") or "", *earlier])
    used, unexplained = set(), []
    for line, verdict in zip(lines, replay(needle, lines), strict=True):
        ours, theirs = verdict["validation"][flag], line[flag]
        if ours == theirs or (flag == "ungrounded" and set(ours) == set(theirs)):
            continue
        said = " ".join(line["inputs"])
        named = {
            name
            for name, (pattern, is_flagged) in rules.items()
            if re.search(pattern, said) and bool(ours) == is_flagged
        }
        used |= named
        if not named:
            unexplained.append((said, ours))
    assert unexplained == []
    assert used == set(rules)


def test_vendor_style_renders_the_recorded_prompts(needle, shared):
    lines = records(shared, "recordings/prompts.jsonl")
    certain = [line for line in lines if "UNCERTAIN" not in line.get("note", "")]
    assert len(certain) == 55
    for line in certain:
        flags = "--tools", compact(line["tools"]), "--system", line["system"]
        text = show_prompt(needle, line.get("query", "x"), "--tool-style", "vendor", *flags)["text"]
        assert (line.get("prompt") or f"<tools>{line['rendered_tools']}</tools>") in text, line[
            "id"
        ]
