"""`needle generate`: one request, its envelope, its input and its exit code."""

import json
import math
import os

import jsonschema
import pytest
from chat import (
    ARCHIVES,
    CALL,
    CALL_END,
    CASES,
    CHECKPOINTS,
    ENCODINGS,
    LIGHT,
    LIGHT_CALLS,
    THINK,
    THINK_END,
    TOOLS,
    TOOLS_FILE,
    WITH_HEADS,
    ask,
    compact,
    repeatable,
    show_prompt,
    tokenizer,
    tool,
)

DEMO = ("generate", "--model", "demo")
LIGHT_LINE = compact(LIGHT_CALLS) + "\n"
KEYS = """type success error error_code reason function_calls suppressed_calls reasoning confidence
prefill_tps decode_tps peak_ram_mb validation text token_ids logprobs prompt_tokens finish_reason
tools_offered warnings withheld corrected reply""".split()


def score_answer(needle, envelope, *flags, model):
    """`needle score` of the prompt for LIGHT and its answer, with the prefix pinned."""
    prompt = show_prompt(needle, LIGHT, "--tools", TOOLS_FILE, model=model)["ids"]
    ids, prefix = compact(prompt + envelope["token_ids"]), f"0-{prompt.index(9)}"
    return needle(
        "score", "--model", model, "--ids", ids, "--sink", prefix, "--json", *flags
    ).json()


def test_needs_no_files(needle):
    result = needle("generate", "--prompt", LIGHT)
    assert result.ok() == LIGHT_LINE
    assert "toy that knows five tools" in result.stderr
    assert needle("generate", "--prompt", LIGHT, "-q").stderr == ""


@pytest.mark.parametrize("model", [*ARCHIVES.values(), *CHECKPOINTS.values()], ids=lambda p: p.name)
def test_envelope(needle, model):
    found = ask(needle, LIGHT, "--tools", TOOLS_FILE, model=model)
    assert list(found) == KEYS
    expected = {"type": "call", "success": True, "error": None, "error_code": None, "reason": None}
    expected |= {"function_calls": LIGHT_CALLS, "suppressed_calls": [], "warnings": []}
    expected |= {"reasoning": "use set_light", "finish_reason": "stop"}
    expected |= {"validation": {"ungrounded": [], "negation": False}}
    expected |= {"tools_offered": [each["name"] for each in TOOLS]}
    assert {key: found[key] for key in expected} == expected
    assert found["text"].endswith(f"</think>\n<tool_call>{compact(LIGHT_CALLS)}</tool_call>")
    assert len(found["logprobs"]) == len(found["token_ids"])
    assert min(found["prefill_tps"], found["decode_tps"], found["peak_ram_mb"]) > 0


@pytest.mark.parametrize("flags", [(), ("--kv-window", 6), ("--exact",)])
@pytest.mark.parametrize("model", [ARCHIVES[2], WITH_HEADS[3]], ids=["trained", "random"])
def test_logprobs_are_the_models_own(needle, model, flags):
    request = ("--tools", TOOLS_FILE, "--max-new-tokens", 80, *flags)
    found = ask(needle, LIGHT, *request, model=model, code=None)
    scored = score_answer(needle, found, *flags, model=model)["logprobs"]
    expected = scored[found["prompt_tokens"] - 1 :]
    assert found["logprobs"] == pytest.approx(expected, abs=1e-4 * ("--exact" in flags), rel=0)


def test_threads_and_chunks_change_nothing(needle):
    runs = [(), ("--threads", 3), ("--chunk", 1), ("--chunk", 7, "--threads", 2)]
    first, *rest = (repeatable(ask(needle, LIGHT, *flags)) for flags in runs)
    assert rest == [first] * 3


def test_declining_is_done(needle):
    assert needle(*DEMO, "--prompt", "tell me a joke").ok() == "[]\n"
    found = ask(needle, "tell me a joke")
    assert (found["type"], found["success"], found["function_calls"]) == ("call", True, [])


@pytest.mark.parametrize("budget", [1, 2, 5, 12])
def test_truncated(needle, budget):
    found = ask(needle, LIGHT, "--max-new-tokens", budget, code=3)
    assert (found["success"], found["function_calls"]) == (False, [])
    assert (found["error_code"], found["reason"]) == ("truncated", "runtime_failure")
    assert found["finish_reason"] == "length"
    assert len(found["token_ids"]) == len(found["logprobs"]) == budget
    needle(*DEMO, "--prompt", LIGHT, "--max-new-tokens", budget).assert_error(3, "truncated")


def test_a_budget_that_just_suffices(needle):
    flags = ("--think", "off", "--guard", "off")  # without its reasoning, the demo errs
    budget = len(ask(needle, LIGHT, *flags)["token_ids"])
    assert ask(needle, LIGHT, *flags, "--max-new-tokens", budget)["success"]
    ask(needle, LIGHT, *flags, "--max-new-tokens", budget - 1, code=3)
    assert ask(needle, LIGHT, "--max-new-tokens", 10**9)["function_calls"] == LIGHT_CALLS


@pytest.mark.parametrize("generation", [2, 3])
def test_think(needle, generation):
    flags = ("--tools", TOOLS_FILE, "--max-new-tokens", 80, "--think")
    on, off = (
        ask(needle, LIGHT, *flags, think, model=WITH_HEADS[generation], code=None)
        for think in ("on", "off")
    )
    assert (off["token_ids"][0], off["reasoning"]) == (CALL, None)
    assert on["token_ids"][0] == THINK
    assert on["token_ids"].index(THINK_END) <= 40


def test_without_the_grammar_it_prints_text_and_is_done(needle):
    flags = ("--prompt", LIGHT, "--no-grammar")
    assert needle(*DEMO, *flags).ok() == ask(needle, LIGHT)["text"] + "\n"
    assert needle(*DEMO, *flags, "--max-new-tokens", 2).ok() == "<think>\n\n"
    assert ask(needle, LIGHT, "--no-grammar")["function_calls"] == LIGHT_CALLS


def test_an_invalid_call_is_never_returned(needle):
    tools = json.loads(compact(TOOLS).replace('"maximum":180', '"maximum":100'))
    flags = ("set a timer for 150 minutes", "--tools", compact(tools))
    free = ask(needle, *flags, "--no-grammar")
    assert (free["error_code"], free["function_calls"]) == ("malformed", [])
    [call] = ask(needle, *flags, "--guard", "off")["function_calls"]
    assert call["arguments"]["minutes"] <= 100


@pytest.mark.parametrize("generation", [2, 3])
def test_random_weights_keep_to_the_schema(needle, generation):
    tools = [tool("pick", n={"type": "integer", "minimum": 3, "maximum": 9}, e={"enum": ["é", 1]})]
    flags = ("--tools", compact(tools), "--temperature", 3, "--think", "off", "--guard", "off")
    model = WITH_HEADS[generation]
    envelopes = [ask(needle, "hi", *flags, "--seed", i, model=model, code=None) for i in range(12)]
    assert {each["error_code"] for each in envelopes} <= {None, "truncated"}
    calls = [call for each in envelopes for call in each["function_calls"]]
    assert calls
    for call in calls:
        jsonschema.validate(call["arguments"], tools[0]["parameters"])


def test_raw_text_streams_whole_characters(needle):
    flags = ("--raw", "--temperature", 50, "--seed", 3, "--max-new-tokens", 200)
    found = ask(needle, "hello", *flags)
    assert "\ufffd" in found["text"]
    assert needle(*DEMO, "--prompt", "hello", *flags).ok() == found["text"] + "\n"
    assert (found["type"], found["success"], found["validation"]) == ("respond", True, None)


def test_no_tools_earns_a_note(needle):
    flags = ("generate", "--model", ARCHIVES[3], "--prompt", LIGHT, "--max-new-tokens", 8)
    plain, raw = needle(*flags), needle(*flags, "--raw")
    assert plain.ok() == raw.ok()
    assert ("no tools" in plain.stderr, raw.stderr) == (True, "")


@pytest.mark.parametrize(
    "flag", ["--system=x", "--think=on", "--max-tools=1", "--min-confidence=1", "--prefix-cache=c"]
)
def test_flags_for_tools_earn_a_warning_without_any(needle, flag):
    result = needle(*DEMO, "--prompt", LIGHT, "--raw", "--max-new-tokens", 1, flag)
    result.ok()
    assert result.stderr == f"needle: warning: {flag.split('=')[0]} has no effect without tools\n"


def test_seeds(needle):
    def draw(*flags):
        return ask(needle, "hi", "--raw", "--max-new-tokens", 30, *flags)["token_ids"]

    hot = ("--temperature", 5)
    assert draw(*hot, "--seed", 0) == draw(*hot, "--seed", 0, "--threads", 2)
    assert draw(*hot, "--seed", 0) != draw(*hot, "--seed", 2**32)
    assert draw(*hot) != draw(*hot)
    assert draw() == draw(*hot, "--top-k", 1) == draw(*hot, "--top-p", 1e-9)


def test_schema(needle):
    weather = TOOLS[2]["parameters"]
    flags = ("--schema", compact({"title": "get_weather"} | weather))
    both = "weather in Paris and weather in Rome"
    assert needle(*DEMO, "--prompt", both, *flags, "--max-new-tokens", 900).json() == {
        "city": "Paris"
    }
    assert needle(*DEMO, "--prompt", "tell me a joke", *flags).ok(3) == "null\n"
    unnamed = ask(needle, LIGHT, "--schema", compact(weather), code=None)
    assert unnamed["tools_offered"] == ["extract"]
    needle(*DEMO, "--prompt", LIGHT, "--schema", '{"type":"array"}').assert_error(1, "object")


def test_confidence_is_the_least_probability_in_the_call(needle):
    found = ask(needle, "text Zarvo that the quiche is ready", "--no-grammar")
    ids = found["token_ids"]
    least = min(found["logprobs"][ids.index(CALL) + 1 : ids.index(CALL_END) + 1])
    assert found["confidence"] == pytest.approx(math.exp(least), rel=1e-5)


@pytest.mark.parametrize("generation", [2, 3])
def test_a_confidence_head_reads_the_whole_conversation(needle, generation):
    # The call block has only just opened, so its least probability is 1.
    model = WITH_HEADS[generation]
    found = ask(
        needle,
        LIGHT,
        "--tools",
        TOOLS_FILE,
        "--max-new-tokens",
        1,
        "--think",
        "off",
        model=model,
        code=3,
    )
    logit = score_answer(needle, found, model=model)["confidence_logit"]
    assert found["confidence"] == pytest.approx(1 / (1 + math.exp(-logit)), rel=1e-6)


def test_min_confidence(needle):
    confidence = ask(needle, LIGHT)["confidence"]
    assert ask(needle, LIGHT, "--min-confidence", confidence)["function_calls"] == LIGHT_CALLS
    found = ask(needle, LIGHT, "--min-confidence", math.nextafter(confidence, 1), code=3)
    assert (found["function_calls"], found["suppressed_calls"]) == ([], LIGHT_CALLS)
    assert found["success"]
    ask(needle, "tell me a joke", "--min-confidence", 1)
    assert f"of {confidence}:" in needle(*DEMO, "--prompt", LIGHT, "--min-confidence", 1).stderr


@pytest.mark.parametrize(
    ("query", "ungrounded", "negation"),
    [
        ("wake me at 7 pm", [], False),
        ("alarm at 19:30 on weekdays", [], False),
        ("Don’t turn on the kitchen light", [], True),
    ],
)
def test_validation(needle, query, ungrounded, negation):
    assert ask(needle, query)["validation"] == {"ungrounded": ungrounded, "negation": negation}


def test_context_overflow(needle):
    long = "é" * 3000
    found = ask(needle, long, code=1)
    assert (list(found), found["error_code"], found["success"]) == (KEYS, "context_overflow", False)
    needle(*DEMO, "--prompt", long).assert_error(1, "tokens", "positions")
    needle(*DEMO, "--raw", stdin="word " * 4_000_000).assert_error(1, "positions")


def test_the_last_positions(needle):
    spare = 2048 - 1 - len(tokenizer(2).encode("\x01"))
    flags = ("--raw", "--kv-window", 8)
    found = ask(needle, "\x01" * spare, *flags, model=WITH_HEADS[2])
    assert (found["prompt_tokens"], len(found["token_ids"])) == (2047, 1)
    assert "left room for 1 new" in found["warnings"][0]
    assert "2048" in ask(needle, "\x01" * (spare + 1), *flags, model=WITH_HEADS[2], code=1)["error"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_as_people_save_it(needle, tmp_path, encoding):
    (tmp_path / "tools").write_bytes(
        json.dumps(TOOLS, indent=2).replace("\n", "\r\n").encode(encoding)
    )
    query = CASES[1]["query"]
    found = needle(*DEMO, "--tools", "tools", "--json", stdin=f"{query}\r\n".encode(encoding))
    assert repeatable(found.json()) == repeatable(ask(needle, query))


def test_standard_input(needle):
    assert needle(*DEMO, "--raw", "--show-prompt", stdin="a\r\nb\n\n").ok() == "a\r\nb\n"
    assert needle(*DEMO, "--prompt", LIGHT, "--tools", "-", stdin=compact(TOOLS)).ok() == LIGHT_LINE
    flags = ("--model", "-", "--tools", TOOLS_FILE, "--prompt", LIGHT)
    assert needle("generate", *flags, stdin=ARCHIVES[2].read_bytes()).ok() == LIGHT_LINE
    needle(*DEMO, stdin=b"caf\xe9 au lait").assert_error(1, "standard input", "line 1")


@pytest.mark.parametrize(
    ("flags", "stdin"),
    [
        ((), ""),
        ((), "\n"),
        (("--prompt", ""), LIGHT),
        (("--tools", "-"), LIGHT),
        (("--batch", "-", "--schema", "-"), LIGHT),
        (("--batch", "-", "--prompt", "x"), LIGHT),
        (("--raw", "--tools", "[]"), LIGHT),
        (("--schema", "{}", "--tools", "[]"), LIGHT),
        (("--think", "maybe"), LIGHT),
        (("--temperature", "-1"), LIGHT),
        (("--temperature", "nan"), LIGHT),
        (("--top-p", "1.5"), LIGHT),
        (("--max-new-tokens", "-1"), LIGHT),
        (("--max-tools", "0"), LIGHT),
        (("--threads", "0"), LIGHT),
        (("--kernels", "abacus"), LIGHT),
        (("--sink", "5-2"), LIGHT),
        (("--layers", "1"), LIGHT),
    ],
)
def test_bad_usage(needle, flags, stdin):
    needle(*DEMO, *flags, stdin=stdin).assert_error(2)


@pytest.mark.parametrize("tools", ["absent.json", "[{", '[{"description":"no name"}]'])
def test_bad_tools(needle, tools):
    needle(*DEMO, "--prompt", LIGHT, "--tools", tools).assert_error(1)
    assert ask(needle, LIGHT, "--tools", tools, code=1)["error_code"] == "bad_request"


@pytest.mark.parametrize("flags", [(), ("--raw",), ("--json",)])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(needle, flags):
    reading, writing = os.pipe()
    os.close(reading)
    result = needle(*DEMO, "--prompt", LIGHT, *flags, stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, "")
    with open("/dev/full", "wb") as full:
        needle(*DEMO, "--prompt", LIGHT, *flags, stdout=full).assert_error(1, "standard output")


def test_a_large_budget_is_a_ceiling_and_drops_no_more_tools(needle):
    tools = [{"name": f"tool_{i}", "description": "the light " * 150} for i in range(5)]
    request = ["generate", "--model", "demo", "--tools", json.dumps(tools), "--prompt", "hello"]
    usual = needle(*request, "--max-new-tokens", 256, "--show-prompt", "--json").json()
    huge = needle(*request, "--max-new-tokens", 100_000, "--show-prompt", "--json").json()
    assert huge == usual
    assert 1100 < len(huge["ids"]) <= 2048 - 256
