"""A request that is longer than the window, which is 256 positions in the demo."""

import pytest
from chat import LIGHT, LIGHT_CALLS, ask, batch, repeatable

LONG = LIGHT + ", please" * 150


@pytest.mark.parametrize("flags", [(), ("--chunk", 7, "--threads", 2), ("--chunk", 1)])
def test_all_of_it_stays_in_view(needle, flags):
    unlimited = ask(needle, LONG, "--kv-window", 0, code=None)
    assert unlimited["prompt_tokens"] > ask(needle, LIGHT)["prompt_tokens"] + 256
    assert unlimited["logprobs"] != ask(needle, LONG, "--kv-window", 256, code=None)["logprobs"]
    assert repeatable(ask(needle, LONG, *flags, code=None)) == repeatable(unlimited)
    rows = [{"query": LIGHT}, {"query": LONG}]
    assert repeatable(batch(needle, rows, *flags, code=None)[1]) == repeatable(unlimited)


def test_a_window_that_is_given_is_kept_and_the_loss_is_reported(needle):
    request, flags = f"{LIGHT} " * 16, ("--kv-window", 64)
    envelope = ask(needle, request, *flags, code=3)
    assert {each["reason"] for each in envelope["withheld"]} == {"request_too_long"}
    unguarded = needle("generate", "-m", "demo", request, *flags, "--guard", "off")
    assert "set_light" in unguarded.ok()
    assert "had left the model's window" in unguarded.stderr

    short = ask(needle, LIGHT, *flags)
    assert (short["function_calls"], short["warnings"]) == (LIGHT_CALLS, [])
    assert "window" not in str(
        ask(needle, request, *flags, "--sink", "0-2000", code=None)["warnings"]
    )
