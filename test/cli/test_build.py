"""The options of `needle build`, its report, and the file that it leaves."""

import json
import os
import resource
import shutil

import needle_rs
import numpy as np
import pytest
from model_files import CQ, DATA, Q_PROJ, TINY, TINY_TOKENIZER, Cact, Model, build, built

ADAPTER = DATA / "export/gen2-qat-bits.pkl"


def widths(archive):
    return {record["bits"] for record in archive.records if record["dtype"] == CQ}


def test_report(needle, tmp_path):
    text = build(needle, TINY[2], "--bits", 3).ok()
    size = (tmp_path / "out.cact").stat().st_size
    for part in ("Wrote out.cact", f"({size} bytes)", "as f16", "bits per weight", "attn.q_proj"):
        assert part in text
    assert "heads are 12 wide" in text
    assert "\r" not in build(needle, TINY[2]).stderr
    assert build(needle, TINY[2], "--bits", 1, "-q").stderr == ""


@pytest.mark.parametrize("generation", [2, 3])
@pytest.mark.parametrize("group", [8, 64])
@pytest.mark.parametrize("bits", [1, 1.58, 2, 3, 4])
def test_reported_error_is_the_real_one(needle, tmp_path, generation, bits, group):
    flags = ("--bits", bits, "--group-size", group, "--json")
    report = build(needle, TINY[generation], *flags, generation=generation).json()
    archive = Cact(tmp_path / "out.cact")
    assert (report["path"], report["generation"]) == ("out.cact", generation)
    assert report["bytes"] == len(archive.data + archive.trailer)
    assert report["checkpoint_bytes"] == TINY[generation].stat().st_size
    weights = sum(np.prod(record["shape"]) for record in archive.records[:-1])
    stored = sum(record["nbytes"] for record in archive.records[:-1])
    assert report["bits_per_weight"] == pytest.approx(8 * stored / weights)

    arrays = Model.load(TINY[generation]).convert(lambda a: a.astype(float)).arrays
    originals = {"embedding": arrays["embedding/embedding"], "layer01.q_proj": arrays[Q_PROJ][1].T}
    for name, original in originals.items():
        [(index, entry)] = [(i, t) for i, t in enumerate(report["tensors"]) if t["name"] == name]
        error = np.linalg.norm(archive.values(index) - original) / np.linalg.norm(original)
        assert entry["bits"] == bits
        assert entry["relative_error"] == pytest.approx(error, rel=1e-4)
        assert error < 1.25 * {1: 0.603, 1.58: 0.436, 2: 0.343, 3: 0.186, 4: 0.098}[bits]


def test_dry_run(needle, tmp_path):
    planned = build(needle, TINY[2], "--dry-run", "--json").json()
    assert build(needle, TINY[2], "--dry-run").ok().startswith("Would write")
    assert os.listdir(tmp_path) == []
    assert build(needle, TINY[2], "--json").json() == planned | {"dry_run": False}


def test_any_number_of_threads(needle, tmp_path):
    model = Model.load(TINY[2])  # with tables that take several jobs
    model.config["engram_slots"] = 70001
    model.arrays["engrams_0/embedding"] = np.random.default_rng(0).random((2, 70001, 8), "f4")
    path = model.as_pickle(tmp_path / "model.pkl")
    results = set()
    for threads in (1, 2, 7):
        flags = ("--threads", threads, "--lora", ADAPTER, "--group-size", 8, "--bits", 4, "--json")
        report = build(needle, path, *flags).ok()
        results.add((report, (tmp_path / "out.cact").read_bytes()))
    assert len(results) == 1
    names = [tensor["name"] for tensor in json.loads(report)["tensors"]]
    rebuilt = Cact(tmp_path / "out.cact").values(names.index("engram0.tables"))
    assert np.abs(rebuilt - model.arrays["engrams_0/embedding"].reshape(-1, 8)).max() < 0.4


@pytest.mark.parametrize(("window", "warns"), [(64, False), (0, True), (100000, True)])
def test_kv_window(needle, tmp_path, window, warns):
    result = build(needle, TINY[2], "--kv-window", window)
    assert Cact(tmp_path / "out.cact").kv_window == window
    assert ("memory budget" in result.stderr) == warns


@pytest.mark.parametrize(
    ("generation", "flags", "warning"),
    [
        (2, ["--bits", 1.58], None),
        (2, ["--bits", 1], "not known to read 1-bit"),
        (3, ["--bits", 2], None),
        (3, ["--bits", 3], "not known to read 3-bit"),
        (3, ["--group-size", 64], "not known to read groups of 64"),
        (2, ["--lora", ADAPTER, "--bits", 2], None),
        (2, ["--lora", ADAPTER, "--bits", 4], "trained for 2 bits"),
        (2, ["--bits-map", "default=4,layer01.q=2"], "applies to every layer"),
        (2, ["--bits-map", "default=4,mhc=2,mhc=3"], "two widths"),
    ],
)
def test_warnings(needle, generation, flags, warning):
    result = build(needle, TINY[generation], *flags, generation=generation)
    result.ok()
    assert warning in result.stderr if warning else "warning" not in result.stderr


def test_generation_3_adapters_are_for_4_bits(needle, tmp_path):
    model = Model.load(TINY[3])
    model.config["weight_bits"] = "default=2,mtp=4"
    path = model.as_safetensors(tmp_path / "model")
    factors = {f"{Q_PROJ}/A": np.ones((5, 16, 1), "f4"), f"{Q_PROJ}/B": np.ones((5, 1, 32), "f4")}
    adapter = Model(factors, {"scale": 0.01}, "lora").as_safetensors(tmp_path / "adapter")
    assert built(needle, path, generation=3).records[0]["bits"] == 2
    assert widths(built(needle, path, "--lora", adapter, generation=3)) == {4}
    built(needle, path, "--lora", adapter, "--bare", generation=3)
    assert needle("inspect", "out.cact", "--json").json()["heads"] == ["router_head"]


def test_what_is_left_out_is_named(needle, tmp_path):
    model = Model.load(TINY[2])
    model.config["engram_layers"] = (1, 15)
    model.arrays["lexicon/table"] = np.zeros(3)
    result = build(needle, model.as_pickle(tmp_path / "model.pkl"))
    assert "lexicon/table" in result.stderr
    assert "engrams_1" in result.stderr
    assert Cact(tmp_path / "out.cact").data == built(needle, TINY[2]).data


@pytest.mark.parametrize(
    "place",
    [
        "run/checkpoints/tokenizer.model",
        "run/checkpoints/tokenizer/tokenizer.model",
        "run/tokenizer.model",
        "run/tokenizer/tokenizer.model",
        "pulled",
    ],
)
def test_tokenizer_search(needle, tmp_path, place):
    folder = tmp_path / "run/checkpoints"
    folder.mkdir(parents=True)
    shutil.copy(TINY[2], folder / "step.9.pkl")
    needle("build", "run/checkpoints/step.9.pkl").assert_error(1, "--tokenizer", "needle pull")

    pulled = needle.cache / "needle/Cactus-Compute/needle2/tokenizer/tokenizer.model"
    path = pulled if place == "pulled" else tmp_path / place
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(TINY_TOKENIZER[2], path)
    result = needle("build", "run/checkpoints/step.9.pkl")
    assert str(pulled if place == "pulled" else place) in result.stderr
    assert Cact(tmp_path / "step.9.cact").data == built(needle, TINY[2]).data
    needle("build", "step.9.pkl", cwd=folder).ok()


def test_tokenizer_from_an_archive(needle, tmp_path):
    needle("build", TINY[3], "--tokenizer", DATA / "export/gen3-1bit.cact").ok()
    assert Cact(tmp_path / "gen3.cact").data == built(needle, TINY[3], generation=3).data


def test_generation_2_always_has_a_dummy_prefix(needle, tmp_path):
    result = build(needle, TINY[2], generation=3)
    assert "add_dummy_prefix" in result.stderr
    assert Cact(tmp_path / "out.cact").blob(-1)[20] == 1


def test_standard_input(needle, tmp_path):
    build(needle, "-", stdin=TINY[2].read_bytes()).ok()
    assert Cact(tmp_path / "out.cact").data == built(needle, TINY[2]).data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tools_go_in_a_trailer(needle, tmp_path, demo, encoding):
    tools = json.loads((demo / "tools.json").read_text())
    (tmp_path / "tools.json").write_text(json.dumps(tools, indent=1), encoding, newline="\r\n")
    assert built(needle, TINY[2]).data == built(needle, TINY[2], "--tools", "tools.json").data
    assert needle("inspect", "out.cact", "--json").json()["tools"] == tools


def test_stored_tools_mean_what_the_file_did(needle, shared):
    catalogues = sorted((shared / "corpora/catalogues").glob("*.json"))
    assert catalogues
    for path in catalogues:
        build(needle, TINY[2], "--tools", path).ok()
        stored = json.dumps(needle("inspect", "out.cact", "--json").json()["tools"])
        again = needle("check", "--tools", "-", "--sample", 20, "--seed", 1, stdin=stored)
        assert again.ok() == needle("check", "--tools", path, "--sample", 20, "--seed", 1).ok()


@pytest.mark.parametrize(
    ("engine", "checkpoint"),
    [(needle_rs.V2Engine, "gen2/demo.pkl"), (needle_rs.V3Engine, "gen3/demo.safetensors")],
)
def test_needle_rs_reads_it(needle, tmp_path, demo, engine, checkpoint):
    tools = json.dumps(json.loads((demo / "tools.json").read_text()), separators=(",", ":"))
    needle("build", demo / checkpoint, "--tools", tools).ok()
    answer = engine.load(str(tmp_path / "demo.cact")).generate("turn on the kitchen light", tools)
    assert '"room":"kitchen"' in str(answer)


def test_a_full_disk_leaves_the_old_file(needle, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    (tmp_path / "out.cact").write_text("old")
    build(needle, TINY[2], preexec_fn=limit_file_size).assert_error(1, "out.cact", "cannot write")
    assert os.listdir(tmp_path) == ["out.cact"]
    assert (tmp_path / "out.cact").read_text() == "old"


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("name", ["model.cact", "tokenizer.model", "adapter.pkl", "tools.json"])
def test_out_may_not_be_an_input(needle, tmp_path, demo, name, link):
    shutil.copy(TINY[2], tmp_path / "model.cact")
    shutil.copy(TINY_TOKENIZER[2], tmp_path / "tokenizer.model")
    shutil.copy(ADAPTER, tmp_path / "adapter.pkl")
    shutil.copy(demo / "tools.json", tmp_path)
    before = (tmp_path / name).read_bytes()
    if link:
        link(tmp_path / name, tmp_path / "link")
    flags = ("--lora", "adapter.pkl", "--tools", "tools.json", "--out", "link" if link else name)
    needle("build", "model.cact", *flags).assert_error(2, "is an input")
    assert (tmp_path / name).read_bytes() == before
