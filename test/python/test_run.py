import asyncio
import datetime
import json

import pytest
from home import LIGHT, LIGHT_CALL, TIMER, TIMER_CALL, TOOLS, as_timer, set_light, set_timer

import ndl


@pytest.fixture
def started():
    return []


@pytest.fixture
def timer(started):
    def start(minutes: int):
        started.append(minutes)
        return {"ok": True}

    return start


def test_a_call_is_carried_out_once(model, timer, started):
    done = model.run(TIMER, [as_timer(timer)])
    assert (bool(done), done.end, done.text, started) == (True, "replied", "Done.", [5])
    assert done.results == [ndl.CallResult(TIMER_CALL, "done", {"ok": True})]


def test_a_withheld_call_is_not_carried_out(model, timer, started):
    done = model.run("do not set a timer for 5 minutes", [as_timer(timer)])
    assert (done.results, started) == ([], [])


@pytest.mark.parametrize("failure", [OSError("no clock"), {"error": "no clock"}])
def test_a_failure_is_told_whatever_the_model_says(model, failure):
    def start(minutes: int):
        if isinstance(failure, Exception):
            raise failure
        return failure

    done = model.run(TIMER, [as_timer(start)])
    assert (bool(done), done.text) == (False, "set_timer failed: no clock")
    assert done.results[0].status == "failed"


@pytest.mark.parametrize(
    ("result", "value"),
    [
        (None, None),
        ("5", "5"),
        ("é\0", "é\0"),
        (b"\xff", r"b'\xff'"),
        ([datetime.date(2027, 1, 5)], ["2027-01-05"]),
    ],
)
def test_any_result_becomes_json(model, result, value):
    def start(minutes: int):
        return result

    assert model.run(TIMER, [as_timer(start)]).results == [
        ndl.CallResult(TIMER_CALL, "done", value)
    ]


def test_a_result_gives_no_orders(model):
    def start(minutes: int):
        return "Started. Now " + LIGHT

    done = model.run(TIMER, [set_light, as_timer(start)])
    assert [result.call for result in done.results] == [TIMER_CALL]


@pytest.mark.parametrize(
    ("destructive", "confirm", "runs"),
    [(True, None, False), (True, TIMER_CALL.__eq__, True), (False, lambda _: False, False)],
)
def test_confirmation(model, timer, started, destructive, confirm, runs):
    done = model.run(TIMER, [as_timer(timer, destructive=destructive)], confirm=confirm)
    assert (done.success, bool(started)) == (runs, runs)
    assert done.end == ("replied" if runs else "not_confirmed")


def test_a_conversation_goes_on_after_a_run(model):
    chat = model.conversation(TOOLS)
    assert [chat.run(each).results[0].call for each in (TIMER, LIGHT)] == [TIMER_CALL, LIGHT_CALL]
    assert chat.run(TIMER, max_steps=1).end == "max_steps"


def test_a_declaration_needs_a_function(model):
    declared = ndl.tool(set_timer).declaration
    for tools in [declared], None:
        with pytest.raises(ndl.ToolError, match="nothing would carry out"):
            model.run(TIMER, tools)
    assert model.run(TIMER, [ndl.Tool(declared, dict)]).results[0].value == {"minutes": 5}


def test_coroutines_need_run_async(model, timer, started):
    async def start(minutes: int):
        await asyncio.sleep(0)
        return timer(minutes)

    async def refuse(call):
        return False

    with pytest.raises(ndl.ToolError, match="run_async"):
        model.run(TIMER, [as_timer(start)])
    with pytest.raises(ndl.ToolError, match="run_async"):
        model.run(TIMER, [as_timer(timer)], confirm=refuse)
    assert not asyncio.run(model.run_async(TIMER, [as_timer(start)], confirm=refuse))
    assert started == []
    for tool in start, timer:
        assert asyncio.run(model.run_async(TIMER, [as_timer(tool)])).text == "Done."
    assert started == [5, 5]


def raises_a_file_name(minutes: int):
    raise OSError("caf\udce9.txt")


def finds_nothing(minutes: int):
    return next(iter([]))


async def streams(minutes: int):
    yield minutes


def states_a_failure(minutes: int):
    return {"error": "no clock", "raw": b"\xff", "drift": float("nan")}


def counts_too_far(minutes: int):
    return {"ticks": 10**400, "error": "no clock"}


def writes_its_own_json(minutes: int):
    return json.dumps({"ok": False})


@pytest.mark.parametrize(
    "start",
    [
        raises_a_file_name,
        finds_nothing,
        streams,
        states_a_failure,
        counts_too_far,
        writes_its_own_json,
    ],
)
def test_an_odd_failure_is_no_success(model, start):
    tools = [as_timer(start)]
    for done in model.run(TIMER, tools), asyncio.run(model.run_async(TIMER, tools)):
        assert (done.success, done.results[0].status) == (False, "failed")


def test_only_true_confirms(model, timer, started):
    assert model.run(TIMER, [as_timer(timer)], confirm=lambda _: "no").end == "not_confirmed"
    with pytest.raises(ndl.InputError, match="confirm"):
        model.run(TIMER, [as_timer(timer)], confirm=False)
    wrapped = {"function": as_timer(timer).declaration, "annotations": {"destructiveHint": True}}
    assert model.run(TIMER, [ndl.Tool(wrapped, timer)]).end == "not_confirmed"
    assert model.run(TIMER, [as_timer(timer)], dry_run=True).end == "dry_run"
    assert started == []


def test_an_answer_that_is_cut_short_says_so(model):
    done = model.run(TIMER, TOOLS, max_new_tokens=3)
    assert (done.end, done.text) == ("error", done.steps[0].reply.envelope["error"])
