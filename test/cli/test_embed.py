"""`needle embed`."""

import json

import numpy as np
import pytest
from chat import ARCHIVES, ENCODINGS, LIGHT, WITH_HEADS
from model_files import DATA, Model

EMBED = ("embed", "--model", WITH_HEADS[3])


def vectors(result):
    return [json.loads(line) for line in result.ok().splitlines()]


@pytest.mark.parametrize("generation", [2, 3])
def test_is_the_heads_output(needle, generation):
    model, texts = ("--model", WITH_HEADS[generation]), [LIGHT, "[a,b]", "[]", "%%", "{}", "日本"]
    for text, vector in zip(texts, vectors(needle("embed", *model, *texts)), strict=True):
        assert vector == needle("score", *model, "--text", text, "--json").json()["embedding"]
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_flags_may_follow_the_texts(needle):
    assert vectors(needle("embed", "a", "b", *EMBED[1:])) == vectors(needle(*EMBED, "a", "b"))


def test_marker_text_stays_text(needle):
    scored = needle("score", *EMBED[1:], "--text", "<think>", "--json").json()
    assert needle(*EMBED, "<think>").json() != scored["embedding"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_lines_of_standard_input(needle, encoding):
    found = vectors(needle(*EMBED, stdin="one\r\n\r\ncafé".encode(encoding)))
    assert found == vectors(needle(*EMBED, "one", "", "café"))
    assert len(found) == 3


def test_generation_3_falls_back_on_the_confidence_head(needle, tmp_path):
    model = Model.load(DATA / "cases/gen3-plain.safetensors")
    model.arrays = {k: v for k, v in model.arrays.items() if not k.startswith("embedding_head")}
    flags = ("--tokenizer", DATA / "tokenizers/gen3-768.model")
    vector = needle("embed", LIGHT, "--model", model.as_pickle(tmp_path / "m.pkl"), *flags).json()
    assert len(vector) % model.config["d_model"] == 0
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_refusals(needle):
    needle("embed", "--model", ARCHIVES[2], LIGHT).assert_error(1, ARCHIVES[2], "embedding head")
    needle(*EMBED).assert_error(2, "empty")
    needle(*EMBED, "a", "-", stdin="b").assert_error(2, "standard input")
    needle(*EMBED, "é" * 3000).assert_error(1, "text 1", "4096")
    needle(*EMBED, stdin=b"caf\xe9 au lait\n").assert_error(1, "line 1")
