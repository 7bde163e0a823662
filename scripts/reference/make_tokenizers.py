"""Trains SentencePiece models with upstream's special ids, as FOLDER/genG-PIECES.model.

oracle --script make_tokenizers.py GENERATION FOLDER [CALLS.jsonl...]

It makes those of 288 and 768 pieces, and one of 8,192 from the queries and tools of any files.
"""

import io
import json
import random
import sys
from pathlib import Path

import demo_data
import sentencepiece
from upstream import Upstream, load_upstream

DEMO_PIECES = 768


def train(up: Upstream, text: list[str], pieces: int, whole_words: bool = True) -> bytes:
    """A BPE model with no dummy prefix. Unless `whole_words`, a piece may span words and marks."""
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=proto,
        model_type="bpe",
        vocab_size=pieces,
        byte_fallback=True,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        user_defined_symbols=up.tokenizer.CHAT_MARKERS,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        add_dummy_prefix=False,
        split_by_unicode_script=whole_words,
        split_by_whitespace=whole_words,
        split_digits=True,
        max_sentencepiece_length=32,
        character_coverage=1.0,
        minloglevel=2,
        num_threads=1,
    )
    return proto.getvalue()


def for_generation(proto: bytes, generation: int) -> bytes:
    """Generation 2 always has a dummy prefix. A repeated protobuf field overrides the first."""
    return proto + (b"\x1a\x02\x18\x01" if generation == 2 else b"")


def train_for_demo(up: Upstream, rng: random.Random) -> bytes:
    """Tool lists merge into long pieces, which keeps the prefix short. Requests split at spaces."""
    text = [demo_data.compact(tool) for tool in demo_data.TOOLS] * 400
    for _ in range(1500):
        query, calls = demo_data.request(rng, demo_data.TOOLS)
        text += [" " + word for word in query.split() if word.islower()]
        text += [
            f'{{"name":"{c["name"]}","arguments":{{"{next(iter(c["arguments"]))}":' for c in calls
        ]
        text += [f'","{key}":' for c in calls for key in list(c["arguments"])[1:]]
    text += ["user", "assistant", "use", "no tool fits", "".join(map(chr, range(33, 127)))] * 300
    return train(up, text, DEMO_PIECES, whole_words=False)


def corpus_text(paths: list[Path]) -> list[str]:
    lines = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    tools = [demo_data.compact(tool) for line in lines for tool in line["tools"]]
    return [line["query"] for line in lines] + tools


def main(generation: int, folder: Path, corpora: list[Path]) -> None:
    up = load_upstream(generation)
    models = {
        288: train(up, ["the rain in the east is not here"], 288),  # for long cases' small logits
        DEMO_PIECES: train_for_demo(up, random.Random(generation)),
    }
    if corpora:
        models[8192] = train(up, corpus_text(corpora), 8192)
    for pieces, proto in models.items():
        (folder / f"gen{generation}-{pieces}.model").write_bytes(for_generation(proto, generation))


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
