"""`needle data`, and its teacher on a mock."""

import json
import re

import jsonschema
import pytest
from chat import TOOLS, call, compact, jsonl, tool
from conftest import PROJECT
from mock_http import Server
from model_files import DATA

MEDIA = PROJECT / "docs/examples/media"
MEDIA_TOOLS = json.loads((MEDIA / "tools.json").read_text())
REPORTED = (DATA / "reports/data/sentences.ini").read_text()
WORDS = dict(
    enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())
)


def draw(needle, text, *flags, tools=MEDIA_TOOLS):
    return needle("data", "-", "-t", compact(tools), *flags, stdin=text)


def lines(needle, text, *flags, tools=MEDIA_TOOLS):
    return list(map(json.loads, draw(needle, text, *flags, tools=tools).ok().splitlines()))


def labels(needle, text, *flags, tools=MEDIA_TOOLS):
    """The arguments for each request that has one call."""
    found = lines(needle, text, *flags, tools=tools)
    return {
        line["query"]: line["answers"][0]["arguments"]
        for line in found
        if len(line["answers"]) == 1
    }


def test_lines_are_distinct_valid_and_pass_the_guard(needle):
    found = lines(needle, REPORTED, "--count", 300)
    assert len({line["query"].lower() for line in found}) == 300
    assert all(0 < len(line["reasoning"]) < 150 for line in found)
    schemas = {each["name"]: each["parameters"] for each in MEDIA_TOOLS}
    for answer in (answer for line in found for answer in line["answers"]):
        jsonschema.validate(answer["arguments"], schemas[answer["name"]])
    records = jsonl({"query": line["query"], "calls": line["answers"]} for line in found)
    verdicts = needle("check", "--replay", "-", "-t", MEDIA / "tools.json", stdin=records).ok()
    assert [json.loads(each)["function_calls"] for each in verdicts.splitlines()] == [
        line["answers"] for line in found
    ]

    declined = [line["query"] for line in found if not line["answers"]]
    assert len(declined) == 50
    for kind in "tell me a joke", "(don't|do not|never) (lock|play|set)", "(did you|should I) ":
        assert any(re.match(kind, query) for query in declined)
    assert sum(len(line["answers"]) == 2 for line in found) == 25


def test_a_seed_gives_the_same_lines(needle):
    one, same, other = (
        draw(needle, REPORTED, "--count", 30, "--seed", seed).ok() for seed in (1, 1, 2)
    )
    assert one == same != other


def test_the_syntax(needle):
    text = r"""
        ; as Rhasspy writes it
        [lock_door {"locked": true}]
        verb = lock
        \[now] <verb> ({place:door};up) \(sic\)
        [values]
        place = the (yard|garden) -> garden
    """
    assert labels(needle, text, "--no-english") == {
        f"{now}lock {order} (sic)": {"door": "garden", "locked": True}
        for now in ("", "now ")
        for place in ("the yard", "the garden")
        for order in (f"{place} up", f"up {place}")
    }


def test_a_slot_that_is_left_out_gives_no_argument(needle):
    text = "[set_timer]\nset a [{label}] timer for {minutes} minutes\n"
    text += "[values]\nlabel = tea\nminutes = 2..3"
    assert labels(needle, text, tools=TOOLS) == {
        f"set a {label}timer for {said} minutes": {"minutes": n}
        | ({"label": "tea"} if label else {})
        for label in ("", "tea ")
        for n in (2, 3)
        for said in (n, WORDS[n])
    }


def test_values_come_from_the_schema(needle):
    properties = {
        "size": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
        "share": {"type": "number", "exclusiveMinimum": 0, "maximum": 1, "multipleOf": 0.25},
        "city": {"type": "string", "examples": ["Oslo"]},
        "code": {"type": "string", "pattern": "^[AB]7$"},
    }
    order = tool("order", **properties)
    order["parameters"]["$defs"] = {"Size": {"enum": ["extra_large"]}}
    found = labels(
        needle,
        "[order]\norder {size} {share} for {city} with {code}",
        "--no-english",
        tools=[order],
    )
    assert found == {
        f"order extra large {share} for Oslo with {code}": {
            "size": "extra_large",
            "share": share,
            "city": "Oslo",
            "code": code,
        }
        for share in (0.25, 0.5, 0.75, 1)
        for code in ("A7", "B7")
    }


def test_times_are_in_digits_and_in_words(needle):
    found = labels(needle, "[set_alarm]\nset an alarm for {time}", "--count", 400, tools=TOOLS)
    for hour in range(1, 12):
        for said, time in (
            (f"{hour} pm", f"{hour + 12}:00"),
            (f"half past {WORDS[hour]} am", f"{hour:02}:30"),
        ):
            assert found.get(f"set an alarm for {said}", {"time": time}) == {"time": time}
    for form in r"\d pm", r"\d\d:\d\d$", "half past .* am", r"[a-z] in the evening":
        assert any(re.search(form, query) for query in found)


def test_a_described_layout_is_followed(needle):
    at = {"type": "string", "description": "As YYYY-MM-DD HH:MM:SS"}
    found = labels(needle, "[book]\nbook it for {at}", "--count", 9, tools=[tool("book", at=at)])
    assert {re.sub(r"\d", "0", each["at"]) for each in found.values()} == {"0000-00-00 00:00:00"}


def test_listed_values_may_be_arrays_and_an_unused_list_is_named(needle):
    text = """[set_alarm { "time": "07:00" }]
        set an alarm for 7:00 on {days} # a comment
        [values]
        days = weekends -> ["sat","sun"] | Monday -> mon
        dayz = never"""
    assert "values of dayz" in draw(needle, text, tools=TOOLS).stderr
    assert {
        query.split()[-1]: each["days"] for query, each in labels(needle, text, tools=TOOLS).items()
    } == {"weekends": ["sat", "sun"], "Monday": ["mon"]}


def test_a_date_comes_with_the_day(needle):
    book = tool("book_table", date={"type": "string", "format": "date"})
    found = lines(needle, "[book_table]\nbook a table for {date}", "--count", 120, tools=[book])
    assert all(line["system"].startswith("date: ") for line in found)
    [today] = [line for line in found if line["query"] == "book a table for today"]
    assert today["answers"] == [call("book_table", date=today["system"].split()[1])]


def test_the_test_has_other_sentences(needle, tmp_path):
    verbs = ["play", "put on", "start playing", "begin playing", "I want to hear"]
    text = "\n".join(
        [
            "[play_music]",
            *(f"{verb} {{artist}}" for verb in verbs),
            "[values]",
            "artist = Bach | Blur",
        ]
    )
    training = lines(needle, text, "--no-english", "--test", "test")
    test = map(json.loads, (tmp_path / "test").read_text().splitlines())
    seen, held = ({line["query"].rpartition(" ")[0] for line in side} for side in (training, test))
    assert (len(held), seen | held, seen & held) == (1, set(verbs), set())


def test_the_file_to_start_from_works(needle):
    starter = needle("data", "-t", compact(TOOLS)).ok()
    called = {
        answer["name"] for line in lines(needle, starter, tools=TOOLS) for answer in line["answers"]
    }
    assert called == {each["name"] for each in TOOLS}


def test_expansion_is_lazy(needle):
    text = "[play_music]\nplay {artist} <more>\n[values]\nartist = Bach\n[rules]\n"
    assert len(lines(needle, text + "more = " + "(a|b|c|d|e|f|g|h|j|k)" * 12, "--count", 20)) == 20
    assert len(lines(needle, text + "more = [now <more> <more> <more>]", "--count", 5)) == 5
    draw(needle, text + "more = <more><more>").assert_error(1, "line 2", "uses itself")


def test_a_sentence_that_the_guard_stops_is_named(needle):
    result = draw(
        needle, "[set_volume]\nvolume {level}\nnever set the volume to {level}", "--no-english"
    )
    assert "line 3: left out, as the guard" in result.stderr
    assert "gives only 101 different lines" in result.stderr
    assert "never" not in result.ok()
    text = '[lock_door {"locked":true}]\nlock the {door} door\n'
    text += "[values]\ndoor = back | front -> back"
    assert "such as 'lock the front door'" in draw(needle, text).stderr


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        ("play", "line 1: found 'play'"),
        ("[absent]", "line 1: found [absent]"),
        ('[lock_door {"bolted": true}]\nlock {door}', "line 2: lock_door has no argument 'bolted'"),
        ("[lock_door]\nlock the {door} door", "line 2: 'lock the"),
        ("[set_volume]\nvolume ({level}", "line 2: lacks a closing )"),
        ("[set_volume]\nvolume (0..100){level}", "line 2: has a tag"),
        ("[set_volume]\nvolume $level", "line 2: has a stray $"),
        ("[set_volume]\nvolume {level} (a|b|c|d|<absent>)", "line 2: <absent>"),
        ("[set_volume]\nvolume {level}\n[values]\nlevel = loud", "'loud'"),
        ("[set_volume]\n" + "(" * 99, "depth"),
        ("[play_music]\nplay {artist}", "line 2: {artist} needs a line under [values]"),
        ("[values]\na = b\na = c", "line 3: a is defined twice"),
        ("[set_volume]\nvolume {level}\n[values]\nlevel = 5 | 500", "'500' does not fit level"),
        ("[set_volume]\n(sound:volume) {level}", "line 2: has a substitution"),
        ("[set_volume]\nvolume {1..9:level}\n[decline] # chat\nvolume (1|2|3)", "lines 2 and 4"),
        ("[decline]\nhello", "no sentence for a tool"),
        ("#" * 2**20 + "\n", "bytes"),
    ],
    ids=lambda text: text[:40],
)
def test_a_fault_is_named_and_nothing_is_written(needle, tmp_path, text, mention):
    draw(needle, text, "-o", "out").assert_error(1, mention)
    assert not list(tmp_path.iterdir())


def test_outputs_are_files_of_their_own(needle, tmp_path):
    (tmp_path / "in").write_text(REPORTED)
    for flags in ("-o", "./in"), ("--test", "in"), ("-o", "x", "--test", "./x"):
        needle("data", "in", "-t", MEDIA / "tools.json", *flags).assert_error(2)
    needle("data", "-t", MEDIA / "tools.json", "-o", "in").assert_error(2, "your own sentences")


VOLUME = "[set_volume]\nvolume {level}\n"


def says(content, **more):
    return 200, {}, compact({"choices": [{"message": {"content": content} | more}]}).encode()


@pytest.fixture
def teach(needle):
    """Runs --teacher against these replies. Returns the result, and the requests."""

    def run(*replies, text=VOLUME, env=None):
        waiting = list(replies)

        def answer(request, _):
            request.body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
            request.reply(*waiting.pop(0))

        server = Server(answer)
        flags = ("-t", MEDIA / "tools.json", "--teacher", server.url, "--teacher-model", "big")
        try:
            return needle("data", "-", *flags, stdin=text, env=env), server.requests
        finally:
            server.stop()

    return run


def test_a_teachers_sentences_are_checked(needle, teach):
    good = ["[please] turn the volume to {level}", "set the volume at {level}"]
    bad = [
        "louder",
        "volume {loudness}",
        "volume ({level}",
        "don't set the volume to {level}",
        "[values]",
        "a {level}\n[rules]",
        7,
    ]
    offered = json.dumps([*bad, "volume {level}", *good, *good])
    reply = f"<think>[hm]</think>Sure!\n```json\n{offered}\n```"
    env = {"NEEDLE_TEACHER_KEY": "ours", "OPENAI_API_KEY": "theirs"}
    result, requests = teach(
        (429, {"Retry-After": 0}), (503, {"Retry-After": 0}), says(reply), env=env
    )
    assert result.ok().startswith(VOLUME)
    assert result.stdout.splitlines()[-3:] == ["[set_volume]", *good]
    assert result.stderr.count("left out") == len(bad)
    assert [
        (each.path, each.headers["Authorization"], each.body["model"]) for each in requests
    ] == [("/v1/chat/completions", "Bearer ours", "big")] * 3
    assert "Set the volume" in requests[0].body["messages"][0]["content"]
    assert any("turn the volume" in query for query in labels(needle, result.stdout))


@pytest.mark.parametrize(
    "reply",
    [
        says(None, refusal="No."),
        says("I can't help with that."),
        says('["volume to {level}", "cut'),
        says("] ["),
        (200, {}, b"<html>"),
        (400, {}, b'{"error":"content_filter"}'),
        (200, {}, b'{"choices":[]}'),
        (200, {}, b" " * 2**21),
    ],
    ids=["refusal", "prose", "cut off", "brackets", "html", "filter", "no choices", "huge"],
)
def test_a_bad_reply_costs_only_its_tool(teach, reply):
    assert teach(reply)[0].ok(3) == ""
    result, _ = teach(
        reply, says('["bolt the {door} door"]'), text=VOLUME + '[lock_door {"locked":true}]\n'
    )
    assert "[set_volume]: the teacher's reply is not used" in result.stderr
    assert result.ok().endswith("bolt the {door} door\n")


@pytest.mark.parametrize(
    ("replies", "mention"),
    [
        ([(401, {})], "NEEDLE_TEACHER_KEY"),
        ([(429, {"Retry-After": 0})] * 6, "429"),
        ([(429, {"Retry-After": 999})], "429"),
        ([(307, {"Location": "/elsewhere"})], "307"),
    ],
)
def test_a_server_that_cannot_be_used(teach, replies, mention):
    result, requests = teach(*replies)
    assert (result.ok(1), len(requests)) == ("", len(replies))
    assert mention in result.stderr.splitlines()[-1]
    assert "Authorization" not in requests[0].headers


def test_what_was_gained_before_a_failure_is_kept(teach):
    text = VOLUME + '[lock_door {"locked":true}]\n'
    result, _ = teach(says('["volume to {level}"]'), (403, {}), text=text)
    assert result.ok().endswith("volume to {level}\n")
    assert "stopped at [lock_door" in result.stderr
