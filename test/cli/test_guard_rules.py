"""The guard's rules, through `needle check --replay`. The requests here are model-written."""

import json

import pytest
from chat import TOOLS, call, compact, jsonl, light, timer
from model_files import DATA


def declare(name, required=(), /, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "parameters": schema}


def integer(least, most, **more):
    return {"type": "integer", "minimum": least, "maximum": most} | more


TEXT = {"type": "string"}
ALL_TOOLS = [
    *TOOLS,
    declare("set_thermostat", temperature=integer(10, 30, description="In degrees Celsius")),
    declare("log_water", amount_ml=integer(1, 5000)),
    declare("set_dimmer", level={"type": "number", "minimum": 0, "maximum": 1}),
    declare("set_volume", level=integer(0, 100)),
    declare("book_table", people=integer(1, 20), name=TEXT),
    declare("pay", total={"type": "number"}, due=TEXT, reference=TEXT),
    declare(
        "order", items={"type": "array", "items": declare("", count=integer(1, 9))["parameters"]}
    ),
    declare("set_clock", hour=integer(0, 23), minute=integer(0, 59)),
    declare("set_speed", speed_kmh=integer(30, 130)),
    declare("add_task", title=TEXT),
    declare("play_music", query=TEXT),
    declare("pause_media"),
    declare("skip_track"),
    declare("cancel_timer"),
]


def replay(needle, records, *flags):
    flags = ("--tools", compact(ALL_TOOLS), *flags)
    result = needle("check", "--replay", "-", *flags, stdin=jsonl(records))
    verdicts = [json.loads(line) for line in result.stdout.split("\n")[:-1]]
    assert result.returncode == (3 if any(each["withheld"] for each in verdicts) else 0)
    assert len(verdicts) == len(records)
    return verdicts


def judge(needle, query, *calls, guard="on", **more):
    return replay(needle, [{"query": query, "calls": calls} | more], "--guard", guard)[0]


def reasons(verdict):
    return [(each["reason"], each["argument"]) for each in verdict["withheld"]]


RIGHT = [
    # Conversions.
    ("set a timer for 2 hours", timer(120)),
    ("a timer for 300 seconds", timer(5)),
    ("timer for 1.5 hours", timer(90)),
    ("timer for an hour and a half", timer(90)),
    ("timer for two and a half hours", timer(150)),
    ("timer for 1 hour and 20 minutes", timer(80)),
    ("timer for 1h30", timer(90)),
    ("timer for three quarters of an hour", timer(45)),
    ("set the thermostat to 72 degrees Fahrenheit", call("set_thermostat", temperature=22)),
    ("set the thermostat to 68", call("set_thermostat", temperature=20)),
    ("make it 70°F", call("set_thermostat", temperature=21)),
    ("log 0.5 litres", call("log_water", amount_ml=500)),
    ("log 2.5 oz of water", call("log_water", amount_ml=74)),
    ("set the dimmer to 40%", call("set_dimmer", level=0.4)),
    ("wake me at 7 pm", call("set_alarm", time="19:00")),
    ("cruise at 20 mph", call("set_speed", speed_kmh=32)),
    ("alarm at 730", call("set_clock", hour=7, minute=30)),
    ("wake me at 7.30", call("set_clock", hour=7, minute=30)),
    # Number words, and values that are no number.
    ("set a timer for twenty-five minutes", timer(25)),
    ("volume to one hundred", call("set_volume", level=100)),
    ("volume to half", call("set_volume", level=50)),
    ("full volume in room 204", call("set_volume", level=100)),
    # A number that is about something else.
    ("turn on the office light at 221 Baker Street", light("office")),
    ("take the volume from 140 down to 60", call("set_volume", level=60)),
    ("a timer for 20 minutes, the oven is at 220", timer(20)),
    ("turn on the hall light and set a timer for 150 minutes", light("hall"), timer(150)),
    (
        "turn on the hall light and play 500 Miles",
        light("hall"),
        call("play_music", query="500 Miles"),
    ),
    ("hall light to 2700K", light("hall")),
    # Other languages.
    ("non trovo la luce", light("hall")),
    ("Mir gefällt das Lied nicht", call("skip_track")),
    ("Stell einen Timer auf 1,5 Stunden", timer(90)),
    ("zet een timer voor 2,5 uur", timer(150)),
    ("mets un minuteur de vingt minutes", timer(20)),
    ("n'oublie pas d'allumer la cuisine", light("kitchen")),
    ("no, apaga la luz de la cocina", light("kitchen", on=False)),
    ("Ich sehe nicht genug, mach das Licht an", light("hall")),
    ("把音量调到40%", call("set_volume", level=40)),
    # A negation that is not about the call.
    ("text Ben don't wait for me", call("send_message", to="Ben", text="don't wait for me")),
    ("text Ben: do not text me", call("send_message", to="Ben", text="do not text me")),
    (
        "tell Ben not to turn on the light",
        call("send_message", to="Ben", text="Don't turn on the light"),
    ),
    ("Never Gonna Give You Up", call("play_music", query="Never Gonna Give You Up")),
    ("don't forget to turn on the hall light", light("hall")),
    ("non-stop timer for 5 minutes", timer(5)),
    ("don't let the timer ring", call("cancel_timer")),
    ("don't ring in 5 minutes", call("cancel_timer")),
    ("never mind, turn on the hall light", light("hall")),
    ("why don't you turn on the hall light", light("hall")),
    ("don't leave the hall light on", light("hall", on=False)),
    ("I don't want the hall light on", light("hall", on=False)),
    ("I don't want to hear this track", call("skip_track")),
    ("I don't need the timer", call("cancel_timer")),
    ("I don't know the weather in Oslo", call("get_weather", city="Oslo")),
    ("set a timer for 5 minutes so I don't burn the eggs", timer(5, label="eggs")),
    ("don't wake the baby dim the hall light to 10%", light("hall", brightness=10)),
    ("turn on the hall light but don't touch the kitchen light", light("hall")),
    ("don't turn on the hall light, turn on the kitchen light", light("kitchen")),
    ("don't turn off the hall light, dim it to 30", light("hall", brightness=30)),
    ("don't set a timer for 10 minutes but for 20", timer(20)),
    ("don't skip the track, just pause it", call("pause_media")),
    ("whenever you can, turn on the hall light", light("hall")),
]


@pytest.mark.parametrize("case", RIGHT, ids=lambda case: case[0])
def test_a_right_call_is_delivered(needle, case):
    verdict = judge(needle, *case)
    assert verdict["withheld"] == []
    assert verdict["function_calls"] == list(case[1:])
    assert not verdict["validation"]["negation"]


@pytest.mark.parametrize(
    ("query", "wrong", "argument"),
    [
        ("dim the hall light to 150%", light("hall", brightness=15), "brightness"),
        ("dim the hall light to 150%", light("hall", brightness=100), "brightness"),
        ("dim the hall light to 150 percent", light("hall"), "brightness"),
        ("put the hall light to 150", light("hall"), "brightness"),
        ("dim the hall light to 1,000%", light("hall", brightness=1), "brightness"),
        ("volume 150", call("set_volume", level=100), "level"),
        ("table for 24 guests", call("book_table", people=2), "people"),
        ("log 10k ml", call("log_water", amount_ml=10), "amount_ml"),
        ("a stew timer for 500 minutes", timer(180, label="stew for 500 minutes"), "minutes"),
        ("hall light to -5%", light("hall", brightness=5), "brightness"),
        ("hall light to minus five", light("hall", brightness=5), "brightness"),
        ("hall light to two hundred per cent", light("hall", brightness=20), "brightness"),
        ("règle la lumière du couloir à 150 %", light("hall", brightness=15), "brightness"),
        ("set a timer for 500 minutes", timer(50), "minutes"),
        ("a 1,200 minute timer", timer(12), "minutes"),
        ("set a timer for 2.5 minutes", timer(2), "minutes"),
        ("set a timer for 0 minutes", timer(1), "minutes"),
        ("set a timer for 5 hours", timer(5), "minutes"),
        ("set the thermostat to 40 degrees", call("set_thermostat", temperature=20), "temperature"),
        ("log 9000 ml", call("log_water", amount_ml=900), "amount_ml"),
        ("set the dimmer to 150%", call("set_dimmer", level=1), "level"),
        ("a table for 50 people", call("book_table", people=20), "people"),
        ("order 12 of them", call("order", items=[{"count": 1}]), "items[0].count"),
    ],
)
def test_a_forbidden_number_is_withheld(needle, query, wrong, argument):
    verdict = judge(needle, query, wrong)
    assert reasons(verdict) == [("out_of_range", argument)]
    assert (verdict["function_calls"], verdict["suppressed_calls"]) == ([], [wrong])
    assert judge(needle, query, wrong, guard="off")["function_calls"] == [wrong]


def test_only_the_wrong_call_is_withheld(needle):
    calls = [light("hall"), light("kitchen", brightness=15), timer(15)]
    query = "turn on the hall light, dim the kitchen to 150% and set a timer for 15 minutes"
    verdict = judge(needle, query, *calls)
    assert verdict["suppressed_calls"] == [calls[1]]
    assert verdict["withheld"] == [
        {
            "name": "set_light",
            "reason": "out_of_range",
            "argument": "brightness",
            "message": "set_light was withheld: the request gives 150 for brightness, "
            "which takes 0 to 100",
        }
    ]


def test_a_lamp_is_never_more_than_fully_bright(needle):
    tools = [declare(name, brightness={"type": "integer"}) for name in ("set_lamp", "edit_photo")]
    calls = [call(tool["name"], brightness=150) for tool in tools]
    assert judge(needle, "brightness 150%", *calls, tools=tools)["function_calls"] == calls[1:]
    assert judge(needle, "brightness 150", *calls, tools=tools)["function_calls"] == calls


def test_a_changed_number_is_corrected_in_english_and_else_withheld(needle):
    cut = judge(needle, "pay a total of 1500", call("pay", total=15))
    assert cut["function_calls"] == [call("pay", total=1500)]
    assert cut["corrected"] == [
        {
            "call": 0,
            "name": "pay",
            "argument": "total",
            "from": 15,
            "to": 1500,
            "why": 'the request says "1500"',
        }
    ]
    unguarded = judge(needle, "pay a total of 1500", call("pay", total=15), guard="off")
    assert (unguarded["function_calls"], unguarded["corrected"]) == ([call("pay", total=15)], [])

    french = judge(needle, "un minuteur de 2 heures", timer(2))
    assert reasons(french) == [("number_changed", "minutes")]
    other = judge(needle, "un minuteur, 45", timer(54), reasoning="'45' -> minutes 45")
    assert reasons(other) == [("number_changed", "minutes")]
    dropped = judge(needle, "hall light 150", light("hall"), reasoning="brightness 150")
    assert reasons(dropped) == [("out_of_range", "brightness")]


@pytest.mark.parametrize("name", ["durations", "except-and-by", "later", "questions", "speech"])
def test_reported_requests(needle, name):
    folder = DATA / "reports/guard"
    tools = folder / ("speech-tools.json" if name == "speech" else "tools.json")
    lines = [json.loads(line) for line in (folder / f"{name}.jsonl").read_bytes().splitlines()]
    result = needle("check", "--replay", folder / f"{name}.jsonl", "--tools", tools)
    misjudged = [
        line["id"]
        for line, verdict in zip(lines, result.stdout.splitlines(), strict=True)
        if (json.loads(verdict)["function_calls"] == line["calls"]) != ("deliver" in line["id"])
    ]
    # From 104 on they are in other languages, whose words the guard does not read.
    assert [each for each in misjudged if "deliver" in each or int(each.split("-")[1]) < 104] == []


@pytest.mark.parametrize(
    ("query", "wrong"),
    [
        ("don't turn on the hall light", light("hall")),
        ("Please, DO NOT turn on the hall light!", light("hall")),
        ("don\u2019t turn off the hall light", light("hall", on=False)),
        ("you shouldnt set a timer for 5 minutes", timer(5)),
        ("there's no need to set a timer", timer(5)),
        ("I don't want you to play jazz", call("play_music", query="jazz")),
        ("I don't need a timer", timer(5)),
        ("don't pause it, I love this part", call("pause_media")),
        ("never play that again", call("pause_media")),
        ("don't turn on the light or set a timer", timer(5)),
        ("it is late, don't text Ben hello", call("send_message", to="Ben", text="hello")),
        ("n'allume pas la lumière du couloir", light("hall")),
        ("Schalte das Licht im Flur nicht ein", light("hall")),
        ("n'allume pas la cuisine, merci", light("kitchen")),
        ("non accendere la luce", light("hall")),
        ("don't turn on the kitchen and bedroom lights", light("bedroom")),
        ("don't turn on the light, there's a bat in the hall", light("hall")),
        ("don't text ben@example.com", call("send_message", to="ben@example.com", text="")),
        ("Alexa don't turn on the hall light", light("hall")),
        ("I told you not to turn on the hall light", light("hall")),
        ("don't add milk to my tasks", call("add_task", title="don't add milk")),
        ("no apagues la luz", light("hall", on=False)),
    ],
)
def test_a_negated_action_is_withheld(needle, query, wrong):
    verdict = judge(needle, query, wrong)
    assert reasons(verdict) == [("negated", None)]
    assert verdict["validation"]["negation"]


@pytest.mark.parametrize(
    "rest", ["but don't turn on the kitchen light", "and don't touch the kitchen"]
)
def test_a_negation_spares_the_other_call(needle, rest):
    verdict = judge(needle, f"turn on the hall light {rest}", light("hall"), light("kitchen"))
    assert verdict["function_calls"] == [light("hall")]


def test_a_text_to_extract_from_negates_nothing(needle):
    schema = {"title": "pay", "type": "object", "properties": {"total": {"type": "number"}}}
    record = {"query": "Do not pay the total of 40", "calls": [call("pay", total=40)]}
    verdict = needle("check", "--replay", "-", "--schema", compact(schema), stdin=jsonl([record]))
    assert verdict.json()["validation"] == {"ungrounded": [], "negation": False}


def test_the_floor(needle):
    query = "turn on the hall light"
    assert reasons(judge(needle, query, light("hall"), confidence=0.1)) == []
    assert reasons(judge(needle, query, light("hall"), confidence=0.09)) == [
        ("low_confidence", None)
    ]
    assert reasons(judge(needle, query, light("hall"), confidence=0.09, guard="off")) == []
    triggered = [TOOLS[0] | {"triggers": ["LIGHT"]}]
    assert reasons(judge(needle, query, light("hall"), confidence=0, tools=triggered)) == []


def test_a_call_that_breaks_its_schema_is_never_delivered(needle):
    verdict = judge(needle, "x", light("attic"), call("fly"), timer(5), guard="off")
    assert reasons(verdict) == [("invalid", "room"), ("invalid", None)]
    assert verdict["function_calls"] == [timer(5)]


@pytest.mark.parametrize(
    ("query", "guess", "expected"),
    [
        ("mets un minuteur", timer(5), [("ungrounded", "minutes")]),
        ("allume la lumière", light("hall"), [("unnamed_option", "room")]),
        ("how is the weather", call("get_weather", city="Oslo"), [("ungrounded", "city")]),
        ("lights on in the bedrooms", light("bedroom"), []),
        ("weather in Oslo", call("get_weather", city="Oslo", unit="celsius"), []),
    ],
)
def test_strict_withholds_guesses(needle, query, guess, expected):
    assert reasons(judge(needle, query, guess)) == []
    assert reasons(judge(needle, query, guess, guard="strict")) == expected


@pytest.mark.parametrize(
    ("text", "arguments", "is_grounded"),
    [
        ("240", {"total": 24}, False),
        ("2.5", {"total": 2}, False),
        ("2.5", {"total": 5}, False),
        ("-5", {"total": 5}, False),
        ("tennis", {"total": 10}, False),
        ("room 240", {"reference": "24"}, False),
        ("$1,200.00", {"total": 1200}, True),
        ("1.200,50 €", {"total": 1200.5}, True),
        ("1 200", {"total": 1200}, True),
        ("15.40", {"total": 15.4}, True),
        ("3,4,5", {"total": 4}, True),
        ("[200,300]", {"total": 300}, True),
        ("5k", {"total": 5000}, True),
        ("twenty", {"total": 20}, True),
        ("two thousand three hundred and five", {"total": 2305}, True),
        ("a dozen", {"total": 12}, True),
        ("at 7 pm", {"total": 19, "due": "19:00"}, True),
        ("at 7 p.m.", {"due": "07:00"}, False),
        ("6:45", {"due": "06:45:00"}, True),
        ("quarter to eight", {"due": "07:45"}, True),
        ("noon", {"due": "12:00"}, True),
        ("tomorrow", {"due": "2027-01-06"}, True),
        ("call 555 0134", {"reference": "5550134"}, True),
        ("the ÉCOLE-Normale", {"reference": "école normale"}, True),
        ("anything", {"reference": "zz"}, True),
    ],
)
def test_grounding(needle, text, arguments, is_grounded):
    expected = [] if is_grounded else [f"pay.{key}" for key in arguments]
    verdict = judge(needle, text, call("pay", **arguments), guard="off")
    assert verdict["validation"]["ungrounded"] == expected


def test_system_text_grounds_all_but_its_date(needle):
    system = "date: 2027-01-05 Tue 09:30; city: Oslo"
    verdict = judge(needle, "go", call("get_weather", city="Oslo"), timer(30), system=system)
    assert verdict["validation"]["ungrounded"] == ["set_timer.minutes"]


@pytest.mark.parametrize(
    ("record", "mention"),
    [
        ("{", "line 1"),
        ({"calls": []}, "query"),
        ({"query": "x"}, "calls"),
        ({"query": "x", "calls": [{"arguments": {}}]}, "name"),
        ({"query": "x", "calls": [], "confidence": 7}, "expected 0 to 1"),
        ({"query": "x" * 32769, "calls": []}, "32768"),
    ],
)
def test_a_bad_record_spoils_only_its_line(needle, record, mention):
    good = {"query": "x" * 32768, "calls": [], "id": 7}
    result = needle("check", "--replay", "-", "--tools", "[]", stdin=jsonl([record, good]))
    bad, rest = map(json.loads, result.ok(1).splitlines())
    assert mention in bad["error"]
    assert mention in result.stderr
    assert rest["id"] == 7
