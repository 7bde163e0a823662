"""Measures the engine on the published geometries, and prints the tables of docs/performance.md.

    scripts/install-dependencies test
    build/venv/bin/python scripts/bench_engine.py [--baseline COMMIT] [--llama] [--kernels avx2]

The first run installs the reference (scripts/reference/README.md) to make random checkpoints, and
compiles the baseline and llama.cpp if they are asked for. Within a round the contenders take turns,
so that a busy spell slows all alike. Each figure is the median over the rounds, and each speed-up
the median of the rounds' ratios.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from full_size import PROJECT, build_flags, measure, options_parser

NEW_TOKENS = 64
REQUEST = "turn on the kitchen light"
SLOWER_KERNELS = ["avx512", "avx-vnni", "avx2", "ssse3", "neon", "scalar"]
LLAMA_PACKAGES = ["llama-cpp-python==0.3.38", "gguf==0.19.0"]

Figures = dict[str, float]
Rounds = dict[str, list[float]]


def output_of(*command: object) -> bytes:
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{done.stderr.decode()}")
    return done.stdout


def build_baseline(commit: str, folder: Path) -> Path:
    source = folder / output_of("git", "-C", PROJECT, "rev-parse", commit).decode().strip()
    program = source / "build/release/bin/needle"
    if not program.exists():
        source.mkdir(exist_ok=True)
        output_of("git", "-C", PROJECT, "archive", "--output", source / "source.tar", commit)
        output_of("tar", "-C", source, "-xf", source / "source.tar")
        output_of(source / "scripts/install-dependencies")  # it may need other packages than ours
        output_of("cmake", "-S", source, "--preset", "release")
        output_of("cmake", "--build", source / "build/release", "--target", "needle")
    return program


def bare_copy(archive: Path) -> Path:
    """Where the same weights are kept without a trailer, so that any commit can read them."""
    return archive.with_suffix(".bare.cact")


def install_llama(folder: Path) -> Path:
    """Returns a Python that has llama.cpp, compiled for this processor."""
    python = folder / "llama-venv/bin/python"
    output_of(sys.executable, "-m", "venv", python.parents[1])
    output_of(python, "-m", "pip", "install", "--no-binary", "llama-cpp-python", *LLAMA_PACKAGES)
    return python


@dataclass
class Subject:
    """A program, and one generation's archive."""

    needle: Path
    archive: Path
    engine_flags: list[str]

    def command(self, name: str, *arguments: object) -> list[str]:
        flags = [] if name == "tokenize" else ["--json", *self.engine_flags]
        return list(map(str, [self.needle, name, "--model", self.archive, *arguments, *flags]))

    def json(self, name: str, *arguments: object) -> Any:  # noqa: ANN401
        return json.loads(output_of(*self.command(name, *arguments)))

    def bench(self, *arguments: object, threads: int = 1) -> Figures:
        found = self.json("bench", "--threads", threads, "--repeats", 1, *arguments)
        keys = {"prefill": "prefill_tps", "decode": "decode_tps", "memory": "peak_ram_mb"}
        return {name: found[key] for name, key in keys.items()}

    def slower_kernels(self) -> list[str]:
        """The other sets that run here, unless one was chosen."""
        usable = output_of(self.needle, "--version").decode().split("kernels: ")[1].strip()
        return [] if self.engine_flags else usable.split(", ")[1:]

    def generate(self, *arguments: object) -> Figures:
        """A whole process. Random weights run out of tokens, which is exit 3."""
        command = self.command("generate", "-q", *arguments)
        times = [measure(command, exits=(0, 3)).seconds for _ in range(3)]
        return {"ms": 1000 * statistics.median(times)}

    def request(self, tools: Path, *arguments: object) -> Figures:
        return self.generate(
            "--tools", tools, "--prompt", REQUEST, "--max-new-tokens", 24, *arguments
        )

    def tool_list(self, tokens: int) -> Path:
        tools = json.loads((PROJECT / "apps/demo/tools.json").read_text())[:3]
        while True:
            text = json.dumps(tools, separators=(",", ":"))
            missing = tokens - len(self.json("tokenize", text))
            if missing <= 0:
                break
            tools[0]["description"] += " the" * missing
        path = self.archive.with_suffix(f".{tokens}.json")
        path.write_text(text)
        return path


def needle_rs_figures(subject: Subject, generation: int, tools: Path) -> Figures:
    os.environ["RAYON_NUM_THREADS"] = "1"
    import needle_rs  # noqa: PLC0415 - it reads that variable

    shown = subject.json("generate", "--tools", tools, "--prompt", REQUEST, "--show-prompt")
    engine = (needle_rs.V2Engine if generation == 2 else needle_rs.V3Engine).load(
        str(subject.archive)
    )
    stamps: list[float] = []
    start = time.perf_counter()
    engine.run_stream(REQUEST, tools.read_text(), lambda *_: stamps.append(time.perf_counter()))
    steps = min(NEW_TOKENS, len(stamps) - 1)
    return {
        "prefill": len(shown["ids"]) / (stamps[0] - start),
        "decode": steps / (stamps[steps] - stamps[0]),
    }


def measure_rounds(
    subject: Subject, baseline: Subject | None, llama: Path | None, generation: int, count: int
) -> Rounds:
    rounds: Rounds = defaultdict(list)

    def record(case: str, figures: Figures) -> None:
        for name, value in figures.items():
            rounds[f"{case} {name}"].append(value)

    def compare(case: str, *arguments: object) -> None:
        record(case, subject.bench(*arguments))
        if baseline:
            record(f"baseline {case}", baseline.bench(*arguments))

    tools, long_tools = subject.tool_list(400), subject.tool_list(600)
    for number in range(count):
        record("two threads", subject.bench(threads=2))
        compare("tuned")
        for name in subject.slower_kernels():
            if name != "scalar" or number % 3 == 0:
                record(name, subject.bench("--kernels", name))
        for batch in (2, 4, 16):
            record(f"batch {batch}", subject.bench("--batch", batch))
        compare("exact", "--exact", "--new-tokens", 16)
        record("cached", subject.request(long_tools))
        if baseline:
            record("baseline", baseline.request(long_tools))
        record("bare", replace(subject, archive=bare_copy(subject.archive)).request(long_tools))
        record("uncached", subject.request(long_tools, "--no-prefix-cache"))
        record("start", subject.generate("--raw", "--prompt", "hello", "--max-new-tokens", 1))
        if number % 3 != 0:
            continue  # the other engines take many times as long
        record("needle-rs", needle_rs_figures(subject, generation, tools))
        if llama:
            script, folder = PROJECT / "scripts/bench_llama.py", subject.archive.parent
            record("llama.cpp", json.loads(output_of(llama, script, generation, folder)))
    return rounds


FIGURES = {
    "Prefill, tokens/s": "tuned prefill",
    **{f"Prefill, `{name}`": f"{name} prefill" for name in SLOWER_KERNELS},
    "Prefill, llama.cpp": "llama.cpp prefill",
    "Prefill, needle-rs": "needle-rs prefill",
    "Prefill, two threads": "two threads prefill",
    "Prefill, `--exact`": "exact prefill",
    "Decode, tokens/s": "tuned decode",
    **{f"Decode, `{name}`": f"{name} decode" for name in SLOWER_KERNELS},
    "Decode, llama.cpp": "llama.cpp decode",
    "Decode, needle-rs": "needle-rs decode",
    "Decode, two threads": "two threads decode",
    "Decode, a batch of 16 in all": "batch 16 decode",
    "Decode, `--exact`": "exact decode",
    "A whole request, ms": "cached ms",
    "A whole request with `--no-prefix-cache`, ms": "uncached ms",
    "A process that reads one word and writes one token, ms": "start ms",
    "Peak memory on two threads, MiB": "two threads memory",
}

# Each is the first figure over the second.
SPEED_UPS = {
    "Prefill, two threads over one": ("two threads prefill", "tuned prefill"),
    "Decode, two threads over one": ("two threads decode", "tuned decode"),
    "Decode, a batch of 2 over one sequence": ("batch 2 decode", "tuned decode"),
    "Decode, a batch of 4 over one sequence": ("batch 4 decode", "tuned decode"),
    "Prefill, over the baseline": ("tuned prefill", "baseline tuned prefill"),
    "Decode, over the baseline": ("tuned decode", "baseline tuned decode"),
    "Prefill with `--exact`, over the baseline": ("exact prefill", "baseline exact prefill"),
    "Decode with `--exact`, over the baseline": ("exact decode", "baseline exact decode"),
    "A whole request, with no digest to check": ("cached ms", "bare ms"),
    "Prefill, `ssse3` over the baseline": ("ssse3 prefill", "baseline tuned prefill"),
    "Decode, `ssse3` over the baseline": ("ssse3 decode", "baseline tuned decode"),
    "A whole request, over the baseline": ("baseline ms", "cached ms"),
}


def figure(rounds: Rounds, name: str) -> str:
    if name not in rounds:
        return ""
    value = statistics.median(rounds[name])
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def speed_up(rounds: Rounds, first: str, second: str) -> str:
    if first not in rounds or second not in rounds:
        return ""
    ratios = [a / b for a, b in zip(rounds[first], rounds[second], strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def print_table(title: str, rows: Iterable[tuple[str, list[str]]]) -> None:
    print(f"\n| {title} | Generation 2 | Generation 3 |\n|---|---:|---:|")
    for label, cells in rows:
        if any(cells):
            print(f"| {label} | {' | '.join(cells)} |")


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--kernels")
    parser.add_argument("--baseline", metavar="COMMIT", help="also run the program of this commit")
    parser.add_argument("--llama", action="store_true", help="also run llama.cpp")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    flags = ["--kernels", options.kernels] if options.kernels else []
    old_program = options.baseline and build_baseline(options.baseline, folder)
    llama = install_llama(folder) if options.llama else None

    columns = []
    for generation in (2, 3):
        archive = folder / f"n{generation}.cact"
        measure([options.needle, "build", "-q", *build_flags(generation, folder), "--out", archive])
        subject = Subject(options.needle, archive, flags)
        bare = bare_copy(archive)
        measure([options.needle, "build", "-q", archive, "--bare", "--out", bare])
        baseline = Subject(old_program, bare, flags) if old_program else None
        with tempfile.TemporaryDirectory(dir=folder) as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            columns.append(measure_rounds(subject, baseline, llama, generation, options.rounds))

    print_table(
        "",
        ((label, [figure(rounds, name) for rounds in columns]) for label, name in FIGURES.items()),
    )
    print_table(
        "Speed-up, and its range",
        (
            (label, [speed_up(rounds, *pair) for rounds in columns])
            for label, pair in SPEED_UPS.items()
        ),
    )


if __name__ == "__main__":
    main()
