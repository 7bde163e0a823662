"""French requests for two of the demo's tools, as lines for upstream's `needle finetune`.

french_data.py FOLDER    writes train.jsonl and test.jsonl, which have no request in common
"""

import random
import sys
from pathlib import Path

from demo_data import TOOLS, Json, compact, expand

ROOMS = {
    "kitchen": "de la cuisine",
    "bedroom": "de la chambre",
    "hall": "du couloir",
    "office": "du bureau",
    "garage": "du garage",
}
TRAIN, TEST = 800, 200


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


def main(folder: Path) -> None:
    rng = random.Random(0)
    lines: dict[str, str] = {}
    while len(lines) < TRAIN + TEST:
        template, name, arguments = rng.choice([light, light, timer])(rng)
        query = expand(rng, f"{{|bon, |alors }}{template}{{|, merci| stp}}")
        answers = [{"name": name, "arguments": arguments}]
        line = {"query": query, "tools": TOOLS[:2], "reasoning": f"use {name}", "answers": answers}
        lines[query] = compact(line) + "\n"
    shuffled = rng.sample(list(lines.values()), len(lines))
    (folder / "train.jsonl").write_text("".join(shuffled[:TRAIN]), encoding="utf-8")
    (folder / "test.jsonl").write_text("".join(shuffled[TRAIN:]), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
