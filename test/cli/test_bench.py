"""`needle bench` reports what it ran. No test depends on how fast that was."""

import pytest
from chat import ARCHIVES, CHECKPOINTS

SHORT = ("bench", "--prompt-tokens", 20, "--new-tokens", 4)


@pytest.mark.parametrize("model", ["demo", ARCHIVES[2], CHECKPOINTS[3]], ids=["3", "2", "float"])
def test_report(needle, model):
    found = needle(*SHORT, "--model", model, "--threads", 2, "--batch", 3, "--json").json()
    assert min(found[key] for key in ("load_ms", "prefill_tps", "decode_tps", "peak_ram_mb")) > 0
    assert (found["threads"], found["batch"]) == (2, 3)
    assert found["exact"] == (model == CHECKPOINTS[3])


def test_every_kernel_set_that_version_lists(needle):
    names = needle("--version").ok().split("kernels:")[1].replace(",", " ").split()
    assert "scalar" in names
    for name in names:
        assert needle(*SHORT, "--kernels", name, "--json").json()["kernels"] == name


def test_defaults(needle):
    text = needle("bench").ok()
    assert all(word in text for word in ("prefill", "decode", "tokens/s", "MiB"))


def test_refusals(needle):
    needle("bench", "--model", "demo", "--prompt-tokens", 9000).assert_error(1, "9064", "positions")
    needle("bench", "--new-tokens", 0).assert_error(2, "--new-tokens")
