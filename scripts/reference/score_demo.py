"""Counts the cases that a demo model gets exactly right, under the reference.

oracle --script score_demo.py MODEL TOKENIZER CASES.jsonl

Greedy decoding writes the answer if the model prefers its every token in turn, so one pass a case
is enough. A grammar, or other tokens for the same bytes, can add a few more.
"""

import json
import sys
from pathlib import Path

import demo_data
import forward
import jax
import numpy as np
import sentencepiece
from upstream import generation_of, load_upstream

PADDED_LENGTH = 224  # one length, so that JAX compiles once


def main(model_path: Path, tokenizer_path: Path, cases_path: Path) -> None:
    model, variables = forward.load(load_upstream(generation_of(model_path)), model_path)
    predict = jax.jit(lambda ids: model.apply(variables, ids).argmax(-1))
    tokenizer = sentencepiece.SentencePieceProcessor(str(tokenizer_path))

    def is_right(case: demo_data.Json) -> bool:
        prompt = (
            f"<|im_start|>user\n<tools>{demo_data.compact(demo_data.TOOLS)}</tools>\n"
            f"{case['query']}<|im_end|>\n<|im_start|>assistant\n"
        )
        ids = [2] + tokenizer.encode(prompt + demo_data.answer(case["answers"]))
        start = 1 + len(tokenizer.encode(prompt))
        predicted = np.asarray(predict(np.array([ids + [0] * (PADDED_LENGTH - len(ids))])))[0]
        return np.array_equal(predicted[start - 1 : len(ids) - 1], ids[start:])

    cases = [json.loads(line) for line in cases_path.read_bytes().splitlines()]
    print(f"{sum(map(is_right, cases))} of {len(cases)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
