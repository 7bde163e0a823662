#!/usr/bin/env python3
"""Builds a checkpoint at each width, and prints a Markdown table of size, accuracy and KL.

scripts/compare_widths.py CHECKPOINT CASES.jsonl [--tools F] [--lora F] [--tokenizer F]
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

WIDTHS = {
    "4 bits": "--bits=4",
    "3 bits": "--bits=3",
    "2 bits, with 4 for embedding and mhc": "--bits-map=default=2,embedding=4,mhc=4",
    "2 bits": "--bits=2",
    "ternary": "--bits=1.58",
    "1 bit": "--bits=1",
}
BINARY = Path(__file__).resolve().parents[1] / "build/release/bin/needle"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("checkpoint", "cases", "--tools", "--lora", "--tokenizer"):
        parser.add_argument(name)
    parser.add_argument("--needle", default=BINARY, help="the program to run")
    args = parser.parse_args()

    def given(*names: str) -> list[str]:
        return [f"--{name}={vars(args)[name]}" for name in names if vars(args)[name]]

    def needle(*words: str) -> Any:
        command = [args.needle, *words, *given("tools", "lora", "tokenizer"), "--json", "--quiet"]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode != 0:
            raise SystemExit(done.returncode)
        return json.loads(done.stdout)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        archive = f"{folder}/model.cact"
        for width, flag in WIDTHS.items():
            built = needle("build", args.checkpoint, flag, "--out", archive)
            found = needle("eval", args.cases, "--model", archive, "--against", args.checkpoint)
            rows.append(
                f"| {width} | {built['bytes'] / 1000:,.0f} | {found['correct']} "
                f"| {found['changed']} | {found['kl']:.4f} |"
            )
    print(f"| Width | Size, kB | Correct of {found['cases']} | Changed | Mean KL |")
    print("|---|---:|---:|---:|---:|")
    print(
        f"| checkpoint | {built['checkpoint_bytes'] / 1000:,.0f} | {found['against_correct']} | | |"
    )
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
