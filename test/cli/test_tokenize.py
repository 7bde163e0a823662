"""`needle tokenize`. test_tokenizer_agreement.py tries the tokenizer itself on far more text."""

import pytest
from chat import ARCHIVES, ENCODINGS, compact, tokenizer

DEMO = ("tokenize", "--model", "demo")
# Each means something else to some version of CLI11.
NOT_LISTS = ["[a,b]", "[[aa]]", "[[]]", "[a] ", "{}", "%%"]


@pytest.mark.parametrize(
    "text", ["", " two  spaces ", "<think>a\nb</think>", "日本 😀", *NOT_LISTS]
)
@pytest.mark.parametrize("generation", [2, 3])
def test_there_and_back(needle, generation, text):
    command = ("tokenize", "--model", ARCHIVES[generation])
    ids = tokenizer(generation).encode(text)
    assert needle(*command, text).json() == ids
    for spelling in (compact(ids), ",".join(map(str, ids))):
        assert needle(*command, "--decode", spelling).ok() == text + "\n"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_standard_input(needle, encoding):
    assert needle(*DEMO, "-", stdin="café\r\n".encode(encoding)).json() == tokenizer(3).encode(
        "café"
    )


def test_text_may_look_like_a_flag(needle):
    assert needle(*DEMO, "--", "--json").json() == tokenizer(3).encode("--json")


def test_half_a_character_is_replaced(needle):
    assert needle(*DEMO, "--decode", tokenizer(3).piece_to_id("<0xE6>")).ok() == "\ufffd\n"


def test_refusals(needle):
    needle(*DEMO).assert_error(2)
    needle(*DEMO, "a", "--decode", "5").assert_error(2)
    for ids in ("5,,6", "-1", "1.5", "five", "9" * 30):
        needle(*DEMO, f"--decode={ids}").assert_error(2, "--decode")
    needle(*DEMO, "--decode", "768").assert_error(1, "768", "0 to 767")
