"""Turns a .cact file back into upstream's parameter tree."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import unflatten_dict
from upstream import Config, Params, Upstream

Take = Callable[[], Any]  # gives the archive's next tensor


def block_names(generation: int, has_taps: bool) -> list[str]:
    """A layer's tensors, in the archive's order."""
    attention = ["q_proj/kernel", "k_proj/kernel", "v_proj/kernel"]
    attention += ["q_taps", "k_taps", "v_taps"] if has_taps else []
    attention += ["q_norm/scale", "k_norm/scale", "gate_proj/kernel", "out_proj/kernel"]
    mlp = "d1 d2 b2 d3 d4 w1a w1b w2a w2b w3a w3b cond_v cond_u" if generation == 3 else "d1 d2 d3"
    return [
        "ZCRMSNorm_0/scale",
        *(f"self_attn/{name}" for name in attention),
        "post_attn_norm/scale",
        "attn_gate",
        "pre_hada_norm/scale",
        *(f"hadamard_mlp/{name}" for name in mlp.split()),
    ]


def read_stack(take: Take, names: list[str], depth: int) -> Params:
    flat = {}
    layers = [[take() for _ in names] for _ in range(depth)]
    for index, name in enumerate(names):
        value = np.stack(
            [layer[index].T if name.endswith("kernel") else layer[index] for layer in layers]
        )
        flat[f"stack/layers/block/{name}"] = value[:, 0] if name == "attn_gate" else value
    for name in ("a_pre", "a_post", "a_res", "b_pre", "b_post", "b_res"):
        flat[f"stack/mhc_{name}"] = take()
    for name in ("pre", "post", "res"):
        phi = take()
        flat[f"stack/mhc_phi_{name}"] = phi.reshape(depth, -1, phi.shape[1]).transpose(0, 2, 1)
    return flat


def read_engram(take: Take, tables: int, slots: int) -> Params:
    return {
        "embedding": take().reshape(tables, slots, -1),
        "key_proj/kernel": take().T,
        "value_proj/kernel": take().T,
        "taps": take(),
    }


def read_head(take: Take, code: int, generation: int, config: Config) -> Params:
    """The head's sizes are known only from its tensors, and are set in `config`."""
    kind = {1: "embedding" if generation == 3 else "contrastive", 2: "confidence", 3: "router"}[
        code
    ]
    names = ["probes", "gain", "query", "row_bias"] if generation == 3 else ["probes"]
    head = {name: take() for name in names} | {"proj/kernel": take().T, "proj/bias": take()}
    if generation == 3:
        head["probes"] = head["probes"].reshape(*head["gain"].shape, -1)
        setattr(config, f"{kind}_probes", head["gain"].shape[1])
        setattr(config, f"{kind}_queries", len(head["query"]))
    if code == 1:
        setattr(config, f"{kind}_dim", len(head.pop("proj/bias")))
        head |= {"log_temp": np.zeros(()), "bias": np.zeros(())}
    if code == 3:
        take()  # calibration
    return {f"{kind}_head/{name}": value for name, value in head.items()}


def read_archive(up: Upstream, path: Path) -> tuple[Params, Config]:
    meta, tensors = up.export.read_export(path)
    take, tables = iter(tensors).__next__, meta["num_engram_tables"]
    fields = dict(meta, engram_heads=tables // len(meta["engram_orders"]))
    if up.generation == 2:
        fields["attn_dim"] = meta["head_dim"] * meta["num_heads"]
    config = up.architecture.TransformerConfig(**fields)

    flat = {"embedding/embedding": take()}
    names = block_names(up.generation, bool(meta.get("qkv_conv_taps")))
    flat |= read_stack(take, names, config.num_layers)
    if up.generation == 3:
        first_permutation, _ = take(), take()
        if not np.array_equal(first_permutation, up.architecture._hada_perms(meta["hada_n"])[0]):
            config.ladder_widths = (config.d_model // 2,)
    for site in range(len(config.engram_layers)):
        engram = read_engram(take, tables, config.engram_slots)
        flat |= {f"engrams_{site}/{name}": value for name, value in engram.items()}
    flat["stack/final_norm/scale"] = take()
    manifest = take()  # or the tokenizer, if there are no heads
    for code in [] if isinstance(manifest, bytes) else manifest:
        flat |= read_head(take, int(code), up.generation, config)
    return unflatten_dict(flat, sep="/"), config
