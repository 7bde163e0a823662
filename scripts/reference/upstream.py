"""Loads Cactus Compute's JAX implementation, and has it read, merge and export checkpoints."""

import dataclasses
import importlib
import os
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Upstream has no type annotations.
Upstream = SimpleNamespace  # `generation`, and the modules of needle.model
Config = Any  # its TransformerConfig
Params = dict[str, Any]  # a tree of arrays

ARCHIVE_TAGS = {0x05E12A83: 2, 0x05E12A84: 3}


def load_upstream(generation: int) -> Upstream:
    """Both releases are named `needle`, so one process holds one generation."""
    sys.path.insert(0, os.path.join(os.environ["NEEDLE_ORACLE_HOME"], f"gen{generation}"))
    names = ["architecture", "export", "finetune", "quantize", "run", "tokenizer"]
    names += ["checkpoints"] if generation == 3 else ["decode"]
    return SimpleNamespace(
        generation=generation, **{n: importlib.import_module(f"needle.model.{n}") for n in names}
    )


def generation_of(path: Path) -> int:
    with open(path, "rb") as f:
        tag = int.from_bytes(f.read(4), "little")
    return ARCHIVE_TAGS.get(tag) or (3 if path.suffix == ".safetensors" else 2)


def save_checkpoint(up: Upstream, path: Path, params: Params, config: Config) -> None:
    content = {
        "format_version": 2,
        "params": params,
        "config": dataclasses.asdict(config),
        "step": 0,
        "run": {},
    }
    if up.generation == 3:
        up.checkpoints.write_checkpoint(str(path), content)
    else:
        with open(path, "wb") as f:
            pickle.dump(content, f)


def merge_adapter(up: Upstream, params: Params, path: Path) -> Params:
    if up.generation == 3:
        adapter = up.checkpoints.read_adapter(str(path))
        params = {k: v for k, v in params.items() if k != "confidence_head"}
    else:
        with open(path, "rb") as f:
            adapter = pickle.load(f)
    lora = {tuple(k.split("/")): v for k, v in adapter["lora"].items()}
    return dict(up.finetune.merge_lora(params, lora, adapter["scale"]))


def export(
    up: Upstream,
    params: Params,
    config: Config,
    out: Path,
    tokenizer: Path,
    bits: float | None,
    bits_map: str | None,
    group: int,
) -> Any:
    bits_map = bits_map or (None if bits else config.weight_bits)
    options = {
        "group": group,
        "tokenizer": up.tokenizer.SANTokenizer(str(tokenizer)),
        "kv_window": up.architecture.effective_kv_window(config),
    }
    if up.generation == 2:
        return up.export.write_export(
            params, config, str(out), bits=bits or 4, bits_map=bits_map, **options
        )
    # This writer only admits 4 bits, though its reader and the published file use other widths.
    widths = dict(item.split("=") for item in (bits_map or f"default={bits or 4}").split(","))
    pack = up.export._q

    def pack_at_width(name: str, matrix: Any, _: int, group_size: int) -> Any:
        key = max((k for k in widths if name.startswith(k)), key=len, default="default")
        up.export.WEIGHT_BITS = width = 4 if "_head." in name else int(widths[key])
        return pack(name, matrix, width, group_size)

    up.export._q = pack_at_width
    try:
        return up.export.write_export(params, config, str(out), **options)
    finally:
        up.export._q = pack
