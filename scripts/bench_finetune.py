"""Times `needle finetune` and `needle build --calibrate` at the published generation 3 geometry.

    python3 scripts/bench_finetune.py [--upstream]

The weights are random. Training is three steps of 16 rows, which share five tools. Calibration has
200 requests. --upstream also times upstream's trainer on the same rows, which takes minutes.
"""

import json
from pathlib import Path

from full_size import MIXTURE, ORACLE, PROJECT, Run, build_flags, measure, options_parser

TOKENIZER = PROJECT / "test/data/tokenizers/gen3-8192.model"
# With these, a row has about 430 tokens.
SYSTEM = "You run a home. Today is Monday the fifth of May. Use a tool whenever one fits. " * 2
REASONING = "the request names one thing to do, so choose the tool that fits it best"
UPSTREAM = PROJECT / "scripts/reference/upstream_finetune.py"


def write_rows(path: Path, count: int) -> None:
    demo = PROJECT / "apps/demo"
    tools = json.loads((demo / "tools.json").read_text())
    cases = map(json.loads, (demo / "cases.jsonl").read_text().splitlines()[:count])
    rows = (case | {"tools": tools, "system": SYSTEM, "reasoning": REASONING} for case in cases)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def report(name: str, run: Run) -> None:
    print(f"{name}: {run.seconds:.1f} s, {run.peak_mb * 1e6 / 2**30:.2f} GiB", flush=True)


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--upstream", action="store_true")
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = build_flags(3, folder)[0]
    rows, requests = folder / "rows.jsonl", folder / "requests.jsonl"
    write_rows(rows, 48)
    write_rows(requests, 200)

    steps = [rows, *"--epochs 1 --batch-size 16 --val-split 0 --out".split()]
    base = [checkpoint, "--tokenizer", TOKENIZER]
    ours = measure([options.needle, "finetune", *steps, folder / "a.safetensors", "-m", *base])
    report("finetune", ours)
    calibrate = ["--bits-map", MIXTURE, "--calibrate", requests, "--dry-run"]
    report("calibrate", measure([options.needle, "build", *base, *calibrate]))
    if options.upstream:
        trainer: list[str | Path] = [ORACLE, "--script", UPSTREAM, TOKENIZER]
        theirs = measure([*trainer, *steps, folder / "b.safetensors", "--checkpoint", checkpoint])
        report("upstream's finetune", theirs)
        print(f"ratio: {theirs.seconds / ours.seconds:.1f}")


if __name__ == "__main__":
    main()
