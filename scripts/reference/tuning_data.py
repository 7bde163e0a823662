"""The data of docs/finetune.md: French requests for two of the demo's tools, and three new tools.

tuning_data.py FOLDER    writes french/ and media/, in which no test request is a training one
"""

import random
import sys
from collections.abc import Callable
from pathlib import Path

from demo_data import TOOLS, Json, compact, expand

ROOMS = {
    "kitchen": "de la cuisine",
    "bedroom": "de la chambre",
    "hall": "du couloir",
    "office": "du bureau",
    "garage": "du garage",
}
ARTISTS = "Adele Bach Bowie Chopin Drake Enya Madonna Mozart Prince Queen Sade Sting".split()
DOORS = ["front", "back", "garden", "cellar"]
TEST = 200

Maker = Callable[[random.Random], tuple[str, str, Json]]


def tool(name: str, description: str, **properties: Json) -> Json:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "parameters": parameters}


MEDIA_TOOLS = [
    tool("play_music", "Play an artist", artist={"type": "string"}),
    tool("set_volume", "Set the volume", level={"type": "integer", "minimum": 0, "maximum": 100}),
    tool(
        "lock_door",
        "Lock or unlock a door",
        door={"type": "string", "enum": DOORS},
        locked={"type": "boolean"},
    ),
]


def light(rng: random.Random) -> tuple[str, str, Json]:
    room, level, on = rng.choice(list(ROOMS)), rng.randint(1, 100), rng.random() < 0.5
    lamp = f"la {{lumière|lampe}} {ROOMS[room]}"
    if rng.random() < 0.5:
        dimmed: Json = {"room": room, "on": True, "brightness": level}
        return f"{{mets|règle}} {lamp} à {level}%", "set_light", dimmed
    verb = "{allume|rallume}" if on else "{éteins|coupe}"
    return f"{verb} {lamp}", "set_light", {"room": room, "on": on}


def timer(rng: random.Random) -> tuple[str, str, Json]:
    minutes = rng.randint(2, 90)
    return f"{{lance|mets}} un minuteur de {minutes} minutes", "set_timer", {"minutes": minutes}


def music(rng: random.Random) -> tuple[str, str, Json]:
    artist = rng.choice(ARTISTS)
    return f"{{play|put on|I want to hear}} {{|some }}{artist}", "play_music", {"artist": artist}


def volume(rng: random.Random) -> tuple[str, str, Json]:
    level = rng.randint(1, 99)
    return f"{{set the volume to|volume|turn it to}} {level}", "set_volume", {"level": level}


def door(rng: random.Random) -> tuple[str, str, Json]:
    which, locked = rng.choice(DOORS), rng.random() < 0.5
    verb = "{lock|secure}" if locked else "{unlock|open}"
    return f"{verb} the {which} door", "lock_door", {"door": which, "locked": locked}


def write_set(
    folder: Path, tools: list[Json], makers: list[Maker], frame: str, train: int, reasons: bool
) -> None:
    rng = random.Random(0)
    lines: dict[str, str] = {}
    while len(lines) < train + TEST:
        template, name, arguments = rng.choice(makers)(rng)
        query = expand(rng, frame.replace("*", template))
        line: Json = {"query": query, "answers": [{"name": name, "arguments": arguments}]}
        lines[query] = compact(line | {"reasoning": f"use {name}"} if reasons else line) + "\n"
    shuffled = rng.sample(list(lines.values()), len(lines))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tools.json").write_text("[\n" + ",\n".join(map(compact, tools)) + "\n]\n")
    (folder / "train.jsonl").write_text("".join(shuffled[:train]), encoding="utf-8")
    (folder / "test.jsonl").write_text("".join(shuffled[train:]), encoding="utf-8")


def main(folder: Path) -> None:
    french, media = "{|bon, |alors }*{|, merci| stp}", "{|please |can you }*{| now| please}"
    write_set(folder / "french", TOOLS[:2], [light, light, timer], french, 800, reasons=True)
    write_set(folder / "media", MEDIA_TOOLS, [music, volume, door], media, 110, reasons=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
