"""Agent frameworks on the demo, with nothing set but where the server is.

Each is imported by its own test, since some read the environment then, and all take seconds.
"""

import ast
import json
from typing import Literal

import pytest
from server import LIGHT, serving

JOKE = "tell me a joke"
DECLINE = "I can't do that with the tools that I have."


@pytest.fixture(scope="module")
def server(make_needle):
    with serving(make_needle(), "--model", "demo") as server:
        yield server


@pytest.fixture(autouse=True)
def environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    # The rest keep the clients from calling on their makers.
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def lit():
    return []


@pytest.fixture
def set_light(lit):
    def set_light(room: Literal["kitchen", "bedroom", "hall", "office", "garage"], on: bool) -> str:
        """Switch or dim a light"""
        lit.append((room, on))
        return "ok"

    return set_light


@pytest.mark.parametrize("model", ["openai:demo", "openai-chat:demo"])
def test_pydantic_ai(set_light, lit, model):
    import pydantic_ai

    agent = pydantic_ai.Agent(model, tools=[set_light])
    assert agent.run_sync(LIGHT).output == "Done."
    assert lit == [("kitchen", True)]
    if model == "openai:demo":
        assert agent.run_sync(JOKE).output == DECLINE


def test_the_agents_sdk(set_light, lit):
    import agents

    agent = agents.Agent(name="home", tools=[agents.function_tool(set_light)])
    assert agents.Runner.run_sync(agent, LIGHT).final_output == "Done."
    assert agents.Runner.run_sync(agent, JOKE).final_output == DECLINE
    assert lit == [("kitchen", True)]


def test_langchain(set_light, lit):
    from langchain.agents import create_agent

    agent = create_agent("openai:demo", [set_light])
    for request, reply in [(LIGHT, "Done."), (JOKE, "")]:
        assert agent.invoke({"messages": [("user", request)]})["messages"][-1].text == reply
    assert lit == [("kitchen", True)]


def test_litellm(lit):
    import litellm

    def set_light(room: str, on: bool):
        """Switch or dim a light

        Parameters
        ----------
        room : {'kitchen', 'bedroom', 'hall', 'office', 'garage'}
        on : bool
        """
        lit.append((room, on))
        return "ok"

    tools = [{"type": "function", "function": litellm.utils.function_to_dict(set_light)}]
    # LiteLLM prints the rooms from a set, in another order each run. The toy fails on a few orders.
    room = tools[0]["function"]["parameters"]["properties"]["room"]
    room["enum"] = str(sorted(ast.literal_eval(room["enum"]), key=set_light.__doc__.index))

    def ask(*messages):
        return litellm.completion("openai/demo", list(messages), tools=tools).choices[0].message

    request = {"role": "user", "content": LIGHT}
    asked = ask(request)
    [call] = asked.tool_calls
    result = set_light(**json.loads(call.function.arguments))
    told = {"role": "tool", "tool_call_id": call.id, "content": result}
    assert ask(request, asked, told).content == "Done."
    assert not ask({"role": "user", "content": JOKE}).tool_calls
    assert lit == [("kitchen", True)]


def test_the_first_step_of_smolagents(lit):
    import smolagents

    def set_light(room: Literal["kitchen", "bedroom", "hall", "office", "garage"], on: bool) -> str:
        """Switch or dim a light

        Args:
            room: room
            on: on
        """
        lit.append((room, on))
        return "ok"

    agent = smolagents.ToolCallingAgent(
        [smolagents.tool(set_light)], smolagents.OpenAIModel("demo")
    )
    next(step for step in agent.run(LIGHT, stream=True) if isinstance(step, smolagents.ActionStep))
    assert lit == [("kitchen", True)]
