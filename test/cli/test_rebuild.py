"""`needle build` on an archive, and `needle inspect --against`."""

import shutil

import numpy as np
import pytest
from chat import (
    ARCHIVES,
    CASES,
    CHECKPOINTS,
    LIGHT,
    ONE_EPOCH,
    TOOLS,
    TOOLS_FILE,
    ask,
    compact,
    jsonl,
    repeatable,
)
from model_files import CQ, DATA, TINY, Cact, Model, built

MIXTURE = ("--bits-map", "default=2,embedding=4,mhc=4")


def rebuilt(needle, archive, *flags):
    needle("build", archive, "-o", "again.cact", *flags).ok()
    return Cact(needle.folder / "again.cact")


def pull(needle, source, name):
    path = needle.cache / "needle/Cactus-Compute/needle3" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


@pytest.mark.parametrize("path", sorted((DATA / "cases").glob("*.cact")), ids=lambda p: p.name)
def test_changing_settings_copies_the_tensors(needle, path):
    assert rebuilt(needle, path, "--max-tools", 3).data == path.read_bytes()


@pytest.mark.parametrize("ladder", [None, [4, 1, 0, 3, 2]])
@pytest.mark.parametrize("depths", [[2], [3], [4, 2], [4, 3, 2]])
def test_fewer_layers_are_what_the_checkpoint_gives(needle, tmp_path, ladder, depths):
    model = Model.load(TINY[3])
    model.config["ladder_order"] = ladder
    checkpoint = model.as_safetensors(tmp_path / "model")
    expected = built(needle, checkpoint, *MIXTURE, "--layers", depths[-1], generation=3)
    built(needle, checkpoint, *MIXTURE, generation=3)
    for depth in depths:
        found = rebuilt(needle, "out.cact", "--layers", depth)
        shutil.move(tmp_path / "again.cact", tmp_path / "out.cact")
    assert found.data == expected.data


def test_a_pulled_name_is_cut_by_build_and_at_load(needle):
    pull(needle, ARCHIVES[3], "needle3.cact")
    rebuilt(needle, "needle3", "-t", TOOLS_FILE, "--layers", 3)
    at_load = ask(needle, LIGHT, "-t", TOOLS_FILE, "--layers", 3, model="needle3", code=None)
    assert repeatable(at_load) == repeatable(ask(needle, LIGHT, model="again.cact", code=None))
    assert at_load["logprobs"] != ask(needle, LIGHT, "-t", TOOLS_FILE, model="needle3")["logprobs"]
    needle("generate", LIGHT, "-m", ARCHIVES[2], "--layers", 2).assert_error(1, "generation 3")


def test_a_tensor_that_keeps_its_width_keeps_its_bytes(needle):
    base, narrow = Cact(ARCHIVES[3]), rebuilt(needle, ARCHIVES[3], *MIXTURE)
    for index, record in enumerate(narrow.records):
        if record["dtype"] == CQ and record["bits"] == 2:
            error = np.linalg.norm(narrow.values(index) - base.values(index))
            assert 0 < error < 0.45 * np.linalg.norm(base.values(index))
        else:
            assert narrow.blob(index) == base.blob(index)


def test_rounding_again_prefers_the_pulled_checkpoint(needle, tmp_path):
    expected = rebuilt(needle, CHECKPOINTS[3], "--bits", 2).data
    needle("build", CHECKPOINTS[3], "--bare").ok()
    pull(needle, tmp_path / "demo.cact", "needle3.cact")
    assert "needle pull needle3.safetensors" in needle("build", "needle3", "--bits", 2).stderr
    twice = Cact(tmp_path / "needle3.cact").data
    assert twice != expected

    path = pull(needle, CHECKPOINTS[3], "checkpoints/needle3.safetensors")
    assert rebuilt(needle, "needle3", "--bits", 2).data == expected
    Model.load(path).convert(lambda array: array * 0.5).as_safetensors(path)
    assert "is not the checkpoint of this archive" in needle("build", "needle3", "--bits", 2).stderr
    assert Cact(tmp_path / "needle3.cact").data == twice


def test_fit_takes_an_archive_and_calibrate_does_not(needle, tmp_path):
    (tmp_path / "cases").write_text(jsonl(CASES[:3]))
    report = needle("build", "demo", "--fit", "cases", "--json").json()
    assert report["bytes"] < ARCHIVES[3].stat().st_size
    assert needle("eval", "cases", "-m", "demo.cact", "--json").json()["correct"] == 3
    needle("build", "demo", "--calibrate", "cases", "-q").assert_error(1, "needs the checkpoint")


def test_a_model_is_cut_before_it_is_tuned(needle, tmp_path):
    (tmp_path / "data").write_text(jsonl(CASES[:4]))
    pull(needle, ARCHIVES[3], "needle3.cact")
    rebuilt(needle, "needle3", "--layers", 3)
    for base, out in ("needle3", "whole.safetensors"), ("again.cact", "cut.safetensors"):
        needle("finetune", "data", "-m", base, "-t", TOOLS_FILE, *ONE_EPOCH, "-o", out).ok()
    assert needle("inspect", "cut.safetensors", "--json").json()["layers"] == 3

    for base in "needle3", CHECKPOINTS[3]:
        needle("build", base, "--lora", "cut.safetensors", "--layers", 3, "-o", "x.cact").ok()
        needle("build", base, "--lora", "cut.safetensors").assert_error(1, "--layers 3")
        ruined = needle("build", base, "--lora", "whole.safetensors", "--layers", 3)
        ruined.assert_error(1, "tuned with 4 layers", "first")
    needle("build", "needle3", "--lora", "whole.safetensors", "-o", "tuned.cact").ok()
    needle("build", "tuned.cact", "--layers", 3, "-o", "x.cact").assert_error(1, "first")
    needle("generate", LIGHT, "-m", "tuned.cact", "--layers", 3).assert_error(1, "first")


def test_against_lists_what_differs(needle):
    changed = [TOOLS[0] | {"description": "Another"}, *TOOLS[1:-1]]
    flags = ["--bits-map", "default=4,attn.v_proj=2", "--kv-window", 64, "--guard", "off"]
    ours, base = rebuilt(needle, "demo", *flags, "-t", compact(changed)), Cact(ARCHIVES[3])
    found = needle("inspect", "again.cact", "--against", "demo", "--json").json()
    assert not found["identical"]
    assert found["header"] == {"kv_window": {"file": 64, "against": base.kv_window}}
    assert found["settings"]["guard"] == {"file": "off", "against": None}
    assert set(found["tools"]) == {TOOLS[0]["name"], TOOLS[-1]["name"]}
    assert found["tools"][TOOLS[-1]["name"]] == {"file": None, "against": TOOLS[-1]}

    names = [each["name"] for each in needle("inspect", "demo", "--json").json()["tensors"]]
    assert [each["name"] for each in found["tensors"]] == [n for n in names if "v_proj" in n]
    for each in found["tensors"]:
        one, other = (archive.values(names.index(each["name"])) for archive in (ours, base))
        expected = np.linalg.norm(one - other) / np.linalg.norm(other)
        assert each["relative_difference"] == pytest.approx(expected, rel=1e-4)

    text = needle("inspect", "again.cact", "--against", "demo").ok()
    for part in "they differ", "kv_window", "guard", "layer03.v_proj", "cq2/128":
        assert part in text


def test_against_takes_any_two_archives(needle):
    assert needle("inspect", "demo", "--against", "demo", "--json").json()["identical"]
    found = needle("inspect", ARCHIVES[2], "--against", ARCHIVES[3], "--json").json()
    assert {"name": "hada_p1", "file": None}.items() <= next(
        each for each in found["tensors"] if each["name"] == "hada_p1"
    ).items()
    needle("inspect", "demo", "--against", CHECKPOINTS[3]).assert_error(1, "demo.safetensors")


def test_an_adapter_goes_into_its_own_base_once(needle, tmp_path):
    (tmp_path / "data").write_text(jsonl(CASES[:4]))
    needle("finetune", "data", "-m", CHECKPOINTS[3], "-t", TOOLS_FILE, *ONE_EPOCH).ok()
    merge = ("--lora", "adapter.safetensors", "-o", "out.cact")
    other = (
        Model.load(CHECKPOINTS[3])
        .convert(lambda array: array * 0.5)
        .as_safetensors(tmp_path / "other")
    )
    needle("build", other, "--tokenizer", ARCHIVES[3], "-o", "other.cact").ok()
    for base in other, "other.cact":
        needle("build", base, *merge, "-q").assert_error(1, "was tuned from the checkpoint")
    needle("build", CHECKPOINTS[3], *merge[:2], "-o", "once.cact").ok()
    needle("build", "once.cact", *merge, "-q").assert_error(1, "already")

    pull(needle, CHECKPOINTS[3], "checkpoints/needle3.safetensors")
    needle("build", "once.cact", "--bare", "-o", "bare.cact").ok()
    pull(needle, tmp_path / "bare.cact", "needle3.cact")
    assert "is not the checkpoint of this archive" in needle("build", "needle3", "--bits", 3).stderr


def test_rounding_again_is_recorded(needle):
    needle("build", CHECKPOINTS[3], "--bits", 2).ok()
    assert "no more exact" in needle("build", "demo.cact", "--bits", 4, "-o", "wide.cact").stderr
    base, wide = (needle("inspect", name, "--json").json() for name in ("demo.cact", "wide.cact"))
    assert wide["origin"]["archive"] == base["digest"]
