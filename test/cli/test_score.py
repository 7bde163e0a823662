"""`needle score`, against the reference's logits and head outputs."""

import json
import shutil

import numpy as np
import pytest
from chat import ARCHIVES, BOS, CHECKPOINTS, LIGHT, compact, tokenizer
from model_files import DATA

DEMO = ("score", "--model", "demo")
HEADS = {"confidence_logit", "embedding", "router_logits"}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("name", ["gen2-plain", "gen2-odd", "gen3-plain", "gen3-odd"])
def test_reference_cases(needle, tmp_path, name, exact):
    facts = json.loads((DATA / f"cases/{name}.json").read_bytes())
    ids = facts["ids"]
    command = ("score", "--model", DATA / f"cases/{name}.cact", "--ids", compact(ids), "--json")
    command += ("--logits", "logits.npy", *["--exact"] * exact)
    for case in facts["scores"]:
        found = needle(*command, "--kv-window", case["kv-window"], "--sink", case["sink"]).json()
        logits, reference = (
            np.load(tmp_path / "logits.npy"),
            np.load(DATA / "cases" / case["logits"]),
        )
        assert (logits.shape, logits.dtype) == (reference.shape, np.float32)
        error = (logits - reference) / reference.std()
        assert np.abs(error).max() <= 1e-4 if exact else np.sqrt(np.mean(error**2)) <= 0.025

        rows = logits - np.logaddexp.reduce(logits.astype(float), axis=1, keepdims=True)
        expected = [row[i] if i < len(row) else None for row, i in zip(rows, ids[1:], strict=False)]
        assert found["logprobs"] == pytest.approx(expected, abs=1e-5)

    found = needle(*command, "--kv-window", 0).json()
    assert found.keys() & HEADS == facts["heads"].keys()
    for head, expected in facts["heads"].items():
        assert found[head] == pytest.approx(expected, abs=1e-4 if exact else 0.05)


def test_text_follows_bos_and_has_markers(needle):
    text = f"<|im_start|>user\n{LIGHT}"
    found = needle(*DEMO, "--text", text, "--json").json()
    ids = compact([BOS, *tokenizer(3).encode(text)])
    assert found == needle(*DEMO, "--ids", "-", "--json", stdin=ids).json()
    assert found["perplexity"] == pytest.approx(np.exp(-np.mean(found["logprobs"])))
    table = needle(*DEMO, "--text", text).ok().splitlines()
    assert len(table) == len(found["logprobs"]) + 2
    assert table[-1].startswith("perplexity: ")


def test_one_token_has_no_perplexity(needle):
    assert needle(*DEMO, "--ids", 2, "--json").json() == {"logprobs": [], "perplexity": None}


def test_the_table_has_none_for_an_id_that_cannot_be_written(needle, data):
    table = needle("score", "--model", data / "cases/gen3-odd.cact", "--ids", "2,790").ok()
    assert table.splitlines()[1] == '    790       none  ""'


def test_a_checkpoint_runs_unquantised(needle):
    command = ("score", "--text", LIGHT, "--json", "--model")
    found = needle(*command, CHECKPOINTS[3]).json()
    assert found == needle(*command, CHECKPOINTS[3], "--exact").json()
    assert found != needle(*command, ARCHIVES[3], "--exact").json()


def test_refusals(needle, tmp_path):
    needle(*DEMO).assert_error(2, "--text")
    needle(*DEMO, "--text", "").assert_error(2, "empty")
    needle(*DEMO, "--text", "a", "--ids", 2).assert_error(2)
    needle(*DEMO, "--ids", "2,x").assert_error(2, "'x'")
    needle(*DEMO, "--ids", "2,768").assert_error(1, "768")
    needle(*DEMO, "--ids", compact([2] * 5000), "--logits", "l.npy").assert_error(1, "5000")
    needle(*DEMO, "--ids", 2, "--logits", "absent/l.npy").assert_error(1, "absent/l.npy")
    assert list(tmp_path.iterdir()) == []
    model = shutil.copy(ARCHIVES[3], tmp_path)
    needle("score", "--model", model, "--ids", 2, "--logits", "demo.cact").assert_error(2, "input")
