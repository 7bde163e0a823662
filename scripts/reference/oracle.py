"""Asks Cactus Compute's JAX implementation what the right answer is."""

import argparse
import json
from pathlib import Path
from typing import Any

import forward
import numpy as np
from random_model import random_params
from upstream import export, generation_of, load_upstream, merge_adapter, save_checkpoint

PUBLISHED: dict[int, dict[str, Any]] = {
    2: {
        "vocab_size": 8192,
        "d_model": 512,
        "num_heads": 8,
        "num_kv_heads": 4,
        "num_layers": 27,
        "kv_window": 256,
        "weight_bits": "default=2,embedding=4,mhc=4",
    },
    3: {"vocab_size": 8192, "max_seq_len": 8192, "kv_window": 256},
}
PUBLISHED_HEADS = {2: ["contrastive_head", "confidence_head"], 3: ["confidence_head"]}


def write_random(args: argparse.Namespace) -> None:
    up = load_upstream(3 if args.file.suffix == ".safetensors" else 2)
    config = up.architecture.TransformerConfig(**PUBLISHED[up.generation] | args.config)
    params = random_params(up, config, PUBLISHED_HEADS[up.generation], args.seed)
    save_checkpoint(up, args.file, params, config)


def write_archive(args: argparse.Namespace) -> None:
    up = load_upstream(generation_of(args.file))
    params, config = up.run.load_checkpoint(str(args.file))
    if args.lora:
        params = merge_adapter(up, params, args.lora)
    if args.layers:
        params, config = up.finetune.rung(params, config, args.layers)
    report = export(
        up, params, config, args.out, args.tokenizer, args.bits, args.bits_map, args.group_size
    )
    print(json.dumps(report))


def score(args: argparse.Namespace) -> None:
    up = load_upstream(generation_of(args.file))
    model, variables = forward.load(up, args.file)
    np.save(args.logits, forward.logits(up, model, variables, args.ids, args.kv_window, args.sink))
    print(json.dumps(forward.head_outputs(model, variables, args.ids)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="oracle", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    p = commands.add_parser(
        "random", help="write a random checkpoint; published geometry unless --config"
    )
    p.add_argument("file", type=Path, help="x.pkl for generation 2, x.safetensors for generation 3")
    p.add_argument("--config", type=json.loads, default={}, help="JSON fields to override")
    p.add_argument("--seed", type=int, default=0)
    p.set_defaults(run=write_random)

    p = commands.add_parser("export", help="checkpoint to .cact")
    p.add_argument("file", type=Path)
    p.add_argument("--tokenizer", type=Path, required=True)
    p.add_argument("--out", type=Path, required=True)
    p.add_argument("--bits", type=json.loads)
    p.add_argument("--bits-map")
    p.add_argument("--group-size", type=int, default=128)
    p.add_argument("--lora", type=Path)
    p.add_argument("--layers", type=int)
    p.set_defaults(run=write_archive)

    p = commands.add_parser(
        "score", help="float32 logits and head outputs of a checkpoint or .cact"
    )
    p.add_argument("file", type=Path)
    p.add_argument("--ids", required=True, type=lambda s: [int(n) for n in s.split(",")])
    p.add_argument("--logits", required=True, help=".npy file to write")
    p.add_argument("--kv-window", type=int, default=0)
    p.add_argument("--sink", type=forward.positions, default=[])
    p.set_defaults(run=score)
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse_arguments()
    arguments.run(arguments)
