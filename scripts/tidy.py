"""Runs clang-tidy on the files named, for scripts/lint.

    python3 scripts/tidy.py BUILD_FOLDER FILE...

Much of clang-tidy's time goes on parsing the standard headers. So files that are compiled with the
same flags are checked together, through one file that includes them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
CLANG_TIDY = PROJECT / "build/clang-tidy/bin/clang-tidy"
MINGW = "x86_64-w64-mingw32"

Flags = tuple[str, ...]


def recorded_flags(build: Path) -> dict[Path, Flags]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        # The rest are for optimising, and some are GCC's alone.
        kept = [word for word in words[1 : words.index("-o")] if not word.startswith(("-O", "-f"))]
        flags[Path(entry["file"]).resolve()] = tuple(kept)
    return flags


def include_folders() -> list[Path]:
    patterns = (
        "formats/include",
        "kernels/include",
        "kernels/src",
        "lib/*/include",
        "apps/*/include",
    )
    return [folder for pattern in patterns for folder in sorted(PROJECT.glob(pattern))]


def is_for_windows(file: Path) -> bool:
    return file.parent.name == "windows" or file.stem in ("windows", "winhttp")


def windows_flags() -> list[str]:
    gcc = PROJECT / "build/windows-gcc"
    [library] = gcc.glob("lib/gcc/*/*/include/c++")
    system = [library, library / MINGW, gcc / MINGW / "sysroot/usr/include"]
    own = [PROJECT / folder for folder in ("formats/src", "apps/needle", "test")]
    return [
        f"--target={MINGW}",
        *("-D_UCRT", "-DWIN32_LEAN_AND_MEAN", "-DNOMINMAX=1", "-DNOGDI"),
        *("-DSPDLOG_FMT_EXTERNAL", '-DNEEDLE_VERSION=""'),
        *(f"-I{folder}" for folder in own),
        *(f"-isystem{folder}" for folder in system[:2]),
        *(f"-idirafter{folder}" for folder in (system[2], "/usr/include")),
    ]


def macos_flags(file: Path) -> list[str]:
    """Zig has the headers, and says how it would have Clang read them."""
    zig = [str(PROJECT / "build/zig/ziglang/zig"), "c++", "-target", "aarch64-macos.13.0"]
    zig += ["-###", "-c", str(file), "-o", str(PROJECT / "build/zig/empty.o")]  # which it creates
    said = subprocess.run(zig, capture_output=True, text=True, check=False)
    pairs = re.findall(r'"(-D|-isystem)" "([^"]*)"', said.stderr)
    return ["--target=arm64-apple-macos13", *(flag + value for flag, value in pairs)]


def guessed_flags(file: Path) -> Flags:
    """For a file that is built for another processor or system, or by another project."""
    flags = [f"-I{folder}" for folder in include_folders()]
    flags.append("-DNEEDLE_GENERATION=3" if file.suffix == ".c" else "-std=c++20")
    if file.name.startswith("neon"):
        flags += ["--target=aarch64-linux-gnu", "-march=armv8.2-a+dotprod+i8mm"]
    if is_for_windows(file):
        flags += windows_flags()
    if file.stem == "darwin":
        flags += macos_flags(file)
    if file.stem in ("simd128", "emscripten"):
        flags += ["--target=wasm32-wasip1", "-msimd128", "-pthread"]
        flags += ["-isystem/usr/include/wasm32-wasi/c++/v1", "-isystem/usr/include/wasm32-wasi"]
    return tuple(flags)


def check(unit: Path, files: list[Path], flags: Flags) -> bool:
    if len(files) > 1:
        unit.write_text("".join(f'#include "{file}"  // NOLINT\n' for file in files))
    command = [str(CLANG_TIDY), "--quiet", f"--config-file={PROJECT / '.clang-tidy'}"]
    command += [
        str(unit if len(files) > 1 else files[0]),
        "--",
        *flags,
        "-Wno-unknown-warning-option",
        "-Wno-deprecated-declarations",  # libstdc++ 12's stable_sort sets it off
    ]
    # The paths that it explores in each function are most of the time.
    command += ["-Xclang", "-analyzer-config", "-Xclang", "mode=shallow,max-nodes=20000"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    recorded = recorded_flags(build)
    groups: dict[tuple[Flags, Path | None], list[Path]] = defaultdict(list)
    for file in (Path(name).resolve() for name in sys.argv[2:]):
        if file not in recorded:
            groups[guessed_flags(file), None if is_for_windows(file) else file].append(file)
            continue
        # Test programs share flags and not names, and each kernel set defines the same ones.
        apart = (
            file
            if file.parent.name == "sets"
            else file.parent
            if "test" in file.relative_to(PROJECT).parts
            else None
        )
        groups[recorded[file], apart].append(file)

    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2"))) as pool:
        # The analyser follows includes of source files only from a file with this name.
        results = [
            pool.submit(check, build / f"UnifiedSource{index}.cpp", files, flags)
            for index, ((flags, _), files) in enumerate(largest_first)
        ]
    if not all(result.result() for result in results):
        sys.exit(1)


if __name__ == "__main__":
    main()
