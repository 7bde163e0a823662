"""Reads and writes model files with NumPy alone, as a check on the program's own code."""

import json
import pickle
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parents[1] / "data"
TINY = {2: DATA / "export/gen2.pkl", 3: DATA / "export/gen3.safetensors"}
TINY_TOKENIZER = {g: DATA / f"tokenizers/gen{g}-288.model" for g in (2, 3)}
Q_PROJ = "stack/layers/block/self_attn/q_proj/kernel"

SAFETENSORS_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I32": "<i4"}
RECORD = struct.Struct("<BBH4IQQII")
F16, F32, CQ, RAW = 1, 2, 3, 4


def flatten(tree, prefix=""):
    flat = {}
    for key, value in tree.items():
        flat |= (
            flatten(value, f"{prefix}{key}/") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def nest(flat):
    tree = {}
    for path, value in flat.items():
        *parents, leaf = path.split("/")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return tree


def safetensors_header(entries, metadata):
    """`entries` maps each name to its NumPy type and its shape."""
    names = {np.dtype(code): name for name, code in SAFETENSORS_TYPES.items()}
    header, end = {"__metadata__": {k: json.dumps(v) for k, v in metadata.items()}}, 0
    for name, (dtype, shape) in entries.items():
        begin, end = end, end + dtype.itemsize * int(np.prod(shape))
        header[name] = {"dtype": names[dtype], "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


@dataclass
class Model:
    """A checkpoint, or an adapter, whose arrays are under "lora"."""

    arrays: dict
    metadata: dict
    key: str = "params"

    @classmethod
    def load(cls, path):
        data = Path(path).read_bytes()
        if data[0] == 0x80 and data[8:9] != b"{":
            content = pickle.loads(data)
            key = "lora" if "lora" in content else "params"
            return cls(flatten(content.pop(key)), content, key)
        start = 8 + struct.unpack_from("<Q", data)[0]
        header = json.loads(data[8:start])
        metadata = {k: json.loads(v or "null") for k, v in header.pop("__metadata__").items()}
        arrays = {}
        for name, entry in header.items():
            raw = data[start:][slice(*entry["data_offsets"])]
            values = np.frombuffer(raw, SAFETENSORS_TYPES[entry["dtype"]])
            arrays[name.removeprefix("lora/")] = values.reshape(entry["shape"]).copy()
        return cls(arrays, metadata, "lora" if "scale" in metadata else "params")

    @property
    def config(self):
        return self.metadata["config"]

    def convert(self, change):
        self.arrays = {path: change(array) for path, array in self.arrays.items()}
        return self

    def as_pickle(self, path, protocol=4):
        path.write_bytes(pickle.dumps(self.metadata | {self.key: nest(self.arrays)}, protocol))
        return path

    def as_safetensors(self, path):
        prefix = "lora/" if self.key == "lora" else ""
        entries = {prefix + name: (a.dtype, a.shape) for name, a in self.arrays.items()}
        values = b"".join(array.tobytes() for array in self.arrays.values())
        path.write_bytes(safetensors_header(entries, self.metadata) + values)
        return path


class Cact:
    """`data` is the file up to its last tensor, and `trailer` the rest."""

    def __init__(self, path):
        self.data = Path(path).read_bytes()
        tag, count, _, self.kv_window = struct.unpack_from("<4I", self.data)
        header_size = {0x05E12A83: 120, 0x05E12A84: 196}[tag]
        self.codebooks = np.frombuffer(self.data, "<f4", 28, header_size)
        start = header_size + 28 * 4
        self.front = self.data[: start + count * RECORD.size]
        self.records = [
            {"dtype": dtype, "shape": shape[:ndim], "offset": offset}
            | {"nbytes": nbytes, "group": group, "bits": bits}
            for dtype, ndim, _, *shape, offset, nbytes, group, bits in RECORD.iter_unpack(
                self.front[start:]
            )
        ]
        end = self.records[-1]["offset"] + self.records[-1]["nbytes"]
        self.data, self.trailer = self.data[:end], self.data[end:]

    def blob(self, index):
        record = self.records[index]
        return self.data[record["offset"] :][: record["nbytes"]]

    def levels(self, bits, group):
        if bits == 5:
            return np.array([0, 1.2240064, np.nan, -1.2240064]) / np.sqrt(group)
        if bits == 1:
            return np.array([-1, 1]) * np.sqrt(2 / np.pi / group)
        return self.codebooks[2**bits - 4 :][: 2**bits]

    def values(self, index):
        record, blob = self.records[index], self.blob(index)
        if record["dtype"] != CQ:
            return np.frombuffer(blob, {F16: "<f2", F32: "<f4"}[record["dtype"]])
        (rows, cols), group, bits = record["shape"], record["group"], record["bits"]
        groups, width = rows * -(-cols // group), 2 if bits == 5 else bits
        stream = np.unpackbits(np.frombuffer(blob[: -2 * groups], np.uint8), bitorder="little")
        codes = stream.reshape(groups, group, width) @ 2 ** np.arange(width)
        norms = np.frombuffer(blob[-2 * groups :], "<f2").astype(float)
        hadamard = np.ones((1, 1))
        while len(hadamard) < group:
            hadamard = np.kron([[1, 1], [1, -1]], hadamard) / np.sqrt(2)
        rebuilt = (self.levels(bits, group)[codes] * norms[:, None]) @ hadamard
        return rebuilt.reshape(rows, -1)[:, :cols]

    def assert_matches(self, reference):
        """The same header and directory. Float rounding may change 0.05% of the other bytes."""
        assert self.front == reference.front
        assert len(self.data) == len(reference.data)
        different = np.frombuffer(self.data, np.uint8) != np.frombuffer(reference.data, np.uint8)
        assert different.sum() <= 0.0005 * (len(self.data) - len(self.front))


def build(needle, checkpoint, *flags, generation=2, **options):
    """Runs `needle build` on a tiny model, into out.cact."""
    tokenizer = TINY_TOKENIZER[generation]
    return needle(
        "build", checkpoint, "--tokenizer", tokenizer, "--out", "out.cact", *flags, **options
    )


def built(needle, checkpoint, *flags, generation=2):
    build(needle, checkpoint, *flags, generation=generation).ok()
    return Cact(needle.folder / "out.cact")
