"""POST /v1/responses, through OpenAI's own client."""

import json

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from server import CHAT, LIGHT, LIGHT_CALL, serving, user

RESPONSES = "/v1/responses"


@pytest.fixture(scope="module")
def server(make_needle):
    with serving(make_needle(), "--model", "demo") as server:
        yield server


@pytest.fixture(scope="module")
def tools(demo):
    return [
        {"type": "function", "strict": False} | tool
        for tool in json.loads((demo / "tools.json").read_text())
    ]


@pytest.fixture(params=["whole", "streamed"])
def respond(request, server, tools):
    """Returns the response, once it and every event are valid by the client's types."""
    event_type = pydantic.TypeAdapter(ResponseStreamEvent)

    def ask(given, **options):
        options = {"model": "any", "input": given, "tools": tools} | options
        if request.param == "whole":
            return Response.model_validate(client.responses.create(**options).to_dict())
        events = list(client.responses.create(**options, stream=True))
        events = [event_type.validate_python(event.to_dict()) for event in events]
        assert [event.sequence_number for event in events] == list(range(len(events)))
        last = events[-1].response
        assert [e.item for e in events if e.type == "response.output_item.done"] == last.output
        deltas = [e.delta for e in events if e.type == "response.output_text.delta"]
        assert "".join(deltas) == last.output_text
        return last

    with server.openai() as client:
        yield ask


def calls_in(response):
    return [
        {"name": item.name, "arguments": json.loads(item.arguments)}
        for item in response.output
        if item.type == "function_call"
    ]


def test_a_tool_round_is_that_of_the_chat_route(respond, server):
    first = respond(LIGHT, instructions="date: 2026-01-05 Mon 10:00")
    assert [item.type for item in first.output] == ["reasoning", "function_call"]
    assert calls_in(first) == [LIGHT_CALL]
    result = {"type": "function_call_output", "call_id": first.output[1].call_id, "output": "ok"}
    second = respond([user(LIGHT), *(item.to_dict() for item in first.output), result])
    assert (second.status, second.output_text) == ("completed", "Done.")
    assert second.needle["warnings"] == []

    asked = server.post(CHAT, {"messages": [user(LIGHT)]}).ok()["choices"][0]["message"]
    told = {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "ok"}
    usage = server.post(CHAT, {"messages": [user(LIGHT), asked, told]}).ok()["usage"]
    assert second.usage.input_tokens == usage["prompt_tokens"]


def test_the_clients_stream_helper(server, tools):
    with server.openai().responses.stream(model="any", input=LIGHT, tools=tools) as stream:
        assert calls_in(stream.get_final_response()) == [LIGHT_CALL]


def test_a_decline_is_a_sentence(respond):
    declined = respond("tell me a joke")
    assert declined.output_text == "I can't do that with the tools that I have."
    later = respond([user("tell me a joke"), *(i.to_dict() for i in declined.output), user(LIGHT)])
    assert calls_in(later) == [LIGHT_CALL]


def test_text_format(respond, tools):
    timer = tools[1]
    shape = {
        "name": "set_timer",
        "description": timer["description"],
        "schema": timer["parameters"],
    }
    options = {"tools": [], "text": {"format": {"type": "json_schema"} | shape}}
    assert respond("set a timer for 5 minutes", **options).output_text == '{"minutes":5}'
    [part] = respond("tell me a joke", **options).output[-1].content
    assert part.type == "refusal"


def test_tool_choice(respond):
    named = {"type": "function", "name": "set_timer"}
    both = "turn on the kitchen light and set a timer for 5 minutes"
    for choice in (named, {"type": "allowed_tools", "mode": "required", "tools": [named]}):
        assert {call["name"] for call in calls_in(respond(both, tool_choice=choice))} == {
            "set_timer"
        }


def test_running_out_of_tokens_is_incomplete(respond):
    cut = respond(LIGHT, max_output_tokens=8)
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")
    assert (calls_in(cut), cut.output_text) == ([], "")


def test_it_stores_nothing(respond):
    with pytest.raises(openai.BadRequestError, match="stores nothing"):
        respond(LIGHT, previous_response_id="resp_1")
    answered = respond([{"type": "item_reference", "id": "rs_1"}, user(LIGHT)], store=True)
    reference, store = answered.needle["warnings"]
    assert "stores nothing" in reference
    assert "store" in store


@pytest.mark.parametrize(
    ("given", "param"),
    [
        (None, "input"),
        ("", "input"),
        ([], "input"),
        ([user([{"type": "input_image"}])], "input[0].content[0].type"),
    ],
)
def test_input_that_cannot_be_answered(server, given, param):
    assert server.post(RESPONSES, {"input": given}).ok(400)["error"]["param"] == param


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("namespace", ("mcp__home", "set_light")),
        ("namespace-streamed", ("mcp__clock", "set_timer")),
    ],
)
def test_a_call_names_its_namespace(respond, data, name, call):
    body = json.loads((data / f"reports/requests/{name}.json").read_text())
    item = respond(body["input"], tools=body["tools"]).output[-1]
    assert (item.namespace, item.name) == call


@pytest.mark.parametrize("groups", [("a", "b"), ("a", None), (None, "b")])
def test_tools_of_two_namespaces_may_share_a_name(respond, tools, groups):
    def placed(group):
        return {"type": "namespace", "name": group, "description": "", "tools": tools[:1]}

    listed = [placed(group) if group else tools[0] for group in groups]
    qualified = groups[1] or groups[0]
    choice = {"type": "function", "name": f"{qualified}__set_light"}
    # The demo has never seen such a name, so it guesses the arguments.
    item = respond(LIGHT, tools=listed, tool_choice=choice, extra_body={"guard": "off"}).output[-1]
    assert (item.namespace, item.name) == (qualified, "set_light")
