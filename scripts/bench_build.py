"""Times `needle build` against upstream's exporter, as whole processes, on full-size checkpoints.

    python3 scripts/bench_build.py [--runs 5] [--folder build/bench]

The first run installs the reference (scripts/reference/README.md) and makes random checkpoints of
the published geometry. Both programs write the published mixture of widths.
"""

import statistics
import sys
from pathlib import Path

from full_size import CHECKPOINTS, ORACLE, Run, build_flags, measure, options_parser


def count_differences(ours: Path, theirs: Path) -> int:
    """Up to the end of `theirs`, so not in a trailer that upstream does not write."""
    with ours.open("rb") as a, theirs.open("rb") as b:
        blocks = ((a.read(len(block)), block) for block in iter(lambda: b.read(4096), b""))
        return sum(x != y for p, q in blocks if p != q for x, y in zip(p, q, strict=True))


def compare(generation: int, needle: Path, folder: Path, rounds: int) -> None:
    flags = build_flags(generation, folder)
    commands: dict[str, list[str | Path]] = {
        "upstream": [ORACLE, "export", *flags],
        "needle": [needle, "build", "-q", *flags],
        "needle, 1 thread": [needle, "build", "-q", "--threads", "1", *flags],
    }
    outputs = {name: folder / f"bench-{index}.cact" for index, name in enumerate(commands)}

    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(rounds):  # in turn, so that a busy spell slows all alike
        for name, command in commands.items():
            runs[name].append(measure([*command, "--out", outputs[name]]))

    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    for name, seconds in medians.items():
        peak = max(run.peak_mb for run in runs[name])
        different = count_differences(outputs[name], outputs["upstream"])
        print(
            f"| {generation} | {name} | {seconds:.3f} | {medians['upstream'] / seconds:.0f} "
            f"| {peak:.0f} | {different} of {outputs['upstream'].stat().st_size:,} |"
        )
    if count_differences(outputs["needle"], outputs["needle, 1 thread"]):
        sys.exit("the number of threads changed the archive")


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Generation | Program | Median seconds | Times faster | Peak MB | Bytes that differ |")
    print("|---|---|---:|---:|---:|---:|")
    for generation in CHECKPOINTS:
        compare(generation, args.needle, args.folder, args.runs)


if __name__ == "__main__":
    main()
