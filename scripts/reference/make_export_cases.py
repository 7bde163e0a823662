"""Writes the tiny checkpoints of test/data/export, and the archives that its list describes.

oracle --script make_export_cases.py GENERATION FOLDER
"""

import dataclasses
import json
import pickle
import sys
from pathlib import Path
from typing import Any

import flax
import jax
import ml_dtypes
import numpy as np
from make_cases import write_adapter
from oracle import PUBLISHED, PUBLISHED_HEADS
from random_model import random_params, shapes
from upstream import Upstream, export, generation_of, load_upstream, merge_adapter, save_checkpoint

Json = dict[str, Any]

COMMON = {"vocab_size": 288, "d_model": 16, "num_heads": 2, "mhc_lanes": 2, "engram_slots": 8}
TINY = {
    2: {"num_layers": 2, "num_kv_heads": 2, "attn_dim": 24, "engram_layers": [1]},
    3: {
        **{"num_layers": 5, "num_kv_heads": 1, "qk_head_dim": 16, "v_head_dim": 16},
        **{"engram_layers": [1, 3], "global_layers": [2, 4], "sliding_window": 20},
    },
}
HEADS = {2: ["confidence_head"], 3: ["confidence_head", "router_head"]}
CHECKPOINTS = {2: "gen2.pkl", 3: "gen3.safetensors"}


def write_checkpoint(up: Upstream, folder: Path) -> None:
    """Each value is exact in both f16 and bf16, so that every type gives one archive."""
    config = up.architecture.TransformerConfig(**COMMON | TINY[up.generation])
    params = random_params(up, config, HEADS[up.generation], seed=1)
    params = jax.tree.map(lambda a: a.astype(ml_dtypes.bfloat16).astype(np.float16), params)
    save_checkpoint(up, folder / CHECKPOINTS[up.generation], params, config)


def write_jax_pickles(folder: Path) -> None:
    content = pickle.loads((folder / "gen2.pkl").read_bytes())
    params = content["params"]
    variants = {
        "ml-dtypes-bf16.pkl": (jax.tree.map(lambda a: a.astype(ml_dtypes.bfloat16), params), 5),
        "jax-f16.pkl": (jax.tree.map(jax.numpy.asarray, params), 4),
        "flax-frozen-bf16-protocol2.pkl": (
            flax.core.freeze(jax.tree.map(lambda a: jax.numpy.asarray(a, "bfloat16"), params)),
            2,
        ),
    }
    for name, (tree, protocol) in variants.items():
        (folder / name).write_bytes(pickle.dumps(content | {"params": tree}, protocol))


def write_published_shapes(up: Upstream, folder: Path) -> None:
    """What `oracle random` saves, without the values."""
    config = up.architecture.TransformerConfig(**PUBLISHED[up.generation])
    tree = shapes(up, config, list(PUBLISHED_HEADS[up.generation]))
    flat = flax.traverse_util.flatten_dict(tree, sep="/")
    listing = {
        "config": dataclasses.asdict(config),
        "shapes": {path: leaf.shape for path, leaf in flat.items()},
    }
    (folder / f"gen{up.generation}-full-size.json").write_text(json.dumps(listing) + "\n")


def write_archive(up: Upstream, folder: Path, case: Json) -> None:
    flags = case["flags"]
    params, config = up.run.load_checkpoint(str(folder / case["checkpoint"]))
    config = up.architecture.TransformerConfig(**vars(config) | case.get("config", {}))
    bits, bits_map = flags.get("bits"), flags.get("bits-map")
    if "adapter" in case:
        path = folder / flags["lora"]
        write_adapter(up, path, params, np.random.default_rng(2))
        path.write_bytes(pickle.dumps(pickle.loads(path.read_bytes()) | case["adapter"]))
        bits, bits_map = case["adapter"]["qat_bits"], case["adapter"]["qat_bits_map"]
    if "lora" in flags:
        params = merge_adapter(up, params, folder / flags["lora"])
    if "layers" in flags:
        params, config = up.finetune.rung(params, config, flags["layers"])
    tokenizer = folder.parent / f"tokenizers/gen{up.generation}-288.model"
    group = flags.get("group-size", 128)
    export(up, params, config, folder / case["archive"], tokenizer, bits, bits_map, group)


def main(generation: int, folder: Path) -> None:
    up = load_upstream(generation)
    write_checkpoint(up, folder)
    write_published_shapes(up, folder)
    if generation == 2:
        write_jax_pickles(folder)
    for case in json.loads((folder / "cases.json").read_text()):
        checkpoint = folder / case["checkpoint"]
        if checkpoint.exists() and generation_of(checkpoint) == generation:
            write_archive(up, folder, case)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
