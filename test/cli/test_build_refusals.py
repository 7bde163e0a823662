"""What `needle build` refuses. Each gets one line, and leaves no file."""

import gzip
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from model_files import DATA, Q_PROJ, TINY, TINY_TOKENIZER, Model, build

EXPORT = DATA / "export"
NORM = "stack/final_norm/scale"
IMPOSSIBLE_TOOL = {"name": "a", "parameters": {"properties": {"x": False}, "required": ["x"]}}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90426330\n"


@pytest.fixture(autouse=True)
def leaves_no_archive(tmp_path):
    yield
    assert not [name for name in os.listdir(tmp_path) if name.endswith((".cact", ".tmp"))]


def as_each_input(needle, path):
    return [
        build(needle, path),
        build(needle, TINY[2], "--lora", path),
        needle("build", TINY[2], "--tokenizer", path),
        needle("inspect", path),
    ]


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"GGUF\3\0\0\0", "GGUF"),
        (gzip.compress(b"x", mtime=0), "gzip"),
        (b'{"a": 1}', "JSON"),
        (b"\1\2\3\4\5", "01 02 03 04"),
    ],
)
def test_foreign_files(needle, tmp_path, content, mention):
    if content is not None:
        (tmp_path / "given").write_bytes(content)
    for result in as_each_input(needle, "given"):
        result.assert_error(1, "given: ", mention)


def test_a_folder(needle):
    for result in as_each_input(needle, "."):
        result.assert_error(1, "is a folder")


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.9999])
@pytest.mark.parametrize("name", ["gen2.pkl", "gen3.safetensors", "torch-nested-f16.pt"])
def test_cut_off(needle, tmp_path, name, kept):
    data = (EXPORT / name).read_bytes()
    (tmp_path / "cut").write_bytes(data[: int(len(data) * kept)])
    build(needle, "cut").assert_error(1, "cut: ", "cut off")
    needle("inspect", "cut").assert_error(1, "cut: ", "cut off")


def test_files_in_the_wrong_place(needle):
    adapter = EXPORT / "gen2-qat-bits.pkl"
    build(needle, adapter).assert_error(1, adapter, "is a LoRA adapter")
    build(needle, TINY[2], "--lora", EXPORT / "gen2.cact").assert_error(1, "is a .cact archive")
    build(needle, TINY_TOKENIZER[2]).assert_error(1, "is a SentencePiece model")
    build(needle, TINY[2], "--lora", TINY[2]).assert_error(1, "is a checkpoint")
    build(needle, EXPORT / "legacy.torch").assert_error(1, "before 1.6")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zipped_checkpoint(needle, tmp_path, method):
    with zipfile.ZipFile(tmp_path / "model.zip", "w", method) as archive:
        archive.write(TINY[2], "model.pkl")
    build(needle, "model.zip").assert_error(1, "model.zip", "torch.save")


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("was-run",)


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_is_never_run(needle, tmp_path, protocol):
    model = Model.load(TINY[2])
    model.metadata["run"] = MakesFolder()
    build(needle, model.as_pickle(tmp_path / "model.pkl", protocol)).assert_error(1, "posix.mkdir")
    assert not (tmp_path / "was-run").exists()


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        ([1, 2], "found a list"),
        ({"weights": 1}, "no format_version or config"),
        ({"format_version": 1, "config": {}}, "format_version is 1"),
        ({"format_version": 2, "params": {}}, "no config"),
        ({"format_version": 2, "config": {}}, "no params"),
        ({"format_version": 2, "config": {}, "params": {"a": "b"}}, "params/a is a string"),
    ],
)
def test_other_pickles(needle, tmp_path, content, mention):
    (tmp_path / "other.pkl").write_bytes(pickle.dumps(content))
    build(needle, "other.pkl").assert_error(1, "other.pkl", mention)


def with_value(value, index):
    def change(array):
        array = array.astype("f8")
        array[index] = value
        return array

    return change


@pytest.mark.parametrize(
    ("path", "change", "mentions"),
    [
        (Q_PROJ, None, ["missing", "[2, 16, 24]"]),
        ("confidence_head/probes", None, ["missing"]),
        (Q_PROJ, lambda a: a.transpose(0, 2, 1), ["[2, 24, 16]", "[2, 16, 24]"]),
        (Q_PROJ, lambda a: a.astype("i4"), ["i32"]),
        (Q_PROJ, with_value(np.nan, (1, 3, 20)), ["[1, 3, 20] is NaN"]),
        (Q_PROJ, with_value(70000, (0, 1, 2)), ["70000", "overflows f16"]),
        (Q_PROJ, with_value(1e300, (0, 1, 2)), ["1e+300", "overflows f16"]),
        (Q_PROJ, with_value(60000, (0, slice(None), 2)), ["length overflows f16"]),
        (NORM, with_value(np.nan, 5), ["[5] is NaN"]),
        (NORM, with_value(-np.inf, 5), ["[5] is infinite"]),
        (NORM, with_value(-65520, 5), ["overflows f16"]),
    ],
)
def test_bad_tensors(needle, tmp_path, path, change, mentions):
    model = Model.load(TINY[2])
    array = model.arrays.pop(path)
    if change:
        model.arrays[path] = change(array)
    build(needle, model.as_pickle(tmp_path / "bad.pkl")).assert_error(1, "bad.pkl", path, *mentions)


@pytest.mark.parametrize(
    ("change", "mention"),
    [
        ({"num_heads": 0}, "num_heads is 0"),
        ({"num_layers": -1}, "num_layers: found -1"),
        ({"num_layers": 65}, "num_layers is 65"),
        ({"d_model": "16"}, "d_model: found a string"),
        ({"d_model": 2**31}, "d is 2147483648"),
        ({"num_kv_heads": 3}, "kv_heads"),
        ({"engram_orders": []}, "n_orders is 0"),
        ({"engram_slots": 2**24}, "engrams_0/embedding has shape"),
        ({"global_layers": [64]}, "global_layers"),
        ({"rope_theta": 0}, "rope_theta"),
        ({"weight_bits": "default=7"}, "weight_bits"),
        ({"ladder_order": [0, 1, 1, 2, 3]}, "ladder_order"),
    ],
)
def test_bad_configs(needle, tmp_path, change, mention):
    model = Model.load(TINY[3])
    model.config.update(change)
    path = model.as_safetensors(tmp_path / "bad")
    build(needle, path, "--layers", 3, generation=3).assert_error(1, path, mention)


A, B = f"{Q_PROJ}/A", f"{Q_PROJ}/B"


@pytest.mark.parametrize(
    ("arrays", "metadata", "mentions"),
    [
        ({A: np.ones((2, 32, 4))}, {}, [Q_PROJ, "[2, 32, 24]", "[2, 16, 24]"]),
        ({B: np.ones((2, 3, 24))}, {}, ["[2, 16, 4]", "[2, 3, 24]"]),
        ({B: None}, {}, [B, "missing"]),
        ({"other/A": np.ones((1, 1)), "other/B": np.ones((1, 1))}, {}, ["adapts other"]),
        ({A: np.full((2, 16, 4), np.nan)}, {}, [A, "NaN"]),
        ({}, {"scale": None}, ["no scale"]),
        ({}, {"scale": 1e9}, ["once merged", "q_proj"]),
        ({}, {"qat_bits": 8}, ["trained width", "'8'"]),
    ],
)
def test_bad_adapters(needle, tmp_path, arrays, metadata, mentions):
    adapter = Model.load(EXPORT / "gen2-qat-bits.pkl")
    adapter.arrays |= arrays
    adapter.metadata |= metadata
    path = adapter.as_pickle(tmp_path / "bad.pkl")
    build(needle, TINY[2], "--lora", path).assert_error(1, path, *mentions)


@pytest.mark.parametrize(
    ("suffix", "mention"),
    [
        (b"\x12\x02\x18\x01", "unigram"),
        (b"\x1a\x0a\x0a\x08nmt_nfkc", "nmt_nfkc"),
        (b"\x1a\x02\x28\x00", "escape_whitespaces"),
        (b"\x0a\x05\x0a\x01!\x18\x05", "piece 288: the type is 5"),
        (b"\x0a\x05\x0a\x03new", "289 pieces"),
        (b"\x0a\x05", "cut off"),
    ],
)
def test_bad_tokenizers(needle, tmp_path, suffix, mention):
    """In a protobuf, a field that comes later wins."""
    (tmp_path / "bad.model").write_bytes(TINY_TOKENIZER[2].read_bytes() + suffix)
    needle("build", TINY[2], "--tokenizer", "bad.model").assert_error(1, "bad.model", mention)


@pytest.mark.parametrize(
    ("generation", "flags", "code", "mention"),
    [
        (2, ["--bits", 5], 2, "--bits"),
        (2, ["--bits", 2, "--bits-map", "default=2"], 2, "excludes"),
        (2, ["--bits-map", "embedding=4"], 2, "no default"),
        (2, ["--bits-map", "default=2,mhc"], 2, "KEY=WIDTH"),
        (2, ["--bits-map", "default=2,mhc=8"], 2, "mhc: the width is '8'"),
        (2, ["--bits-map", "default=2,mtp=4"], 1, "'mtp' matches no matrix"),
        (2, ["--bits-map", "default=2,engram1=4"], 1, "'engram1' matches no matrix"),
        (2, ["--group-size", 100], 2, "power of two"),
        (2, ["--threads", 0], 2, "--threads"),
        (2, ["--layers", 2], 1, "generation 2"),
        (3, ["--layers", 1], 2, "--layers"),
        (3, ["--layers", 6], 1, "2 to 5"),
        (2, ["--tools", "absent.json"], 1, "absent.json"),
        (2, ["--tools", '[{"name":'], 1, "--tools"),
        (2, ["--tools", json.dumps([IMPOSSIBLE_TOOL])], 1, "--tools"),
        (2, ["--tools", "-", "--lora", "-"], 2, "standard input"),
    ],
)
def test_bad_flags(needle, generation, flags, code, mention):
    build(needle, TINY[generation], *flags, generation=generation).assert_error(code, mention)


@pytest.mark.parametrize("out", ["absent/out.cact", "."])
def test_unwritable_output(needle, out):
    flags = ("--tokenizer", TINY_TOKENIZER[2], "--out", out)
    needle("build", TINY[2], *flags).assert_error(1, out, "cannot write")
