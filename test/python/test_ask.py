import json
import math
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
from home import LIGHT, LIGHT_CALL, TIMER, TIMER_CALL, TOOLS, set_timer
from pydantic import BaseModel, ConfigDict, field_validator

import ndl


def test_a_call_and_a_decline(model):
    reply = model.ask(TIMER, tools=[set_timer])
    assert (reply.calls, reply.withheld, reply.corrected) == ([TIMER_CALL], [], [])
    assert 0.5 < reply.confidence <= 1
    assert model.ask("tell me a joke").calls == []


def test_the_guard_withholds_and_corrects(model):
    reply = model.ask("dim the hall light to 150%")
    assert reply.calls == []
    assert [(each.call.name, each.argument) for each in reply.withheld] == [
        ("set_light", "brightness")
    ]
    assert model.ask("dim the hall light to 150%", guard="off").calls

    reply = model.ask("set a timer for twenty minutes")
    assert reply.calls == [ndl.Call("set_timer", {"minutes": 20})]
    assert [(each.argument, each.after) for each in reply.corrected] == [("minutes", 20)]


def test_every_source_of_a_model(project, tmp_path):
    archive = project / "apps/demo/gen3/demo.cact"
    tools = (project / "apps/demo/tools.json").read_text()
    pulled = tmp_path / "cache/needle/Cactus-Compute/needle3/needle3.cact"
    with pytest.raises(ndl.ModelError, match="needle pull needle3"):
        ndl.Model("needle3")
    pulled.parent.mkdir(parents=True)
    for copy in pulled, "modèle 模型.cact":
        shutil.copy(archive, copy)
    for source in archive, "modèle 模型.cact", archive.read_bytes(), "needle3":
        assert ndl.Model(source).ask(LIGHT, tools).calls == [LIGHT_CALL]
    with pytest.raises(ndl.ModelError, match="demo"):
        ndl.Model(Path("demo"))


def test_a_conversation_keeps_its_turns(model):
    chat = model.conversation(TOOLS)
    first = chat.ask(LIGHT)
    assert chat.give_results({"ok": True}).text == "Done."
    assert chat.ask(TIMER).envelope["prompt_tokens"] > first.envelope["prompt_tokens"]
    chat.undo()
    chat.undo()
    assert chat.give_results({"ok": True}).text == "Done."
    chat.reset()
    assert chat.ask(LIGHT) == first


def test_a_request_is_never_taken_for_a_result(model):
    chat = model.conversation(TOOLS)
    with pytest.raises(ndl.StateError):
        chat.give_results({"ok": True})
    chat.ask(LIGHT)
    assert chat.ask('{"ok":true}', guard="off").text != "Done."


def test_a_stream_ends_with_the_reply_whose_text_it_gave(model):
    *pieces, reply = model.conversation(TOOLS).stream(LIGHT)
    assert reply == model.ask(LIGHT, TOOLS)
    assert len(pieces) > 1
    assert "".join(piece.text for piece in pieces).strip() == reply.reasoning


def test_a_stream_that_is_left_drops_its_turn(model):
    chat = model.conversation(TOOLS)
    with chat.stream(TIMER) as stream:
        next(stream)
        with pytest.raises(ndl.StateError):
            chat.ask(LIGHT)
    for _ in chat.stream(TIMER):
        break
    assert chat.ask(LIGHT) == model.ask(LIGHT, TOOLS)


class Timer(BaseModel):
    """Start a countdown"""

    model_config = ConfigDict(title="set_timer")
    minutes: int


def test_extraction(model):
    @dataclass
    class get_weather:
        """Report the weather"""

        city: str
        unit: Literal["celsius", "fahrenheit"] = "celsius"

    assert model.extract(TIMER, Timer) == Timer(minutes=5)
    assert model.extract("weather in Oslo", get_weather) == get_weather("Oslo")


def test_an_extraction_that_fails_says_why(model):
    class Even(Timer):
        """Start a countdown"""

        @field_validator("minutes")
        @classmethod
        def is_even(cls, value):
            raise ValueError("it is odd")

    with pytest.raises(ndl.ExtractionError, match="it is odd") as raised:
        model.extract(TIMER, Even)
    assert pickle.loads(pickle.dumps(raised.value)).reply.calls[0].arguments == {"minutes": 5}
    with pytest.raises(ndl.ExtractionError):
        model.extract("tell me a joke", Timer)


def test_an_embedding(project):
    vector = ndl.Model(project / "test/data/cases/gen3-plain.cact").embed(LIGHT)
    assert math.hypot(*vector) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("attempt", "error", "mention"),
    [
        (lambda _: ndl.Model("absent.cact"), ndl.ModelError, "absent.cact"),
        (lambda _: ndl.Model(b"junk"), ndl.ModelError, "."),
        (lambda _: ndl.Model("demo\0x"), ndl.InputError, "NUL"),
        (lambda _: ndl.Model("demo", threads=0), ndl.InputError, "threads"),
        (lambda model: model.ask(LIGHT, gaurd="on"), ndl.InputError, "gaurd"),
        (lambda model: model.ask(LIGHT, now=object()), ndl.InputError, "object"),
        (lambda model: model.ask("turn on\0 nothing"), ndl.InputError, "NUL"),
        (lambda model: model.ask("\ud800"), ndl.InputError, "Unicode"),
        (lambda model: model.ask(None), TypeError, "str"),
        (lambda model: model.ask(LIGHT, "[{"), ndl.ToolError, "line 1"),
        (lambda model: model.ask(LIGHT * 500), ndl.ContextOverflowError, "tokens"),
        (lambda model: model.ask(LIGHT, max_new_tokens=2), ndl.AnswerError, "."),
        (lambda model: model.embed(LIGHT), ndl.ModelError, "embedding"),
    ],
)
def test_errors_are_typed(model, attempt, error, mention):
    with pytest.raises(error, match=mention):
        attempt(model)


def test_the_toy_warns_once_about_tools_that_it_does_not_know(model, caplog):
    chat = model.conversation(json.dumps([{"name": "open_door", "parameters": {}}]))
    for _ in range(2):
        assert any("toy" in warning for warning in chat.ask("tell me a joke").warnings)
    assert caplog.text.count("toy") == 1
