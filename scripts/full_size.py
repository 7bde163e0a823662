"""What the benchmarks share: random checkpoints of the published geometry, and timing a process."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
ORACLE = PROJECT / "scripts/reference/oracle"
CHECKPOINTS = {2: "n2.pkl", 3: "n3.safetensors"}
MIXTURE = "default=2,embedding=4,mhc=4"


@dataclass
class Run:
    seconds: float
    peak_mb: float  # resident, so a mapped checkpoint counts
    processor_seconds: float


def options_parser(description: str) -> argparse.ArgumentParser:
    """Takes the program to measure, and a folder for its inputs."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--needle", type=Path, default=PROJECT / "build/release/bin/needle")
    parser.add_argument("--folder", type=Path, default=PROJECT / "build/bench")
    return parser


def measure(command: Sequence[str | Path], exits: Container[int] = (0,)) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in exits:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{errors}")
    seconds = time.perf_counter() - start
    return Run(seconds, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)


def build_flags(generation: int, folder: Path) -> list[str | Path]:
    """The arguments that build the published mixture, from a checkpoint that is made if absent."""
    checkpoint = folder / CHECKPOINTS[generation]
    if not checkpoint.exists():
        measure([ORACLE, "random", checkpoint])
    tokenizer = PROJECT / f"test/data/tokenizers/gen{generation}-8192.model"
    return [checkpoint, "--tokenizer", tokenizer, "--bits-map", MIXTURE]
