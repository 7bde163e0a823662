"""The tokenizer that `needle build` stores, against the SentencePiece library."""

import json
import random
import subprocess

import numpy as np
import pytest
import sentencepiece
from model_files import DATA, TINY, Model

FRAGMENTS = [
    *("<think>", "</think>", "<|im_start|>", "<context>", "<tools", "<s>", "<unk>", "<0x41>"),
    *(" ", "  ", "\n", "\r", "\t", "▁", "é", "\u0301", "😀", "日本", "\ufffd"),
    *("the", "light", "a", '"', ":", "12"),
]


@pytest.fixture(params=["gen2-768", "gen2-8192", "gen3-768", "gen3-8192"])
def assert_agreement(request, needle, tmp_path):
    program = needle.binary.parents[1] / "test/bin/encode_texts"
    if not program.is_file():
        pytest.skip(f"{program} has not been built")
    tokenizer = DATA / f"tokenizers/{request.param}.model"
    library = sentencepiece.SentencePieceProcessor(str(tokenizer))

    model = Model.load(TINY[int(request.param[3])])
    model.config["vocab_size"] = library.vocab_size()
    model.arrays["embedding/embedding"] = np.zeros((library.vocab_size(), 16), "f2")
    needle("build", model.as_pickle(tmp_path / "model.pkl"), "--tokenizer", tokenizer).ok()

    def check(texts):
        given = "".join(f"{text}\0" for text in texts).encode()
        lines = subprocess.check_output(
            [program, tmp_path / "model.cact"], input=given
        ).splitlines()
        for text, line, expected in zip(texts, lines, library.encode(texts), strict=True):
            assert [int(word) for word in line.split()] == expected, text

    return check


def test_awkward_texts(assert_agreement):
    rng = random.Random(1)
    assert_agreement(["".join(rng.choices(FRAGMENTS, k=i % 12)) for i in range(3000)])


def test_corpora(assert_agreement, shared):
    texts = {path.read_text() for path in (shared / "corpora/catalogues").glob("*.json")}
    for path in (shared / "corpora").glob("toolcalls-*.jsonl"):
        for row in map(json.loads, path.read_bytes().splitlines()):
            tools = json.dumps(row["tools"], separators=(",", ":"), ensure_ascii=False)
            texts |= {row["query"], tools}
    assert len(texts) > 1000
    assert_agreement(sorted(texts))
