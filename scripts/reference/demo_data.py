"""Synthetic conversations over five tools, from templates. Labels follow from the templates.

demo_data.py SEED COUNT    prints requests and their answers, as JSON Lines
"""

import json
import random
import sys
from typing import Any

Json = dict[str, Any]


def tool(name: str, description: str, required: list[str], **properties: Json) -> Json:
    return {
        "name": name,
        "description": description,
        "parameters": {"type": "object", "properties": properties, "required": required},
    }


ROOMS = ["kitchen", "bedroom", "hall", "office", "garage"]
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
TOOLS = [
    tool(
        "set_light",
        "Switch or dim a light",
        ["room", "on"],
        room={"type": "string", "enum": ROOMS},
        on={"type": "boolean"},
        brightness={"type": "integer", "minimum": 0, "maximum": 100},
    ),
    tool(
        "set_timer",
        "Start a countdown",
        ["minutes"],
        minutes={"type": "integer", "minimum": 1, "maximum": 180},
        label={"type": "string"},
    ),
    tool(
        "get_weather",
        "Report the weather",
        ["city"],
        city={"type": "string"},
        unit={"type": "string", "enum": ["celsius", "fahrenheit"]},
    ),
    tool(
        "send_message",
        "Text a contact",
        ["to", "text"],
        to={"type": "string"},
        text={"type": "string"},
    ),
    tool(
        "set_alarm",
        "Set an alarm",
        ["time"],
        time={"type": "string", "pattern": "^[0-2]\\d:[0-5]\\d$"},
        days={"type": "array", "items": {"type": "string", "enum": DAYS}},
    ),
]
DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
CITIES = """
Paris London Tokyo Berlin Madrid Rome Lisbon Oslo Dublin Vienna Prague Warsaw Athens Cairo Lagos
Nairobi Delhi Mumbai Seoul Beijing Shanghai Sydney Toronto Chicago Boston Seattle Denver Austin
Miami Lima Bogota Zürich Kraków Istanbul Dubai Singapore Bangkok Helsinki Stockholm Amsterdam
""".split()
CITIES += ["New York", "San Francisco", "São Paulo", "Cape Town", "Hong Kong", "Los Angeles"]
NAMES = """
Alice Bob Carol Dave Emma Frank Grace Henry Ivy Jack Kate Leo Maya Noah Olga Paul Rosa Sam Tara
Omar Wei Yuki Zoe Anna Ben Chloe José Priya Tom Mom Dad
""".split()
LABELS = """
pasta tea eggs rice laundry pizza bread workout nap oven coffee homework yoga soup parking
""".split()
TEXTS = [
    "I am {late|home|on my way|at the office|outside|running late|leaving now}",
    "{dinner|lunch|the car|your order|the room} is {ready|here|late|booked}",
    "{see you|call me|meet me} {soon|later|tonight|tomorrow|at noon}",
    "{please |}{buy|bring|get} {milk|bread|eggs|coffee|the keys|a pizza}",
    "{hello|thanks|good night|good morning|happy birthday|well done}",
]
OFF_TOPIC = [
    "{tell me|I want|give me} a {joke|story|poem|recipe|fact}",
    "{play|stop|skip} {some jazz|the music|this song|the radio}",
    "who {won the game|wrote this book|is the president|are you}",
    "{book|find|cancel} a {flight|hotel|train|taxi} to @",
    "{open|close|lock|unlock} the {door|window|garage|curtains}",
    "what is {2 plus 2|the capital of France|your name|love}",
    "{order|buy} {a pizza|some coffee|new shoes}",
    "{hello|thanks|good morning|how are you}",
    "how {big|old|far} is @",
    "{don't|do not|never} {turn on the kitchen light|turn off the hall light"
    "|set a timer|set an alarm|text anyone}",
]
SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]


def expand(rng: random.Random, template: str) -> str:
    """Picks one branch of each {a|b}."""
    while "{" in template:
        start, end = template.index("{"), template.index("}")
        template = (
            template[:start]
            + rng.choice(template[start + 1 : end].split("|"))
            + template[end + 1 :]
        )
    return template


def proper_name(rng: random.Random, known: list[str]) -> str:
    if rng.random() < 0.75:
        return rng.choice(known)
    return (
        "".join(rng.choices(SYLLABLES, k=rng.randint(2, 3))) + rng.choice(["", "", "n", "s", "r"])
    ).capitalize()


def light(rng: random.Random) -> tuple[str, Json]:
    room, level = rng.choice(ROOMS), rng.randint(1, 100)
    lamp = rng.choice(
        [
            f"the {room} {{light|lights|lamp}}",
            f"the {{light|lights}} in the {room}",
            f"{room} {{light|lights}}",
        ]
    )
    if rng.random() < 0.4:
        return f"{{dim|set|brighten|put}} {lamp} to {level}{{%| percent|}}", {
            "room": room,
            "on": True,
            "brightness": level,
        }
    state = rng.choice(["on", "off"])
    return rng.choice(
        [
            f"{{turn|switch|put}} {state} {lamp}",
            f"{{turn|switch}} {lamp} {state}",
            f"{lamp} {state}",
        ]
    ), {"room": room, "on": state == "on"}


def timer(rng: random.Random) -> tuple[str, Json]:
    n, label = rng.choice([rng.randint(1, 30), rng.randint(1, 180)]), rng.choice(LABELS)
    if rng.random() < 0.45:
        return rng.choice(
            [
                f"{{set|start}} a {label} timer for {n} minutes",
                f"{{set|start}} a {n} minute timer for the {label}",
                f"time the {label} for {n} {{minutes|min}}",
            ]
        ), {"minutes": n, "label": label}
    return rng.choice(
        [
            f"{{set|start}} a timer for {n} {{minutes|min}}",
            f"{{set a |start a |}}{n} minute timer",
            f"count down {n} minutes",
        ]
    ), {"minutes": n}


def weather(rng: random.Random) -> tuple[str, Json]:
    city, unit = proper_name(rng, CITIES), rng.choice(["celsius", "fahrenheit"])
    ask = (
        "{what's the weather|what is the weather like|how is the weather|weather|is it raining"
        f"|how hot is it|check the forecast|get the weather}} in {city}{{| today| right now||}}"
    )
    return (
        (f"{ask} in {unit}", {"city": city, "unit": unit})
        if rng.random() < 0.3
        else (ask, {"city": city})
    )


def message(rng: random.Random) -> tuple[str, Json]:
    to, text = proper_name(rng, NAMES), expand(rng, rng.choice(TEXTS))
    return rng.choice(
        [
            f"{{text|tell|message}} {to}{{ that|:||}} {text}",
            f"send {to} a {{message|text}} saying {text}",
            f"let {to} know {text}",
        ]
    ), {"to": to, "text": text}


def alarm(rng: random.Random) -> tuple[str, Json]:
    hour, minute = rng.randint(0, 23), rng.choice([0, 15, 30, 45, rng.randint(0, 59)])
    spoken = f"{hour}:{minute:02}"
    if rng.random() < 0.4:
        past = f":{minute:02}" if minute else ""
        spoken = f"{hour % 12 or 12}{past}{{ |}}{'am' if hour < 12 else 'pm'}"
    ask = f"{{set an alarm for|wake me at|wake me up at|alarm at}} {spoken}"
    arguments: Json = {"time": f"{hour:02}:{minute:02}"}
    kind, day = rng.random(), rng.randrange(7)
    if kind < 0.2:
        return f"{ask} {{on|every}} {DAY_NAMES[day]}", arguments | {"days": [DAYS[day]]}
    if kind < 0.35:
        word, days = rng.choice([("weekdays", DAYS[:5]), ("weekends", DAYS[5:])])
        return f"{ask} on {word}", arguments | {"days": days}
    return ask, arguments


INTENTS = dict(
    zip((t["name"] for t in TOOLS), (light, timer, weather, message, alarm), strict=True)
)


def request(rng: random.Random, tools: list[Json]) -> tuple[str, list[Json]]:
    """(query, calls). A request for a tool that is not offered gets no call."""
    offered, kind = [t["name"] for t in tools], rng.random()
    if kind < 0.08:
        query = expand(rng, rng.choice(OFF_TOPIC)).replace("@", rng.choice(CITIES))
        calls = []
    else:
        names = (
            [rng.choice(list(INTENTS))] if kind < 0.2 else rng.choices(offered, k=1 + (kind > 0.8))
        )
        parts = [INTENTS[name](rng) for name in names]
        query = expand(rng, "{ and | and then |, then }".join(text for text, _ in parts))
        calls = [
            {"name": n, "arguments": a}
            for n, (_, a) in zip(names, parts, strict=True)
            if n in offered
        ]
    query = expand(rng, "{||||please |can you |hey, }") + query
    if rng.random() < 0.4:
        query = query[0].upper() + query[1:] + rng.choice(["", ".", "?"])
    return query, calls


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def answer(calls: list[Json]) -> str:
    thought = "use " + " ".join(c["name"] for c in calls) if calls else "no tool fits"
    return f"<think>\n{thought}\n</think>\n<tool_call>{compact(calls)}</tool_call><|im_end|>"


def offered_tools(rng: random.Random) -> list[Json]:
    return TOOLS if rng.random() < 0.3 else rng.sample(TOOLS, rng.choice([1, 1, 2, 2, 3, 5]))


def conversation(rng: random.Random) -> list[tuple[str, bool]]:
    """[(text, is_answer)], in the pieces that are tokenised separately."""
    tools, prefix = offered_tools(rng), ""
    if rng.random() < 0.2:
        day = f"20{rng.randint(25, 29)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        stamp = f"{day} {rng.choice(DAY_NAMES)[:3]} {rng.randint(0, 23):02}:{rng.randint(0, 59):02}"
        prefix = f"<|im_start|>system\ndate: {stamp}<|im_end|>\n"
    pieces = [(f"{prefix}<|im_start|>user\n<tools>{compact(tools)}</tools>", False)]
    opening = "\n"
    for _ in range(8):
        query, calls = request(rng, tools)
        pieces += [
            (f"{opening}{query}<|im_end|>\n<|im_start|>assistant\n", False),
            (answer(calls), True),
        ]
        if calls and rng.random() < 0.12:
            result = compact(
                [
                    rng.choice(
                        [{"ok": True}, {"status": "done"}, {"temp": rng.randint(0, 40)}, "ok"]
                    )
                    for _ in calls
                ]
            )
            turn = f"\n<|im_start|>tool\n<tool_result>{result}</tool_result><|im_end|>\n"
            pieces += [(f"{turn}<|im_start|>assistant\n", False), ("Done.<|im_end|>", True)]
        opening = "\n<|im_start|>user\n"
    return pieces


if __name__ == "__main__":
    generator = random.Random(int(sys.argv[1]))
    for index in range(int(sys.argv[2])):
        text, answers = request(generator, TOOLS)
        print(compact({"id": f"demo-{index}", "query": text, "answers": answers}))
