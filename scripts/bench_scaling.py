"""Measures time and memory for each kind of input, at a usual size and at ten times it.

    python3 scripts/bench_scaling.py [--runs 3] [--folder build/bench]

It needs 1.2 GB in the folder while it runs.
"""

import json
import math
import random
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path

from full_size import PROJECT, measure, options_parser

Arguments = list[str | Path]
DEMO = PROJECT / "apps/demo"
TOKENIZER = PROJECT / "test/data/tokenizers/gen2-8192.model"
ONE_THREAD = ["--quiet", "--threads", "1"]


def write_checkpoint(path: Path, layers: int) -> None:
    """Generation 2's published widths, with engram tables in step with the layers."""
    published = json.loads((PROJECT / "test/data/export/gen2-full-size.json").read_text())
    config = published["config"] | {"num_layers": layers, "engram_slots": 320 * layers}
    header: dict[str, object] = {
        "__metadata__": {"format_version": "2", "config": json.dumps(config)}
    }
    end = 0
    for name, shape in published["shapes"].items():
        if name.startswith(("stack/layers/", "stack/mhc_")):
            shape[0] = layers
        elif name.startswith("engrams_") and name.endswith("/embedding"):
            shape[1] = config["engram_slots"]
        begin, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": [begin, end]}

    generator = random.Random(0)
    block = b"".join(struct.pack("<e", generator.gauss(0, 0.02)) for _ in range(100_003))
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for start in range(0, end, len(block)):
            file.write(block[: end - start])


def checkpoint(folder: Path, layers: int) -> Arguments:
    path = folder / f"{layers}.safetensors"
    write_checkpoint(path, layers)
    return ["build", path, "--tokenizer", TOKENIZER, "--out", path.with_suffix(".cact")]


def prompt(folder: Path, tokens: int) -> Arguments:
    """On the smaller archive that checkpoint() has built."""
    flags = ["--raw", "--max-new-tokens", "1", "--prompt", " ".join(["the"] * tokens)]
    return ["generate", "--model", folder / "25.cact", *flags]


def tool_list(folder: Path, count: int) -> Arguments:
    known = json.loads((DEMO / "tools.json").read_text("utf-8"))
    tools = [known[i % len(known)] | {"name": f"tool_{i}"} for i in range(count)]
    path = folder / "tools.json"
    path.write_text(json.dumps(tools))
    return ["generate", "--model", "demo", "--tools", path, "--prompt", "turn on the light"]


def batch(folder: Path, lines: int) -> Arguments:
    cases = (DEMO / "cases.jsonl").read_bytes().splitlines(keepends=True)
    path = folder / "batch.jsonl"
    path.write_bytes(b"".join(cases[i % len(cases)] for i in range(lines)))
    return ["generate", "--model", "demo", "--batch", path]


INPUTS: list[tuple[str, Callable[[Path, int], Arguments], int]] = [
    ("a checkpoint, in layers", checkpoint, 25),
    ("a prompt, in tokens", prompt, 200),
    ("a tool list, in tools", tool_list, 100),
    ("a tool list, in tools", tool_list, 1000),
    ("a batch, in lines", batch, 500),
]


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)

    print("| Input | Size | Processor seconds | Times as long | Peak MB | Times as much |")
    print("|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        for name, prepare, usual in INPUTS:
            seconds, peaks = [], []
            for size in (usual, 10 * usual):
                command = [args.needle, *prepare(Path(folder), size), *ONE_THREAD]
                # A child of Python's starts with Python's peak, which would hide a small one.
                peak = Path(folder, "peak")
                command = ["time", "--quiet", "--format=%M", f"--output={peak}", *command]
                runs = [measure(command, exits=(0, 3)) for _ in range(args.runs)]
                seconds.append(min(run.processor_seconds for run in runs))
                peaks.append(int(peak.read_text()) * 1024 / 1e6)
            print(
                f"| {name} | {usual:,}; {10 * usual:,} | {seconds[0]:.3f}; {seconds[1]:.3f} "
                f"| {seconds[1] / seconds[0]:.1f} | {peaks[0]:.0f}; {peaks[1]:.0f} "
                f"| {peaks[1] / peaks[0]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
