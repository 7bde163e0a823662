"""The guard and the vendor's tool style, against recordings of its engine on the real model."""

import json
import re
import zlib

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


@pytest.mark.parametrize(("guard", "least"), [("off", 60), ("on", 87), ("strict", 89)])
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


def is_held_out(line):
    """The third of each set that the rules were written without. docs/guard.md has its scores."""
    return zlib.crc32(line["query"].encode()) % 3 == 0


def report(name, lines, hits):
    """Prints a share for `pytest -s`, and returns it."""
    held = [hit for line, hit in zip(lines, hits, strict=True) if is_held_out(line)]
    print(f"\n{name}: {sum(hits)} of {len(hits)}; held out, {sum(held)} of {len(held)}")
    return sum(hits) / len(hits)


def with_defaults(calls, tools):
    """As that test scores them. It ran on 2026-06-10 at 14:30."""
    filled = []
    for call in calls:
        properties = next(t for t in tools if t["name"] == call["name"])["parameters"]["properties"]
        values = {key: each["default"] for key, each in properties.items() if "default" in each}
        values |= call["arguments"]
        if "date" in properties and "time" in values:
            values.setdefault("date", "2026-06-10" if values["time"] > "14:30" else "2026-06-11")
        filled.append(call | {"arguments": values})
    return forms(filled)


def test_independent_answers(needle, shared):
    lines, right = [], {"needle": [], "engine": [], "package": [], "declining": []}
    for name in ("home", "desk"):
        path = shared / f"recordings/independent/{name}.tools.json"
        tools = json.loads(path.read_bytes())
        some = records(shared, f"recordings/independent/{name}.jsonl")
        lines += some
        for line, verdict in zip(some, replay(needle, some, "--tools", path), strict=True):
            answers = {
                "needle": verdict["function_calls"],
                "engine": [] if line["vendor"] == "suppressed" else line["calls"],
                "package": line["calls"] if line["vendor"] == "delivered" else [],
                "declining": [],
            }
            for who, calls in answers.items():
                right[who].append(
                    with_defaults(calls, tools) == with_defaults(line["expected"], tools)
                )
    shares = {who: report(who, lines, hits) for who, hits in right.items()}
    assert shares["needle"] >= 0.8
    wanted = [
        (line, hit) for line, hit in zip(lines, right["needle"], strict=True) if line["expected"]
    ]
    assert report("carried out", *zip(*wanted, strict=True)) >= 0.8


def test_the_opposite_action_and_a_forgotten_request_are_withheld(needle, shared):
    lines = records(shared, "recordings/independent/before-repair.jsonl")
    delivered = {
        line["id"]: [call["name"] for call in verdict["function_calls"]]
        for line, verdict in zip(lines, replay(needle, lines), strict=True)
    }
    assert delivered["repair/paired_unlock"] == delivered["repair/enum_louder"] == []
    assert delivered["repair/paired_second"] == ["set_lights"]
    assert delivered["repair/cap_label"] == ["save_note"]


def spoiled(needle, name, lines, *flags):
    """The share of right answers that are withheld or changed."""
    lines = [line | {"calls": line["answers"]} for line in lines]
    verdicts = zip(lines, replay(needle, lines, *flags), strict=True)
    return report(name, lines, [each["function_calls"] != line["calls"] for line, each in verdicts])


@pytest.mark.parametrize(
    ("name", "is_english", "most"),
    [
        ("ha", True, 0.02),
        ("ha", False, 0.01),
        ("sgd", True, 0.05),
        ("slurp", True, 0.02),
        ("snips", True, 0.02),
    ],
)
def test_right_calls_for_peoples_requests_pass(needle, shared, name, is_english, most):
    lines = records(shared, f"corpora/requests/{name}.jsonl")
    lines = [line for line in lines if (line["lang"] == "en") == is_english]
    flags = "--tools", shared / f"corpora/requests/{name}.tools.json", "--now", "2019-03-01"
    assert spoiled(needle, name, lines, *flags) <= most


OPPOSITES = {
    "HassTurnOn": "HassTurnOff",
    "HassMediaPause": "HassMediaUnpause",
    "HassMediaNext": "HassMediaPrevious",
    "HassIncreaseTimer": "HassDecreaseTimer",
    "HassPauseTimer": "HassUnpauseTimer",
    "alarm_set": "alarm_remove",
    "audio_volume_up": "audio_volume_down",
    "calendar_set": "calendar_remove",
    "iot_hue_lighton": "iot_hue_lightoff",
    "iot_hue_lightup": "iot_hue_lightdim",
    "iot_wemo_on": "iot_wemo_off",
    "lists_createoradd": "lists_remove",
}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}


@pytest.mark.parametrize("name", ["ha", "slurp"])
def test_a_right_call_turned_to_its_opposite_is_caught(needle, shared, name):
    path = shared / f"corpora/requests/{name}.tools.json"
    keys = {t["name"]: t["parameters"].get("properties", {}) for t in json.loads(path.read_bytes())}

    def turned(call):
        other = OPPOSITES[call["name"]]
        return {
            "name": other,
            "arguments": {k: v for k, v in call["arguments"].items() if k in keys[other]},
        }

    lines = [
        line | {"calls": [turned(line["answers"][0])]}
        for line in records(shared, f"corpora/requests/{name}.jsonl")
        if line["lang"] == "en" and line["answers"][0]["name"] in OPPOSITES
    ]
    caught = [not each["function_calls"] for each in replay(needle, lines, "--tools", path)]
    assert report(name, lines, caught) >= 0.7


def test_published_right_answers_pass(needle, shared):
    """Some of these have values that their request does not give, which are rightly withheld."""
    lines = [
        line
        for path in sorted((shared / "corpora").glob("toolcalls-*.jsonl"))
        for line in records(shared, f"corpora/{path.name}")
        if line.get("answers") and not line.get("answers_violate_schema")
    ]
    assert spoiled(needle, "suites", lines) <= 0.02


def test_the_last_of_several_right_calls_may_follow_a_result(needle, shared):
    lines = [
        line | {"made": line["answers"][:-1], "result": "ok", "answers": line["answers"][-1:]}
        for path in sorted((shared / "corpora").glob("toolcalls-*.jsonl"))
        for line in records(shared, f"corpora/{path.name}")
        if len(line.get("answers") or []) > 1 and not line.get("answers_violate_schema")
    ]
    assert spoiled(needle, "later calls", lines) <= 0.15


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
