"""--now, the system text's date, and what the model is told of them."""

import datetime
import json

import pytest
from chat import (
    ARCHIVES,
    CHECKPOINTS,
    LIGHT,
    ONE_EPOCH,
    TOOLS,
    batch,
    compact,
    jsonl,
    show_prompt,
    tool,
)
from server import serving

BOOK = tool("book_table", "Book a table", date={"type": "string", "format": "date"})
REMIND = tool("remind", "Set a reminder", time={"type": "string", "pattern": r"^\d\d:\d\d$"})
DATED = ("--tools", compact([*TOOLS, BOOK]))
NOW = ("--now", "2027-01-05T09:30")
TOLD = "date: 2027-01-05 Tue"


def system_text(needle, *flags, model=ARCHIVES[3], request="book a table"):
    text = show_prompt(needle, request, *flags, model=model)["text"]
    opening = "<|im_start|>system\n"
    return text[len(opening) : text.index("<|im_end|>")] if text.startswith(opening) else None


def replay(needle, *flags, system="", query="book a table for tomorrow", call=None):
    call = call or {"name": "book_table", "arguments": {"date": "2020-05-05"}}
    record = {"query": query, "calls": [call], "tools": [BOOK, REMIND], "system": system}
    return json.loads(needle("check", "--replay", "-", *flags, stdin=jsonl([record])).stdout)


def corrections(verdict):
    return [each["to"] for each in verdict["corrected"]]


@pytest.mark.parametrize(
    "now",
    [
        "2027-01-05",
        "2027-01-05 Tue 23:59",
        "2027-01-05 tuesday 11:30 PM",
        "2027-01-05T23:30:00Z",
        "2027-01-05T23:30:59.123-08:00",
    ],
)
def test_each_form_gives_the_day_as_it_is_written(needle, now):
    assert system_text(needle, *DATED, "--now", now) == TOLD
    assert corrections(replay(needle, "--now", now)) == ["2027-01-06"]
    assert corrections(replay(needle, system=f"date: {now}; city: Oslo")) == ["2027-01-06"]


@pytest.mark.parametrize(
    "bad",
    ["", "today", "2027-02-30", "2027-1-5", "2027-01-05T24:00", "2027-01-05 9", "2027-01-05 Mon"],
)
@pytest.mark.parametrize(
    "command",
    [("generate", "-m", "demo", LIGHT), ("check", "--replay", "-"), ("serve", "--port", 0)],
)
def test_a_bad_value_is_one_error(needle, command, bad):
    needle(*command, "--now", bad).assert_error(2, "--now", f"'{bad}'")


def test_the_guard_has_the_minute(needle):
    call = {"name": "remind", "arguments": {"time": "00:30"}}
    verdict = replay(needle, *NOW, query="remind me in half an hour", call=call)
    assert corrections(verdict) == ["10:00"]


@pytest.mark.parametrize(
    "system", ["date: 2030-06-01", "Be brief. Today is 2030-06-01.", "x\nCurrent date: 2030-06-01"]
)
@pytest.mark.parametrize("now", ["none", NOW[1]])
def test_the_system_text_comes_first(needle, system, now):
    assert corrections(replay(needle, "--now", now, system=system)) == ["2030-06-02"]
    assert system_text(needle, *DATED, "--now", now, "--system", system) == system


def test_another_date_is_not_the_present(needle):
    system = "birth date: 1990-01-01; last update: 2001-01-01"
    assert system_text(needle, *DATED, *NOW, "--system", system) == f"{TOLD}; {system}"
    assert corrections(replay(needle, *NOW, system=system)) == ["2027-01-06"]


def test_a_date_that_cannot_be_read_stops_the_clock(needle):
    verdict = replay(needle, *NOW, system="date: the first of June")
    assert verdict["corrected"] == []
    assert "no clock" in verdict["warnings"][0]


def test_a_replay_never_uses_the_machines_clock(needle):
    assert replay(needle)["corrected"] == []


@pytest.mark.parametrize("hours", [-12, 14])
def test_the_machines_day_is_local(needle, hours):
    needle.env["TZ"] = f"XXX{-hours:+}"
    zone = datetime.timezone(datetime.timedelta(hours=hours))
    before = datetime.datetime.now(zone)
    told = system_text(needle, *DATED)
    assert told in {f"date: {each:%Y-%m-%d %a}" for each in (before, datetime.datetime.now(zone))}


def test_the_day_is_told_only_for_an_offered_tool_that_takes_one(needle):
    assert system_text(needle, *NOW, "--tools", compact(TOOLS)) is None
    assert system_text(needle, *DATED, "--now", "none") is None
    assert system_text(needle, *DATED, *NOW, "--max-tools", 1) == TOLD
    assert system_text(needle, *DATED, *NOW, "--max-tools", 1, request=LIGHT) is None
    assert system_text(needle, *DATED, *NOW, model="demo") == TOLD


def test_batches_and_the_server_tell_the_day(needle):
    length = len(show_prompt(needle, LIGHT, *DATED, *NOW)["ids"])
    assert length > len(show_prompt(needle, LIGHT, *DATED, "--now", "none")["ids"])
    [envelope] = batch(needle, [{"query": LIGHT}], *DATED, *NOW, code=None)
    assert envelope["prompt_tokens"] == length
    with serving(needle, "-m", "demo", *DATED, *NOW) as server:
        assert server.post("/complete", {"input": LIGHT}).ok()["logprobs"] == envelope["logprobs"]


def test_an_archive_says_whether_it_is_told(needle):
    needle("build", CHECKPOINTS[3], *DATED).ok()
    assert system_text(needle, *NOW, model="demo.cact") == TOLD
    assert system_text(needle, *NOW, "--no-tell-date", model="demo.cact") is None
    needle("build", CHECKPOINTS[3], *DATED, "--no-tell-date").ok()
    assert system_text(needle, *NOW, model="demo.cact") is None
    assert system_text(needle, *NOW, "--tell-date", model="demo.cact") == TOLD


def test_what_finetune_makes_is_never_told(needle, tmp_path):
    answers = [{"name": "book_table", "arguments": {"date": "2027-01-06"}}]
    lines = [{"query": "book it", "tools": [BOOK, other], "answers": answers} for other in TOOLS]
    (tmp_path / "data").write_text(jsonl(lines))
    base = CHECKPOINTS[3]
    for out in ("tuned.cact", "adapter.safetensors"):
        needle("finetune", "data", "-m", base, *ONE_EPOCH, "--out", out).ok()
    adapter = ("--lora", "adapter.safetensors")
    needle("build", base, *adapter, "--out", "built.cact").ok()
    needle("build", ARCHIVES[3], *adapter, "--out", "merged.cact").ok()

    assert system_text(needle, *DATED, *NOW, model=base) == TOLD
    assert system_text(needle, *DATED, *NOW, *adapter, model=base) is None
    for model in ("tuned.cact", "built.cact", "merged.cact"):
        assert system_text(needle, *DATED, *NOW, model=model) is None


def test_what_was_tuned_with_the_day_is_told(needle, tmp_path):
    (tmp_path / "data").write_text(
        jsonl([{"query": "hi", "answers": [], "system": "date: 2026-01-01"}])
    )
    needle("finetune", "data", "-m", "demo", *DATED, *ONE_EPOCH, "-o", "tuned.cact").ok()
    assert system_text(needle, *NOW, model="tuned.cact") == TOLD
