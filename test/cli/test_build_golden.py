"""`needle build` against what upstream writes, from every kind of checkpoint."""

import json
import os

import numpy as np
import pytest
from model_files import DATA, TINY, Cact, Model, built, safetensors_header

CASES, EXPORT = DATA / "cases", DATA / "export"
BUILDS = [
    pytest.param(model, build, id=build["archive"])
    for model in json.loads((CASES / "cases.json").read_text())
    for build in model["builds"]
]
EXPORT_CASES = json.loads((EXPORT / "cases.json").read_text())


def as_arguments(flags, folder):
    pairs = [(f"--{k}", folder / v if k == "lora" else v) for k, v in flags.items()]
    return [part for pair in pairs for part in pair]


@pytest.mark.parametrize(("model", "build"), BUILDS)
def test_golden_builds(needle, tmp_path, model, build):
    flags = dict(build["flags"])
    if {"lora", "layers"} <= set(flags):  # upstream cuts the adapter too
        adapter = Model.load(CASES / flags["lora"]).convert(lambda factor: factor[[0, 2, 4]])
        flags["lora"] = adapter.as_safetensors(tmp_path / "cut")
    flags = ["--tokenizer", CASES / model["tokenizer"], "--bare", *as_arguments(flags, CASES)]
    needle("build", CASES / model["checkpoint"], "--out", "out.cact", *flags).ok()
    archive = Cact(tmp_path / "out.cact")
    archive.assert_matches(Cact(CASES / build["archive"]))
    assert archive.trailer == b""


@pytest.mark.parametrize("case", EXPORT_CASES, ids=lambda case: case["archive"])
def test_export_cases(needle, tmp_path, case):
    checkpoint = EXPORT / case["checkpoint"]
    if "config" in case:
        model = Model.load(checkpoint)
        model.config.update(case["config"])
        checkpoint = model.as_pickle(tmp_path / "changed.pkl")
    flags = as_arguments(case["flags"], EXPORT)
    archive = built(needle, checkpoint, *flags, generation=int(case["archive"][3]))
    archive.assert_matches(Cact(EXPORT / case["archive"]))
    if "budget" in case["archive"]:
        assert 160 < archive.kv_window < 131000


@pytest.mark.parametrize(("generation", "name"), [(2, "demo.pkl"), (3, "demo.safetensors")])
def test_demo(needle, tmp_path, demo, generation, name):
    folder = demo / f"gen{generation}"
    needle("build", folder / name).ok()
    Cact(tmp_path / "demo.cact").assert_matches(Cact(folder / "demo.cact"))


@pytest.mark.parametrize(
    "name",
    [
        "numpy1-protocol2.pkl",
        "numpy1-protocol5.pkl",
        "ml-dtypes-bf16.pkl",
        "jax-f16.pkl",
        "flax-frozen-bf16-protocol2.pkl",
        "torch-nested-f16.pt",
        "torch-dotted-bf16-views.pt",
    ],
)
def test_other_libraries(needle, name):
    assert built(needle, EXPORT / name).data == built(needle, TINY[2]).data


def rolled(array):
    """The same values, stored in neither row-major nor column-major order."""
    return np.swapaxes(np.swapaxes(array, 0, 1).copy(), 0, 1) if array.ndim > 2 else array


LAYOUTS = {
    "f16": lambda a: a,
    "f32": lambda a: a.astype("f4"),
    "f64": lambda a: a.astype("f8"),
    "big-endian": lambda a: a.astype(">f4"),
    "fortran": np.asfortranarray,
    "fortran-f64": lambda a: a.astype("f8", order="F"),
    "rolled": rolled,
}


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pickles(needle, tmp_path, protocol, layout):
    model = Model.load(TINY[3]).convert(LAYOUTS[layout])
    path = model.as_pickle(tmp_path / "misnamed.safetensors", protocol)
    expected = built(needle, TINY[3], "--layers", 3, generation=3)
    assert built(needle, path, "--layers", 3, generation=3).data == expected.data


@pytest.mark.parametrize("layout", ["f16", "f32", "f64"])
def test_generation_2_as_safetensors(needle, tmp_path, layout):
    path = Model.load(TINY[2]).convert(LAYOUTS[layout]).as_safetensors(tmp_path / "misnamed.pkl")
    assert built(needle, path).data == built(needle, TINY[2]).data


@pytest.mark.parametrize("protocol", [2, 5])
def test_numpy_scalars_and_what_trainers_add(needle, tmp_path, protocol):
    model = Model.load(TINY[2])
    model.config.update(
        d_model=np.int64(16),
        num_heads=np.uint8(2),
        rope_theta=np.float32(1e5),
        engram_layers=np.array([1]),
        engram_orders=(np.int32(2), 3),
        weight_bits=np.str_("default=4"),
        dtype=np.float32,
        flash=np.True_,
        kv_bits=None,
    )
    model.metadata["format_version"] = np.int64(2)
    model.metadata["run"] = {"loss": [float("nan")], "rng": -(2**127), "seen": {1, 2}, 3: b"x"}
    model.metadata["opt_state"] = {"mu": np.zeros((3, 4)), "names": np.array(["a", None])}
    model.arrays |= {"mtp_block/kernel": np.full(3, np.nan), "ab_scales/a": np.zeros(0)}
    path = model.as_pickle(tmp_path / "model.pkl", protocol)
    assert built(needle, path).data == built(needle, TINY[2]).data


def test_adapters_in_every_container(needle, tmp_path):
    pickled = EXPORT / "gen2-qat-bits.pkl"
    expected = built(needle, TINY[2], "--lora", pickled).data
    converted = Model.load(pickled).as_safetensors(tmp_path / "adapter.bin")
    for adapter in (converted, EXPORT / "gen2-qat-bits.pt"):
        assert built(needle, TINY[2], "--lora", adapter).data == expected


def test_f64_is_rounded_once(needle, tmp_path):
    model = Model.load(TINY[2])
    scale = 1 + 2.0**-11 + np.linspace(-1, 1, 16) * 2.0**-30  # as f32, each is a tie
    model.arrays["stack/final_norm/scale"] = scale
    archive = built(needle, model.as_pickle(tmp_path / "model.pkl"))
    assert archive.values(-6).tolist() == scale.astype(np.float16).tolist()


@pytest.mark.parametrize("calibration", [np.array([0.5, 0.25, 1]), (0.5, 0.25, 1)])
def test_router_calibration(needle, tmp_path, calibration):
    model = Model.load(TINY[3])
    model.arrays["router_head/calibration"] = calibration
    archive = built(needle, model.as_pickle(tmp_path / "model.pkl"), generation=3)
    assert archive.values(-2).tolist() == [0.5, 0.25, 1]


@pytest.mark.parametrize("generation", [2, 3])
def test_published_directories(needle, tmp_path, shared, generation):
    listing = json.loads((EXPORT / f"gen{generation}-full-size.json").read_text())
    entries = {path: (np.dtype("<f2"), shape) for path, shape in listing["shapes"].items()}
    header = safetensors_header(entries, {"format_version": 2, "config": listing["config"]})
    (tmp_path / "zeros").write_bytes(header)
    weights = sum(int(np.prod(shape)) for shape in listing["shapes"].values())
    os.truncate(tmp_path / "zeros", len(header) + 2 * weights)

    tokenizer = DATA / f"tokenizers/gen{generation}-8192.model"
    mixture = "default=2,embedding=4,mhc=4"
    needle("build", "zeros", "--tokenizer", tokenizer, "--bits-map", mixture).ok()
    archive = Cact(tmp_path / "zeros.cact")

    path = shared / f"published/needle{generation}/cact_v{generation}_directory.json"
    published = json.loads(path.read_text())
    published["records"][-1]["nbytes"] = archive.records[-1]["nbytes"]
    assert archive.records == [{k: r[k] for k in archive.records[0]} for r in published["records"]]
    assert archive.kv_window == 256
    if generation == 2:
        assert archive.codebooks.tolist() == published["codebook"]
