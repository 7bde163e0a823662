"""Trains a demo checkpoint and its tokenizer, with upstream's network.

oracle --script train_demo.py GENERATION STEPS FOLDER
"""

import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import demo_data
import flax
import jax
import numpy as np
import optax
from make_tokenizers import DEMO_PIECES, for_generation, train_for_demo
from sentencepiece import SentencePieceProcessor
from upstream import Config, Params, Upstream, load_upstream, save_checkpoint

BATCH, LENGTH = 8, 192

Sample = tuple[list[int], list[float]]  # ids, and each one's weight in the loss


def demo_config(up: Upstream) -> Config:
    geometry = {
        "vocab_size": DEMO_PIECES,
        "d_model": 128,
        "num_heads": 4,
        "num_kv_heads": 2,
        "num_layers": 4,
        "max_seq_len": 2048,
        "engram_slots": 512,
        "engram_heads": 1,
        "engram_layers": (1,),
        "kv_window": 256,
        "dtype": "float32",
        "flash": False,
        "remat": False,
        "scan_unroll": 4,
    }
    if up.generation == 3:
        geometry |= {
            "qk_head_dim": 24,
            "v_head_dim": 32,
            "global_layers": (1, 3),
            "sliding_window": 1024,
        }
    return up.architecture.TransformerConfig(**geometry)


def samples(rng: random.Random, proto: bytes, generation: int) -> Iterator[Sample]:
    """Only a conversation's first piece gets the dummy prefix, and only answers are learned."""
    first = SentencePieceProcessor(model_proto=for_generation(proto, generation))
    later = SentencePieceProcessor(model_proto=proto)
    while True:
        ids, weights = [2], [0.0]
        for index, (piece, is_answer) in enumerate(demo_data.conversation(rng)):
            new = (later if index else first).encode(piece)
            ids, weights = ids + new, weights + [float(is_answer)] * len(new)
            if len(ids) > LENGTH:
                break
        yield (ids + [0] * LENGTH)[: LENGTH + 1], (weights + [0.0] * LENGTH)[: LENGTH + 1]


def quick_sinkhorn(scores: Any) -> Any:
    """Upstream's function with tokens on the last axis, which is much faster on a CPU."""
    lanes = scores.shape[-1]
    m = jax.numpy.exp(scores.reshape(-1, lanes, lanes).transpose(1, 2, 0))

    def balance(m: Any, _: None) -> tuple[Any, None]:
        m = m / jax.numpy.expand_dims(sum(m[:, j] for j in range(lanes)), 1)
        return m / jax.numpy.expand_dims(sum(m[i] for i in range(lanes)), 0), None

    return jax.lax.scan(balance, m, length=20)[0].transpose(2, 0, 1).reshape(scores.shape)


def train(model: Any, data: Iterator[Sample], steps: int) -> Iterator[tuple[Params, float]]:
    """The parameters and the loss after each step."""
    params = flax.core.meta.unbox(model.init(jax.random.key(0), np.ones((1, 16), np.int32)))[
        "params"
    ]
    params = {name: value for name, value in params.items() if not name.startswith("mtp_")}
    schedule = optax.warmup_cosine_decay_schedule(0, 4e-3, min(100, steps // 2), steps, 4e-5)
    optimizer = optax.chain(
        optax.clip_by_global_norm(1.0), optax.adamw(schedule, b2=0.98, weight_decay=0.01)
    )

    def loss(params: Params, ids: Any, weights: Any) -> Any:
        logits = model.apply({"params": params}, ids[:, :-1])
        errors = optax.softmax_cross_entropy_with_integer_labels(logits, ids[:, 1:])
        return (errors * weights[:, 1:]).sum() / weights[:, 1:].sum()

    def step(params: Params, state: Any, ids: Any, weights: Any) -> tuple[Params, Any, Any]:
        value, gradients = jax.value_and_grad(loss)(params, ids, weights)
        updates, state = optimizer.update(gradients, state, params)
        return optax.apply_updates(params, updates), state, value

    compiled_step, state = jax.jit(step), optimizer.init(params)
    for _ in range(steps):
        ids, weights = zip(*(next(data) for _ in range(BATCH)), strict=True)
        batch = np.array(ids, np.int32), np.array(weights, np.float32)
        params, state, value = compiled_step(params, state, *batch)
        yield params, float(value)


def main(generation: int, steps: int, folder: Path) -> None:
    up, rng = load_upstream(generation), random.Random(generation)
    folder.mkdir(parents=True, exist_ok=True)
    proto = train_for_demo(up, rng)
    (folder / "tokenizer.model").write_bytes(for_generation(proto, generation))

    up.architecture._sinkhorn = quick_sinkhorn
    config = demo_config(up)
    model = up.architecture.SimpleAttentionNetwork(config)
    checkpoint = folder / ("demo.pkl" if generation == 2 else "demo.safetensors")
    start, losses = time.time(), []
    for n, (params, loss) in enumerate(train(model, samples(rng, proto, generation), steps), 1):
        losses.append(loss)
        if n % 100 == 0 or n in (1, steps):
            print(n, f"loss {np.mean(losses[-100:]):.4f} {time.time() - start:.0f} s", flush=True)
            half = jax.tree.map(lambda a: np.asarray(a, np.float16), params)
            save_checkpoint(up, checkpoint, half, config)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
