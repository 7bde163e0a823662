"""Upstream's loss and LoRA gradients, in float32 and with no rounding, for test/train.

oracle --script make_training_cases.py CHECKPOINT OUT.safetensors
"""

import json
import sys
from pathlib import Path
from typing import Any

import forward
import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import save_file
from upstream import generation_of, load_upstream

RANK, SCALE, WINDOW = 2, 1.5, 9
# The prefix's number and length, the prompt's length and the whole length. The last row is long
# enough to need a pack of its own, where the model has so many positions.
ROWS = [(0, 13, 15, 19), (1, 1, 4, 9), (0, 13, 14, 40), (0, 13, 30, 430)]


def main(checkpoint: Path, out: Path) -> None:
    up = load_upstream(generation_of(checkpoint))
    model, variables = forward.load(up, checkpoint)
    params, config = variables["params"], model.config
    rng = np.random.default_rng(0)
    vocab = getattr(config, "out_vocab", 0) or config.vocab_size
    prefixes = rng.integers(1, vocab, (2, 13)).tolist()
    rows = [
        {
            "tokens": prefixes[which][:shared]
            + rng.integers(1, vocab, min(length, config.max_seq_len) - shared).tolist(),
            "prefix_length": shared,
            "answer_start": prompt,
        }
        for which, shared, prompt, length in ROWS
    ]
    paths = up.finetune.lora_target_paths(params)
    lora = jax.tree.map(
        lambda factor: jnp.asarray(rng.normal(0, 0.1, factor.shape), jnp.float32),
        up.finetune.init_lora(params, paths, RANK, jax.random.PRNGKey(0)),
    )

    def loss(factors: Any) -> Any:
        merged = {"params": up.finetune.merge_lora(params, factors, SCALE)}
        losses = []
        for row in rows:
            ids, start = row["tokens"], row["answer_start"]
            sinks = list(range(row["prefix_length"]))
            logits = forward.logits(up, model, merged, ids[:-1], WINDOW, sinks)
            chosen = jax.nn.log_softmax(logits)[np.arange(len(ids) - 1), np.array(ids[1:])]
            losses.append(-chosen[start - 1 :])
        return jnp.concatenate(losses).mean()

    value, gradient = jax.value_and_grad(loss)(lora)
    arrays = {
        f"{kind}/{'/'.join(path)}/{letter}": np.asarray(tree[path][letter])
        for kind, tree in (("lora", lora), ("gradient", gradient))
        for path in paths
        for letter in "AB"
    }
    facts = {"rank": RANK, "scale": SCALE, "window": WINDOW, "rows": rows, "loss": float(value)}
    save_file(arrays, out, {key: json.dumps(fact) for key, fact in facts.items()})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
