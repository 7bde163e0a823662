"""Random weights for any geometry."""

from functools import partial
from typing import Any

import flax
import jax
import numpy as np
from forward import HEADS
from upstream import Config, Params, Upstream


def shapes(up: Upstream, config: Config, heads: list[str]) -> Params:
    """The parameter tree of a config, as shapes."""
    model = up.architecture.SimpleAttentionNetwork(config)
    tree: Params = {}
    for method in ["__call__"] + [HEADS[head].method for head in heads]:
        init = partial(model.init, jax.random.key(0), np.ones((1, 16), np.int32), method=method)
        tree.update(flax.core.meta.unbox(jax.eval_shape(init))["params"])
    return tree


def random_params(up: Upstream, config: Config, heads: list[str], seed: int) -> Params:
    """No parameter keeps a neutral value, so leaving one out changes the logits."""
    rng = np.random.default_rng(seed)

    def fill(path: Any, leaf: Any) -> Any:
        name, noise = path[-1].key, rng.standard_normal(leaf.shape, np.float32)
        if name == "kernel" or name.startswith("mhc_phi") or name == "cond_v":
            value = noise / np.sqrt(leaf.shape[-2])
        elif name == "embedding":
            value = noise * (0.5 if len(leaf.shape) == 3 else 2 / np.sqrt(leaf.shape[-1]))
        elif name[0] == "w" and name[1].isdigit():
            value = noise / np.sqrt(leaf.shape[-1])
        elif name.endswith("taps"):
            value = 0.3 * noise
            value[..., 0, :] += 1
        elif name in ("d1", "d2", "d3", "d4", "gain") or name.startswith("mhc_a"):
            value = 0.8 + 0.2 * noise
        elif name == "mhc_b_res":
            value = 3 * np.eye(leaf.shape[-1]) + 0.5 * noise
        elif path[-2].key == "final_norm":
            value = noise - 1  # random signs, or the tied head would only repeat its input
        elif name in ("probes", "query"):
            value = noise
        else:
            value = 0.2 * noise
        return np.asarray(value, np.float16)

    return dict(jax.tree_util.tree_map_with_path(fill, shapes(up, config, heads)))


def make_extreme(params: Params, seed: int) -> None:
    """Gives random weights the ranges that training leads to, which break careless arithmetic."""
    # Only every other token is large: in those, the embedding drowns out the layers.
    large = params["embedding"]["embedding"][1::2]
    large *= 88 / np.abs(large).max(axis=1, keepdims=True)

    # In the Sinkhorn input, one column lies so far below the rest that exp() takes it to zero.
    bias = params["stack"]["mhc_b_res"]
    noise = np.random.default_rng(seed).standard_normal(bias.shape)
    bias += 5 * noise + np.linspace(-70, 70, bias.shape[-1])
    params["stack"]["mhc_a_res"] *= 4
