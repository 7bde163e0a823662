"""A build for another processor or system, against the native one that NEEDLE_NATIVE_BIN names."""

import os
from pathlib import Path

import pytest
from chat import CASES, jsonl

CHECKPOINTS = [
    "apps/demo/gen2/demo.pkl",
    "apps/demo/gen3/demo.safetensors",
]


@pytest.fixture
def native(make_needle, tmp_path):
    if "NEEDLE_NATIVE_BIN" not in os.environ:
        pytest.skip("this is for scripts/test-aarch64 and test-windows")
    runner = make_needle(tmp_path)
    runner.binary = Path(os.environ["NEEDLE_NATIVE_BIN"]).resolve()
    return runner


@pytest.mark.parametrize("checkpoint", CHECKPOINTS)
@pytest.mark.parametrize("widths", ["default=4", "default=2,embedding=3,mhc=1.58"])
def test_an_archive_has_the_same_bytes(needle, native, project, tmp_path, checkpoint, widths):
    for runner, out in (needle, "here.cact"), (native, "native.cact"):
        runner("build", project / checkpoint, "--bits-map", widths, "--out", out).ok()
    assert (tmp_path / "here.cact").read_bytes() == (tmp_path / "native.cact").read_bytes()


@pytest.mark.parametrize("generation", [2, 3])
def test_a_demo_scores_as_it_does_natively(needle, native, demo, generation):
    model = ["--model", demo / f"gen{generation}/demo.cact", "--tools", demo / "tools.json"]
    cases = jsonl(CASES[:100])
    here, there = (
        runner("eval", "-", *model, "--json", stdin=cases, timeout=1200).json()["accuracy"]
        for runner in (needle, native)
    )
    assert here == pytest.approx(there, abs=0.01)
