"""Measures the engine against needle-rs, and against itself, on the published geometry.

    scripts/install-dependencies test
    build/venv/bin/python scripts/bench_engine.py [--rounds 5] [--kernels avx2]

The first run installs the reference (scripts/reference/README.md) to make random checkpoints.
Within a round the contenders take turns, so that a busy spell slows all alike. Each figure is the
median over the rounds, and each ratio the median of the rounds' ratios.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from full_size import PROJECT, build_flags, measure, options_parser

PROMPT_TOKENS = 400
NEW_TOKENS = 64
REQUEST = "turn on the kitchen light"

Figures = dict[str, float]


@dataclass
class Subject:
    """One generation's archive, with a tool list of 400 tokens."""

    generation: int
    needle: Path
    folder: Path
    engine_flags: list[str]
    archive: Path = field(init=False)
    tools: Path = field(init=False)

    def __post_init__(self) -> None:
        self.archive = self.folder / f"n{self.generation}.cact"
        self.tools = self.folder / f"tools{self.generation}.json"
        flags = build_flags(self.generation, self.folder)
        measure([self.needle, "build", "-q", *flags, "--out", self.archive])
        self.write_tools()

    def write_tools(self) -> None:
        tools = json.loads((PROJECT / "apps/demo/tools.json").read_text())[:3]
        while True:
            text = json.dumps(tools, separators=(",", ":"))
            missing = PROMPT_TOKENS - len(self.json("tokenize", text))
            if missing <= 0:
                break
            tools[0]["description"] += " the" * missing
        self.tools.write_text(text)

    def command(self, name: str, *arguments: object) -> list[str]:
        flags = [] if name == "tokenize" else ["--json", *self.engine_flags]
        words = [self.needle, name, "--model", self.archive, *arguments, *flags]
        return [str(word) for word in words]

    def json(self, name: str, *arguments: object) -> Any:  # noqa: ANN401
        command = self.command(name, *arguments)
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def milliseconds(self, *arguments: object) -> float:
        """A whole `generate` process. Random weights run out of tokens, which is exit 3."""
        return 1000 * measure(self.command("generate", "-q", *arguments), exits=(0, 3)).seconds


def needle_rs_figures(subject: Subject) -> Figures:
    os.environ["RAYON_NUM_THREADS"] = "1"
    import needle_rs  # noqa: PLC0415 - it reads that variable

    shown = subject.json("generate", "--tools", subject.tools, "--prompt", REQUEST, "--show-prompt")
    loader = needle_rs.V2Engine if subject.generation == 2 else needle_rs.V3Engine
    stamps: list[float] = []
    start = time.perf_counter()
    engine = loader.load(str(subject.archive))
    loaded = time.perf_counter()
    engine.run_stream(
        REQUEST, subject.tools.read_text(), lambda *_: stamps.append(time.perf_counter())
    )
    steps = min(NEW_TOKENS, len(stamps) - 1)
    return {
        "rs load": 1000 * (loaded - start),
        "rs prefill": len(shown["ids"]) / (stamps[0] - loaded),
        "rs decode": steps / (stamps[steps] - stamps[0]),
    }


def bench_figures(subject: Subject) -> Figures:
    figures = {}
    for threads in (1, 2):
        alone = subject.json("bench", "--threads", threads)
        batch = subject.json("bench", "--threads", threads, "--batch", 16)
        figures[f"prefill {threads}"] = alone["prefill_tps"]
        figures[f"decode {threads}"] = alone["decode_tps"]
        figures[f"memory {threads}"] = alone["peak_ram_mb"]
        figures[f"batch {threads}"] = batch["decode_tps"]
    return figures


def crowded_figures(subject: Subject) -> Figures:
    """Two copies at once, on two processors."""
    processors = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    figures = {}
    for threads in (1, 2):
        command = ["taskset", "-c", processors, *subject.command("bench", "--threads", threads)]
        start = time.perf_counter()
        copies = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
        if any(copy.wait() for copy in copies):
            sys.exit(f"failed: {' '.join(command)}")
        figures[f"crowded {threads}"] = 1000 * (time.perf_counter() - start)
    return figures


def process_figures(subject: Subject) -> Figures:
    def median_time(*arguments: object) -> float:
        return statistics.median(subject.milliseconds(*arguments) for _ in range(5))

    cache = subject.folder / "prefixes"
    shutil.rmtree(cache, ignore_errors=True)
    figures = {"first token": median_time("--raw", "--prompt", "hello", "--max-new-tokens", 1)}
    for threads in (1, 2):
        request = [
            "--tools",
            subject.tools,
            "--prompt",
            REQUEST,
            "--max-new-tokens",
            24,
            "--threads",
            threads,
        ]
        subject.milliseconds(*request, "--prefix-cache", cache)
        figures[f"cold {threads}"] = median_time(*request)
        figures[f"warm {threads}"] = median_time(*request, "--prefix-cache", cache)
    return figures


def length_figures(subject: Subject) -> Figures:
    figures = {}
    for count in (400, 2000, 4000) if subject.generation == 3 else ():
        ids = ",".join(str(4 + i * 7919 % 8000) for i in range(count))
        # Through GNU time, because a child's peak counts what it had before exec.
        command = [
            "/usr/bin/time",
            "-f",
            "%M",
            *subject.command("score", "--ids", ids, "--threads", 1),
        ]
        start = time.perf_counter()
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        figures[f"score time {count}"] = 1e6 * (time.perf_counter() - start)
        figures[f"score memory {count}"] = int(done.stderr.split()[-1]) / 1024
    if figures:
        figures["score early"] = (figures["score time 2000"] - figures["score time 400"]) / 1600
        figures["score late"] = (figures["score time 4000"] - figures["score time 2000"]) / 2000
    return figures


MEASUREMENTS: list[Callable[[Subject], Figures]] = [
    needle_rs_figures,
    bench_figures,
    crowded_figures,
    process_figures,
    length_figures,
]

# A label, a figure, and the figure that it is compared with.
ROWS = [
    ("Prefill, tokens/s, 1 thread: needle / needle-rs", "prefill 1", "rs prefill"),
    ("Decode, tokens/s, 1 thread: needle / needle-rs", "decode 1", "rs decode"),
    ("Prefill, tokens/s: 2 threads / 1", "prefill 2", "prefill 1"),
    ("Decode, tokens/s: 2 threads / 1", "decode 2", "decode 1"),
    ("Decode, tokens/s, 1 thread: batch of 16 / 1", "batch 1", "decode 1"),
    ("Decode, tokens/s, 2 threads: batch of 16 / 1", "batch 2", "decode 2"),
    ("Two copies at once, ms: 2 threads each / 1", "crowded 2", "crowded 1"),
    ("Whole `generate`, ms, 1 thread: cold / warm prefix", "cold 1", "warm 1"),
    ("Whole `generate`, ms, 2 threads: cold / warm prefix", "cold 2", "warm 2"),
    ("ms: needle-rs loading / a whole one-token process", "rs load", "first token"),
    ("Peak memory of `bench`, MiB: 2 threads / 1", "memory 2", "memory 1"),
    ("Peak memory of `score`, MiB: 4,000 tokens / 400", "score memory 4000", "score memory 400"),
    ("`score`, µs a token: from 2,000 to 4,000 / from 400 to 2,000", "score late", "score early"),
]


def cell(rounds: dict[str, list[float]], first: str, second: str) -> str:
    if first not in rounds:
        return ""
    pair = (statistics.median(rounds[name]) for name in (first, second))
    shown = " / ".join(f"{value:,.0f}" if value >= 100 else f"{value:.1f}" for value in pair)
    ratio = statistics.median(a / b for a, b in zip(rounds[first], rounds[second], strict=True))
    return f"{shown} = **{ratio:.{1 if ratio >= 5 else 2}f}**"


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--kernels")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    engine_flags = ["--kernels", options.kernels] if options.kernels else []

    columns = []
    for generation in (2, 3):
        subject = Subject(generation, options.needle, options.folder, engine_flags)
        rounds: dict[str, list[float]] = defaultdict(list)
        for _ in range(options.rounds):
            for measurement in MEASUREMENTS:
                for name, value in measurement(subject).items():
                    rounds[name].append(value)
        columns.append(rounds)

    print("| | Generation 2 | Generation 3 |\n|---|---:|---:|")
    for label, first, second in ROWS:
        print(f"| {label} | {' | '.join(cell(rounds, first, second) for rounds in columns)} |")


if __name__ == "__main__":
    main()
