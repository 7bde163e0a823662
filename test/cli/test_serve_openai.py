"""The /v1 routes, through OpenAI's own client."""

import json

import openai
import pydantic
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from server import CHAT, LIGHT, LIGHT_CALL, serving, user

BOTH = "turn on the kitchen light and set a timer for 5 minutes"
TIMER_CALL = {"name": "set_timer", "arguments": {"minutes": 5}}
ASKED = {
    "role": "assistant",
    "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}


@pytest.fixture(scope="module")
def server(make_needle):
    with serving(make_needle(), "--model", "demo") as server:
        yield server


@pytest.fixture(scope="module")
def tools(demo):
    listed = json.loads((demo / "tools.json").read_text())
    return [{"type": "function", "function": tool} for tool in listed]


@pytest.fixture(params=["whole", "streamed"])
def chat(request, server, tools):
    """Returns the completion, which the client puts together if it was streamed."""

    def ask(messages, **options):
        messages = [user(messages)] if isinstance(messages, str) else messages
        options = {"model": "any", "messages": messages, "tools": tools} | options
        if request.param == "whole":
            return client.chat.completions.create(**options)
        state = ChatCompletionStreamState()
        options |= {"stream": True, "stream_options": {"include_usage": True}}
        for chunk in client.chat.completions.create(**options):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot

    with server.openai() as client:
        yield ask


def calls_in(completion):
    return [
        {"name": call.function.name, "arguments": json.loads(call.function.arguments)}
        for call in completion.choices[0].message.tool_calls or []
    ]


def test_a_tool_round_trip_is_the_conversation_that_complete_holds(chat, server):
    server.post("/reset").ok()
    held = [server.post("/complete", {"input": text}).ok() for text in (BOTH, '[{"ok":true},"ok"]')]

    first = chat(BOTH)
    message = first.choices[0].message
    assert calls_in(first) == [LIGHT_CALL, TIMER_CALL]
    assert (first.choices[0].finish_reason, message.content) == ("tool_calls", None)
    assert message.reasoning_content == held[0]["reasoning"]

    light, timer = (call.id for call in message.tool_calls)
    results = [
        {"role": "tool", "tool_call_id": timer, "content": [{"type": "text", "text": "ok"}]},
        {"role": "tool", "tool_call_id": light, "content": '{"ok": true}'},
    ]
    second = chat([user(BOTH), message, *results])
    assert (second.choices[0].finish_reason, second.choices[0].message.content) == ("stop", "Done.")
    for completion, envelope in zip((first, second), held, strict=True):
        usage = completion.usage
        assert usage.prompt_tokens == envelope["prompt_tokens"]
        assert usage.completion_tokens == len(envelope["token_ids"])
        assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens

    later = [user(BOTH), message, *results, second.choices[0].message, user(LIGHT)]
    assert calls_in(chat(later)) == [LIGHT_CALL]


def test_tool_choice(chat):
    declined = chat("tell me a joke").choices[0]
    assert (declined.finish_reason, declined.message.content) == ("stop", "")
    assert not declined.message.tool_calls
    assert calls_in(chat("tell me a joke", tool_choice="required"))
    assert not calls_in(chat("don't turn on the kitchen light", tool_choice="required"))
    assert not calls_in(chat(LIGHT, tool_choice="none", max_tokens=40))
    named = chat(BOTH, tool_choice={"type": "function", "function": {"name": "set_timer"}})
    assert [call["name"] for call in calls_in(named)] == ["set_timer"]
    assert calls_in(chat(BOTH, parallel_tool_calls=False)) == [LIGHT_CALL]


def test_parts_system_text_and_the_servers_own_tools(chat, needle):
    system = "date: 2026-01-05 Mon 10:00"
    messages = [{"role": "developer", "content": system}, user([{"type": "text", "text": LIGHT}])]
    completion = chat(messages, tools=openai.omit, n=1, frequency_penalty=0.0, user="u", stop=None)
    alone = needle("generate", "--prompt", LIGHT, "--system", system, "--json").json()
    assert calls_in(completion) == [LIGHT_CALL]
    assert completion.usage.prompt_tokens == alone["prompt_tokens"]


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_a_call_that_is_cut_short_is_withheld(chat, name):
    completion = chat(BOTH, **{name: 8})
    assert (completion.choices[0].finish_reason, calls_in(completion)) == ("length", [])
    assert completion.usage.completion_tokens == 8


def test_a_call_that_fails_validation_is_never_sent(server, tools):
    """Decoding does not enforce `not` here, so only the last check can stop the call."""
    light = json.loads(json.dumps(tools[0]))
    light["function"]["parameters"]["not"] = {"properties": {"on": {"type": "boolean"}}}
    options = {"model": "any", "messages": [user(LIGHT)], "tools": [light]}
    create = server.openai().chat.completions.create
    with pytest.raises(openai.UnprocessableEntityError, match="malformed"):
        create(**options, tool_choice="required")
    with pytest.raises(openai.APIError, match="malformed"):
        for chunk in create(**options, tool_choice="required", stream=True):
            assert not chunk.choices[0].delta.tool_calls


def test_sampling_is_that_of_generate(chat, needle):
    def reasoning(**options):
        return chat("qz", **options).choices[0].message.reasoning_content

    flags = ("--temperature", 2, "--top-p", 0.999, "--json", "--prompt", "qz")
    drawn = [reasoning(temperature=2, top_p=0.999, seed=seed) for seed in range(6)]
    for seed, text in enumerate(drawn):
        assert text == json.loads(needle("generate", *flags, "--seed", seed).stdout)["reasoning"]
    assert len(set(drawn)) > 1


def test_response_format(chat, tools):
    timer = tools[1]["function"]
    shape = {
        "name": "set_timer",
        "description": timer["description"],
        "schema": timer["parameters"],
    }
    schema = {"type": "json_schema", "json_schema": shape}
    for offered in (openai.omit, tools[:1]):
        choice = chat("set a timer for 5 minutes", tools=offered, response_format=schema).choices[0]
        assert (choice.finish_reason, choice.message.content) == ("stop", '{"minutes":5}')
    assert calls_in(chat(LIGHT, tools=tools[:1], response_format=schema)) == [LIGHT_CALL]

    anything = chat(LIGHT, tools=openai.omit, response_format={"type": "json_object"})
    assert isinstance(json.loads(anything.choices[0].message.content), dict)


def test_parse_into_a_class(server):
    class Switch(pydantic.BaseModel):
        on: bool

    def parse(**options):
        completions = server.openai().chat.completions
        asked = {"model": "any", "messages": [user(LIGHT)], "response_format": Switch}
        return completions.parse(**asked, **options).choices[0].message

    declined = parse()  # the toy knows no such tool
    assert (declined.parsed, declined.refusal is None) == (None, False)
    assert isinstance(parse(extra_body={"guard": "off"}).parsed, Switch)


def test_a_system_text_that_crowds_out_the_request_is_left_out(server):
    for words in 800, 30_000:
        system = {"role": "system", "content": "x y z " * words}
        answer = server.post(CHAT, {"messages": [system, user(LIGHT)]}).ok()
        assert answer["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "set_light"
        assert "system text was left out" in answer["needle"]["warnings"][0]


def test_overflow_has_its_status_even_when_streamed(chat):
    with pytest.raises(openai.BadRequestError) as caught:
        chat("x y " * 9000)
    assert caught.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    ("change", "param"),
    [
        ({"n": 2}, "n"),
        ({"stop": ["x"] * 65}, "stop"),
        ({"stop": "x" * 1025}, "stop"),
        ({"top_logprobs": 21}, "top_logprobs"),
        ({"min_confidence": 2}, "min_confidence"),
        ({"functions": [{"name": "f"}]}, "functions"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": "1"}, "top_p"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": 5, "max_completion_tokens": 6}, "max_tokens"),
        ({"tool_choice": "any"}, "tool_choice"),
        ({"tool_choice": "required", "tools": []}, "tool_choice"),
        ({"tool_choice": {"function": {"name": "x"}}}, "tool_choice.function.name"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"tools": [{"name": "f", "parameters": {"$ref": "#/absent"}}]}, "tools"),
        ({"response_format": {"type": "xml"}}, "response_format.type"),
        ({"messages": None}, "messages"),
        ({"messages": []}, "messages"),
        ({"messages": [5]}, "messages[0]"),
        ({"messages": [{"role": "king"}]}, "messages[0].role"),
        ({"messages": [user([{"type": "image_url"}])]}, "messages[0].content[0].type"),
        ({"messages": [user("a"), {"role": "assistant", "content": "b"}]}, "messages"),
    ],
)
def test_what_cannot_be_honoured_is_refused(server, change, param):
    error = server.post(CHAT, {"messages": [user(LIGHT)]} | change).ok(400)["error"]
    assert (error["type"], error["param"]) == ("invalid_request_error", param)
    assert error["message"].startswith(param + ": ")


def after_a_call(result="ok", arguments=LIGHT_CALL["arguments"], result_id="a"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": "a", "type": "function", "function": {"name": "set_light", "arguments": text}}
    return [
        user(LIGHT),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": result_id, "content": result},
    ]


@pytest.mark.parametrize(
    ("stop", "content"), [("ne", "Do"), (["x", "e.", "one"], "D"), ("e.!", "Done."), ("", "Done.")]
)
def test_stop_cuts_prose_and_no_call(chat, stop, content):
    choice = chat(after_a_call(), stop=stop).choices[0]
    assert (choice.message.content, choice.finish_reason) == (content, "stop")
    assert calls_in(chat(LIGHT, stop=["kitchen", '"'])) == [LIGHT_CALL]


def test_logprobs_are_those_of_generate(chat, needle):
    envelope = needle("generate", "--prompt", LIGHT, "--json").json()
    entries = chat(LIGHT, logprobs=True, top_logprobs=3).choices[0].logprobs.content
    assert [entry.logprob for entry in entries] == envelope["logprobs"]
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == envelope["text"]
    for entry in entries:
        top = [each.logprob for each in entry.top_logprobs]
        assert len(top) == 3
        assert top == sorted(top, reverse=True)
        assert top[0] >= entry.logprob


def test_allowed_tools(chat):
    def allowed(mode):
        names = [{"type": "function", "function": {"name": "set_timer"}}]
        return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": names}}

    assert calls_in(chat("set a timer for 5 minutes", tool_choice=allowed("auto"))) == [TIMER_CALL]
    assert not calls_in(chat("tell me a joke", tool_choice=allowed("auto")))
    options = {"parallel_tool_calls": False, "extra_body": {"guard": "off"}}
    forced = chat(BOTH, tool_choice=allowed("required"), **options)
    assert [call["name"] for call in calls_in(forced)] == ["set_timer"]


@pytest.mark.parametrize(
    "extra",
    [
        {"min_p": 0.1},
        {"top_k": -1},
        {"service_tier": "flex"},
        {"reasoning_effort": "low"},
        {"chat_template_kwargs": {"enable_thinking": False}},
        {"presence_penalty": 0.5},
        {"store": True},
        {"stream_options": {"continuous_usage_stats": True}},
    ],
    ids=str,
)
def test_a_harmless_parameter_is_named_in_a_warning(server, extra):
    body = server.post(CHAT, {"messages": [user(LIGHT)]} | extra).ok()
    [warning] = body["needle"]["warnings"]
    assert next(iter(extra)) in warning
    assert body["choices"][0]["finish_reason"] == "tool_calls"


@pytest.mark.parametrize(
    ("history", "mention"),
    [
        (after_a_call(arguments='{"room":"kit'), "no whole JSON object"),
        (after_a_call(arguments=""), "empty arguments"),
        (after_a_call(result=None), "messages[2] has no content"),
        (after_a_call()[:2], "has no result"),
        (after_a_call()[::2], "messages[1] is the result of no call"),
        (after_a_call(result="on \ud83d"), "U+FFFD"),
        (after_a_call(result="\ude00\ud83d\ud83d\ude00 \\ud83d"), "U+FFFD"),
    ],
)
def test_an_imperfect_history_is_answered_with_a_warning(server, history, mention):
    messages = [*history, {"role": "assistant", "content": "Done."}, user("weather in Oslo")]
    body = server.post(CHAT, {"messages": messages}).ok()
    [warning] = body["needle"]["warnings"]
    assert mention in warning
    assert body["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "get_weather"


def test_user_messages_in_a_row_are_joined_with_a_warning(server):
    body = server.post(CHAT, {"messages": [user("hello"), user(LIGHT)]}).ok()
    assert "messages[1] was joined" in body["needle"]["warnings"][0]


def test_a_large_max_tokens_drops_nothing(server):
    messages = [*after_a_call(), {"role": "assistant", "content": "Done."}, user(LIGHT)]
    small, large = (
        server.post(CHAT, {"messages": messages, "max_tokens": most}).ok() for most in (100, 10**6)
    )
    assert (large["usage"], large["needle"]) == (small["usage"], small["needle"])
    assert not large["needle"]["warnings"]


def test_a_decline_with_a_format_is_a_refusal(chat, tools):
    timer = tools[1]["function"]
    shape = {
        "name": "set_timer",
        "description": timer["description"],
        "schema": timer["parameters"],
    }
    schema = {"type": "json_schema", "json_schema": shape}
    message = chat("tell me a joke", tools=openai.omit, response_format=schema).choices[0].message
    assert message.refusal
    assert message.content is None


def test_min_confidence_for_one_request(chat):
    assert not calls_in(chat(LIGHT, extra_body={"min_confidence": 1}))
    assert calls_in(chat(LIGHT)) == [LIGHT_CALL]


def test_decline_text_is_sent_and_known_again(needle):
    with serving(needle, "--decline-text", "No.") as server:
        declined = server.post(CHAT, {"messages": [user("tell me a joke")]}).ok()
        assert declined["choices"][0]["message"]["content"] == "No."
        assert server.openai().responses.create(input="tell me a joke").output_text == "No."

        def usage_after(content):
            messages = [
                user("tell me a joke"),
                {"role": "assistant", "content": content},
                user(LIGHT),
            ]
            return server.post(CHAT, {"messages": messages}).ok()["usage"]

        refusal = [{"type": "refusal", "refusal": "I will not."}]
        assert usage_after("No.") == usage_after("") == usage_after(refusal)


def test_models(server):
    assert [model.id for model in server.openai().models.list()] == ["demo"]


def test_embeddings(needle, data, server):
    assert "head" in server.post("/v1/embeddings", {"input": "a"}).ok(400)["error"]["message"]

    model, texts = data / "cases/gen3-plain.cact", ["one", "two, and São Paulo"]
    lines = needle("embed", "--model", model, stdin="\n".join(texts)).ok().split()
    wanted = [json.loads(line) for line in lines]
    with serving(needle, "--model", model) as embedder:
        client = embedder.openai()
        for encoding in (openai.omit, "float"):
            got = client.embeddings.create(model="any", input=texts, encoding_format=encoding)
            assert [item.index for item in got.data] == [0, 1]
            for item, vector in zip(got.data, wanted, strict=True):
                assert item.embedding == pytest.approx(vector, abs=1e-7)
        ids = [needle("tokenize", "--model", model, text).json() for text in texts]
        assert got.usage.prompt_tokens == sum(1 + len(each) for each in ids)
        for bad in ({"input": []}, {"input": [1]}, {"dimensions": 3}, {"encoding_format": "hex"}):
            refused = embedder.post("/v1/embeddings", {"input": "a"} | bad).ok(400)
            assert [refused["error"]["param"]] == list(bad)


@pytest.mark.parametrize(
    "extra",
    [
        {"max_tokens": -1},
        {"functions": [], "function_call": "none"},
        {"messages": [{"role": "system", "content": None}, user(LIGHT)]},
    ],
)
def test_values_that_ask_for_nothing(server, extra):
    answer = server.post(CHAT, {"messages": [user(LIGHT)]} | extra).ok()
    assert answer["choices"][0]["finish_reason"] == "tool_calls"


@pytest.mark.parametrize(
    ("rest", "warning"),
    [
        ([ASKED], "has no result"),
        ([{"role": "assistant", "tool_calls": [{"function": {}}]}], "has no name"),
        ([ASKED, {"role": "tool", "tool_call_id": "a", "content": [{"type": "sms"}]}], None),
    ],
)
def test_how_a_history_may_end(server, rest, warning):
    warnings = server.post(CHAT, {"messages": [user(LIGHT), *rest]}).ok()["needle"]["warnings"]
    assert warning in " ".join(warnings) if warning else warnings == []
