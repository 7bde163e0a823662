import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from home import LIGHT, TIMER, TOOLS, as_timer

import ndl

REQUESTS = [LIGHT, TIMER, "tell me a joke"] * 4


def test_threads_and_tasks_get_the_answers_that_they_would_get_alone(model):
    alone = [model.ask(request, TOOLS) for request in REQUESTS]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda request: model.ask(request, TOOLS), REQUESTS)) == alone

    async def together():
        return await asyncio.gather(*(model.ask_async(request, TOOLS) for request in REQUESTS))

    assert asyncio.run(together()) == alone


def test_cancelling_a_task_drops_its_turn(model):
    chat = model.conversation(TOOLS)

    async def listen(heard):
        async for _ in chat.stream(TIMER):
            heard.set()

    async def main():
        heard = asyncio.Event()
        task = asyncio.create_task(listen(heard))
        await heard.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await chat.ask_async(LIGHT)

    assert asyncio.run(main()) == model.ask(LIGHT, TOOLS)


@pytest.mark.parametrize("passes", [1, 2, 5])
@pytest.mark.parametrize("method", ["ask", "run"])
def test_ctrl_c_between_passes_drops_the_turn(model, method, passes):
    chat = model.conversation(TOOLS)
    countdown = iter(range(passes - 1, -1000, -1))

    def interrupt_after_a_pass(frame, event, _):
        if (event, frame.f_code.co_name) == ("return", "next_event") and next(countdown) == 0:
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    with pytest.raises(KeyboardInterrupt):
        try:
            sys.setprofile(interrupt_after_a_pass)
            getattr(chat, method)(TIMER)
        finally:
            sys.setprofile(None)
            signal.signal(signal.SIGINT, usual)
    assert chat.ask(LIGHT) == model.ask(LIGHT, TOOLS)


def test_ctrl_c_in_a_tool_ends_the_run(model):
    def start(minutes: int):
        raise KeyboardInterrupt

    chat = model.conversation([as_timer(start)])
    with pytest.raises(KeyboardInterrupt):
        chat.run(TIMER)
    assert chat.ask(TIMER).calls == [ndl.Call("set_timer", {"minutes": 5})]


def test_leaving_an_async_loop_drops_the_turn_at_once(model):
    chat = model.conversation(TOOLS)

    async def main():
        for _ in range(20):
            async for _ in chat.stream(TIMER):
                break
            chat.reset()
        return await chat.ask_async(LIGHT)

    assert asyncio.run(main()) == model.ask(LIGHT, TOOLS)


def test_an_open_stream_in_a_garbage_cycle_uses_no_freed_handle():
    code = f"""if True:
        import gc, ndl
        cycle = [ndl.Model("demo").conversation().stream({TIMER!r})]
        cycle.append(cycle)
        next(cycle[0])
        del cycle
        print(gc.collect() > 0)"""
    spoiling = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | spoiling, capture_output=True
    )
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"True", b"")
