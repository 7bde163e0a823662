"""Times the npm package under Node beside the program's avx2 kernels, on one thread each.

    python3 scripts/bench_wasm.py [--rounds N] [--node PROGRAM]

The models have the published geometry and random weights. Both engines stay running, and take
turns to continue a prompt of about 400 tokens by 64. The first round, in which Node compiles the
module, is not counted.
"""

import json
import random
import statistics
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from full_size import PROJECT, build_flags, measure, options_parser

PROMPT_TOKENS = 400
NEW_TOKENS = "64"
WORDS = "turn on the kitchen light set a timer for five minutes and send weather to Oslo".split()


def ask(engine: subprocess.Popen[str], prompt: str) -> Any:
    assert engine.stdin is not None and engine.stdout is not None
    print(prompt, file=engine.stdin, flush=True)
    return json.loads(engine.stdout.readline())


def compare(commands: dict[str, list[str | Path]], rounds: int) -> None:
    words = random.Random(0).choices(WORDS, k=PROMPT_TOKENS)
    with ExitStack() as stack:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        engines = {
            name: stack.enter_context(subprocess.Popen(command, **pipes))
            for name, command in commands.items()
        }
        tokens = [ask(engine, " ".join(words))["prompt_tokens"] for engine in engines.values()]
        prompt = " ".join(words[: len(words) * PROMPT_TOKENS // tokens[0]])
        results = [{name: ask(engines[name], prompt) for name in engines} for _ in range(rounds)]
    for key in "prefill_tps", "decode_tps":
        rates = [
            f"{name} {statistics.median(r[name][key] for r in results):.0f}" for name in engines
        ]
        ratio = statistics.median(r["wasm"][key] / r["avx2"][key] for r in results)
        print(f"  {key}: {', '.join(rates)}; the median ratio is {ratio:.3f}")


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--node", default="node")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for generation in 2, 3:
        model = options.folder / f"n{generation}.cact"
        measure([options.needle, "build", *build_flags(generation, options.folder), "--out", model])
        native = "generate -q --raw --lines --json --kernels avx2 --threads 1 --max-new-tokens"
        script = [PROJECT / "apps/wasm/bench/bench.mjs", PROJECT / "build/wasm/package/index.mjs"]
        print(f"generation {generation}")
        compare(
            {
                "avx2": [options.needle, *native.split(), NEW_TOKENS, "--model", model],
                "wasm": [options.node, *script, model, NEW_TOKENS],
            },
            options.rounds,
        )


if __name__ == "__main__":
    main()
