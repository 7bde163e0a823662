#!/usr/bin/env python3
"""Times the grammar against llguidance, and against a decode step.

    pip install llguidance==1.9.1 sentencepiece
    scripts/bench_grammar.py --model needle2.cact

Both engines find the mask and take the token for each token of the answers in
../shared/corpora/toolcalls-*.jsonl. llguidance fixes the order of keys, so the answers that it
cannot write are left out for both. Each time is the least of three, and the decode step is the
fastest on one thread or two.
"""

import argparse
import ctypes
import importlib
import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
BUILD = PROJECT / "build/release"
CORPORA = PROJECT.parent / "shared/corpora"

llguidance: Any = importlib.import_module("llguidance")
sentencepiece: Any = importlib.import_module("sentencepiece")


class Tokenizer:
    """A SentencePiece model, with the attributes that llguidance asks for."""

    def __init__(self, path: Path) -> None:
        self.model = sentencepiece.SentencePieceProcessor(model_file=str(path))
        self.eos_token_id = self.model.eos_id()
        self.bos_token_id = self.model.bos_id()
        self.tokens = [self._bytes(i) for i in range(len(self.model))]

    def _bytes(self, token: int) -> bytes:
        piece: str = self.model.id_to_piece(token)
        if self.model.is_byte(token):
            return bytes([int(piece[3:5], 16)])
        if self.model.is_control(token) or self.model.is_unknown(token):
            return b""
        return piece.replace("▁", " ").encode()

    def __call__(self, text: bytes) -> list[int]:
        """As it would follow the marker, and so without a dummy prefix."""
        ids: list[int] = self.model.encode(b"<tool_call>" + text)
        return ids[ids.index(self.model.piece_to_id("<tool_call>")) + 1 :]


def closed(schema: Any) -> Any:
    """The schema as needle reads it: an object with `properties` takes no others."""
    if not isinstance(schema, dict):
        return schema
    result = dict(schema)
    if "items" in schema:
        result["items"] = closed(schema["items"])
    if "properties" in schema:
        result["properties"] = {key: closed(value) for key, value in schema["properties"].items()}
        result.setdefault("additionalProperties", False)
    return result


def call_list_schema(tools: list[dict[str, Any]]) -> dict[str, Any]:
    calls = [
        {
            "type": "object",
            "properties": {"name": {"const": tool["name"]}, "arguments": tool["parameters"]},
            "required": ["name", "arguments"],
        }
        for tool in tools
    ]
    return {"type": "array", "items": {"anyOf": [closed(call) for call in calls]}}


def read_cases(tokenizer: Tokenizer) -> list[dict[str, Any]]:
    cases = []
    for path in sorted(CORPORA.glob("toolcalls-*.jsonl")):
        for line in map(json.loads, path.read_bytes().splitlines()):
            if line["answers"] and not line.get("answers_violate_schema"):
                text = json.dumps(line["answers"], separators=(",", ":"), ensure_ascii=False)
                cases.append({"tools": line["tools"], "ids": tokenizer(text.encode())})
    return cases


def time_llguidance(tokenizer: Any, case: dict[str, Any]) -> list[float] | None:
    """Microseconds for each token, or None if it cannot write the answer."""
    grammar = llguidance.LLMatcher.grammar_from_json_schema(
        call_list_schema(case["tools"]), overrides={"whitespace_flexible": False}
    )
    matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
    mask = (ctypes.c_uint32 * ((tokenizer.vocab_size + 31) // 32))()
    address, size = ctypes.addressof(mask), ctypes.sizeof(mask)
    times = []
    for token in case["ids"]:
        start = time.perf_counter_ns()
        matcher.unsafe_compute_mask_ptr(address, size)
        taken = matcher.consume_token(token)
        times.append((time.perf_counter_ns() - start) / 1e3)
        if not taken:
            return None
    return times


def run_json(command: list[str | Path], stdin: str = "") -> Any:
    done = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


def report(ours: dict[str, Any], theirs: list[float], step: float) -> None:
    theirs = sorted(theirs)
    p99 = theirs[len(theirs) * 99 // 100]
    rows = {
        "llguidance": (statistics.fmean(theirs), statistics.median(theirs), p99),
        "needle": tuple(ours["token"][key] for key in ("mean", "median", "p99")),
        "needle, between decode steps": tuple(
            ours["token_between_steps"][key] for key in ("mean", "median", "p99")
        ),
    }
    print(f"{'microseconds a token':30}{'mean':>8}{'median':>8}{'p99':>8}")
    for name, figures in rows.items():
        print(f"{name:30}" + "".join(f"{figure:8.1f}" for figure in figures))
    share = ours["token_between_steps"]["mean"] / step
    print(f"a decode step takes {step:.0f} microseconds, and the grammar adds {share:.2%}")
    for name, key in ("compiling the GitHub tools", "compile"), ("indexing the tokens", "trie"):
        first, median = ours[key]["first"], ours[key]["median"]
        print(
            f"{name}: {first / 1e3:.2f} ms at first ({first / step:.1f} decode steps),"
            f" median {median / 1e3:.2f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path, required=True, help="an archive, for the decode step")
    parser.add_argument(
        "--tokenizer", type=Path, default=PROJECT / "test/data/tokenizers/gen3-8192.model"
    )
    options = parser.parse_args()
    if not CORPORA.is_dir():
        parser.exit(1, f"{CORPORA} is absent\n")
    subprocess.run(["cmake", "--build", BUILD, "--target", "needle", "bench_grammar"], check=True)

    tokenizer = Tokenizer(options.tokenizer)
    wrapped = llguidance.LLTokenizer(llguidance.TokenizerWrapper(tokenizer))
    cases = read_cases(tokenizer)
    shared = []
    theirs: list[float] = []
    for case in cases:
        passes = [times for _ in range(3) if (times := time_llguidance(wrapped, case))]
        if passes:
            shared.append(case)
            theirs += map(min, *passes)
    print(f"{len(shared)} of {len(cases)} answers, {len(theirs)} tokens")

    job = {
        "tokens": [list(token) for token in tokenizer.tokens],
        "cases": shared,
        "catalogue": json.loads((CORPORA / "catalogues/mcp-github.json").read_bytes()),
        "model_bytes": options.model.stat().st_size,
    }
    ours = run_json([BUILD / "bin/bench_grammar"], json.dumps(job))
    bench: list[str | Path] = [BUILD / "bin/needle", "bench", "--json", "--model", options.model]
    fastest = max(run_json([*bench, "--threads", n])["decode_tps"] for n in "121212")
    report(ours, theirs, 1e6 / fastest)


if __name__ == "__main__":
    main()
