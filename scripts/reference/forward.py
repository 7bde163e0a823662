"""Upstream's forward pass, in float32."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from dequantise import read_archive
from upstream import Params, Upstream


class Head(NamedTuple):
    method: str  # of upstream's network
    output: str  # the key in `needle score --json`


HEADS = {
    "contrastive_head": Head("encode_contrastive", "embedding"),
    "embedding_head": Head("forward_embedding", "embedding"),
    "confidence_head": Head("forward_confidence", "confidence_logit"),
    "router_head": Head("forward_router", "router_logits"),
}


def load(up: Upstream, path: Path) -> tuple[Any, Params]:
    """A checkpoint or an archive, as (model, float32 variables)."""
    params, config = (
        read_archive(up, path) if path.suffix == ".cact" else up.run.load_checkpoint(str(path))
    )
    config.dtype, config.flash, config.remat = "float32", False, False
    params = jax.tree.map(lambda a: jax.numpy.asarray(a, np.float32), params)
    return up.architecture.SimpleAttentionNetwork(config), {"params": params}


def logits(
    up: Upstream, model: Any, variables: Params, ids: list[int], window: int, sinks: list[int]
) -> Any:
    """[len(ids), vocab]. As in the cached decoder, the window limits only attention."""
    at = np.arange(len(ids))
    causal = at[:, None] >= at[None, :]
    seen = causal & (
        (at[:, None] - at[None, :] < (window or len(ids))) | np.isin(at, sinks)[None, :]
    )
    diagonal = up.architecture._mask_diag
    up.architecture._mask_diag = lambda _, offset: diagonal(causal[None, None], offset)
    try:
        return model.apply(variables, np.array([ids]), mask=seen[None, None], quant=False)[0]
    finally:
        up.architecture._mask_diag = diagonal


def head_outputs(model: Any, variables: Params, ids: list[int]) -> dict[str, Any]:
    return {
        head.output: np.asarray(
            model.apply(variables, np.array([ids]), method=head.method)[0]
        ).tolist()
        for name, head in HEADS.items()
        if name in variables["params"]
    }


def positions(text: str) -> list[int]:
    """'0-3,9' is [0, 1, 2, 3, 9]."""
    spans = [[int(n) for n in part.split("-")] for part in text.split(",") if part]
    return [p for span in spans for p in range(span[0], span[-1] + 1)]
