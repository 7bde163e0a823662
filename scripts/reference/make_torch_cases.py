"""Saves the gen2.pkl of test/data/export again, with PyTorch and with NumPy 1.

python make_torch_cases.py FOLDER      in an environment that has torch and numpy 1.26
"""

import pickle
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

Tree = dict[str, Any]


def convert(tree: Tree, leaf: Callable[[Any], Any]) -> Tree:
    return {k: convert(v, leaf) if isinstance(v, dict) else leaf(v) for k, v in tree.items()}


def dotted(tree: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def as_views(params: Tree) -> Any:
    """A state_dict of bf16 parameters that are column-major views of one storage."""
    arrays = dict(dotted(params))
    flat = np.concatenate([array.ravel(order="F") for array in arrays.values()])
    parts = torch.tensor(flat).bfloat16().split([array.size for array in arrays.values()])
    state: Any = OrderedDict()
    state._metadata = {"": {"version": 1}}
    for (name, array), part in zip(arrays.items(), parts, strict=True):
        view = part.view(array.shape[::-1]).permute(tuple(reversed(range(array.ndim))))
        state[name] = torch.nn.Parameter(view)
    return state


def main(folder: Path) -> None:
    if not np.__version__.startswith("1."):
        sys.exit(f"found NumPy {np.__version__}; expected 1.26")
    content = pickle.loads((folder / "gen2.pkl").read_bytes())
    params = content["params"]
    for protocol in (2, 5):
        extra = {"params": convert(params, np.asfortranarray), "step": np.int64(3)}
        data = pickle.dumps(content | extra, protocol)
        (folder / f"numpy1-protocol{protocol}.pkl").write_bytes(data)

    torch.save(content | {"params": convert(params, torch.tensor)}, folder / "torch-nested-f16.pt")
    torch.save(content | {"params": as_views(params)}, folder / "torch-dotted-bf16-views.pt")
    torch.save({"params": {}}, folder / "legacy.torch", _use_new_zipfile_serialization=False)

    adapter = pickle.loads((folder / "gen2-qat-bits.pkl").read_bytes())
    adapter["lora"] = convert(adapter["lora"], torch.tensor)
    torch.save(adapter, folder / "gen2-qat-bits.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
