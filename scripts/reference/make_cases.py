"""Writes the files that a case list describes, beside it.

oracle --script make_cases.py GENERATION CASES.json [CHECKPOINT...]
"""

import json
import pickle
import sys
import zlib
from pathlib import Path
from typing import Any

import forward
import numpy as np
import sentencepiece
from random_model import make_extreme, random_params
from upstream import Params, Upstream, export, load_upstream, merge_adapter, save_checkpoint

Json = dict[str, Any]

PAD, BOS, FIRST_ORDINARY_ID = 0, 2, 4
ADAPTER_RANK = 4


def write_adapter(up: Upstream, path: Path, params: Params, rng: np.random.Generator) -> None:
    kernels = params["stack"]["layers"]["block"]["self_attn"]
    lora = {}
    for name in ("q_proj", "v_proj", "out_proj"):
        layers, rows, columns = kernels[name]["kernel"].shape
        lora[f"stack/layers/block/self_attn/{name}/kernel"] = {
            "A": rng.standard_normal((layers, rows, ADAPTER_RANK), np.float32) / ADAPTER_RANK,
            "B": rng.standard_normal((layers, ADAPTER_RANK, columns), np.float32)
            * np.float32(0.05),
        }
    adapter = {"lora": lora, "scale": 2.0, "base": "base", "rank": ADAPTER_RANK, "seed": 0}
    if up.generation == 3:
        up.checkpoints.write_adapter(str(path), adapter)
    else:
        path.write_bytes(pickle.dumps(adapter))


def write_archive(
    up: Upstream, folder: Path, case: Json, build: Json, rng: np.random.Generator
) -> None:
    flags = build["flags"]
    params, config = up.run.load_checkpoint(str(folder / case["checkpoint"]))
    if "lora" in flags:
        write_adapter(up, folder / flags["lora"], params, rng)
        params = merge_adapter(up, params, folder / flags["lora"])
    if "layers" in flags:
        params, config = up.finetune.rung(params, config, flags["layers"])
    widths = flags.get("bits"), flags.get("bits-map"), flags.get("group-size", 128)
    export(up, params, config, folder / build["archive"], folder / case["tokenizer"], *widths)


def random_ids(tokenizer: Path, build: Json, rng: np.random.Generator) -> list[int]:
    pieces = sentencepiece.SentencePieceProcessor(str(tokenizer)).vocab_size()
    ids = [BOS, *rng.integers(FIRST_ORDINARY_ID, pieces, build.get("tokens", 40) - 1).tolist()]
    for position in forward.positions(build.get("pads", "")):
        ids[position] = PAD
    return ids


def write_outputs(up: Upstream, archive: Path, build: Json, ids: list[int]) -> None:
    network, variables = forward.load(up, archive)
    scores = []
    for index, (window, sink) in enumerate(build.get("windows", [[0, ""]])):
        path = archive.with_suffix(f".{index}.npy")
        np.save(path, forward.logits(up, network, variables, ids, window, forward.positions(sink)))
        scores.append({"kv-window": window, "sink": sink, "logits": path.name})
    expected = {
        "ids": ids,
        "scores": scores,
        "heads": forward.head_outputs(network, variables, ids),
    }
    archive.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def write_case(up: Upstream, folder: Path, case: Json) -> None:
    seed = zlib.crc32(case["checkpoint"].encode())
    config = up.architecture.TransformerConfig(**case["config"])
    params = random_params(up, config, case["heads"], seed)
    if case.get("extreme"):
        make_extreme(params, seed)
    save_checkpoint(up, folder / case["checkpoint"], params, config)

    rng = np.random.default_rng(seed)
    for build in case["builds"]:
        write_archive(up, folder, case, build, rng)
        ids = random_ids(folder / case["tokenizer"], build, rng)
        write_outputs(up, folder / build["archive"], build, ids)
        print(build["archive"], flush=True)


def main(generation: int, listing: Path, only: list[str]) -> None:
    up = load_upstream(generation)
    for case in json.loads(listing.read_text()):
        if case["generation"] == generation and (not only or case["checkpoint"] in only):
            write_case(up, listing.parent, case)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
