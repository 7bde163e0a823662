from __future__ import annotations

import contextlib
import inspect
import json
import logging
import threading
from collections.abc import Awaitable, Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native as native
from ._errors import (
    AnswerError,
    ContextOverflowError,
    InputError,
    ModelError,
    StateError,
    ToolError,
)
from ._native import Event, as_c_options, as_c_text
from ._options import TurnOptions
from ._replies import Call, Reply, Text, Transcript, read_call, read_reply, read_transcript
from ._stream import Stream, in_thread
from ._tools import Toolset

if TYPE_CHECKING:
    from typing_extensions import Unpack

_log = logging.getLogger("ndl")

# By the envelope's error_code, for a turn that the model had no chance to answer.
_REFUSALS = {
    "context_overflow": ContextOverflowError,
    "bad_request": InputError,
    "bad_model": ModelError,
}


@dataclass
class _Errand:
    """A call that a run wants carried out. Its result stays None if it is not allowed."""

    call: Call
    is_destructive: bool
    result: bytes | None = None

    @contextlib.contextmanager
    def reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _log.warning("%s failed", self.call.name, exc_info=True)
            self.result = json.dumps({"error": str(error) or type(error).__name__}).encode()


class Conversation:
    """Turns that build on each other, one at a time. Model.conversation() makes one."""

    def __init__(self, model: native.Handle, tools: Toolset, options: Mapping[str, object]) -> None:
        given = {key: value for key, value in options.items() if value is not None}
        self._handle = native.Handle(
            "ndl_conversation_new",
            model,
            as_c_options(tools.options | given),
            free="ndl_conversation_free",
        )
        self._tools = tools
        self._busy = threading.Lock()
        self._warned: set[str] = set()

    def ask(self, request: str, **options: Unpack[TurnOptions]) -> Reply:
        """Answers a request. No call is carried out."""
        return _reply_in(list(self.stream(request, **options)))

    async def ask_async(self, request: str, **options: Unpack[TurnOptions]) -> Reply:
        return _reply_in([item async for item in self.stream(request, **options)])

    def stream(self, request: str, **options: Unpack[TurnOptions]) -> Stream[Text | Reply]:
        """Gives the answer's text as it is written, and last the reply."""
        return Stream(self._turn(as_c_text(request), {**options, "role": "user"}))

    def give_results(self, *results: object, **options: Unpack[TurnOptions]) -> Reply:
        """Tells the model what came of the last reply's calls, in their order."""
        return _reply_in(list(self._results_turn(results, options)))

    async def give_results_async(self, *results: object, **options: Unpack[TurnOptions]) -> Reply:
        return _reply_in([item async for item in self._results_turn(results, options)])

    def run(
        self,
        request: str,
        *,
        confirm: Callable[[Call], bool] | None = None,
        max_steps: int | None = None,
        **options: Unpack[TurnOptions],
    ) -> Transcript:
        """Answers a request and carries out its calls, under the rules of `needle run`.

        `confirm` is asked before each call. Without it, destructive tools are refused.
        """
        for each in (*self._tools.functions.values(), confirm):
            if inspect.iscoroutinefunction(each):
                raise ToolError("a tool or `confirm` is a coroutine function; use run_async")
        with Stream(self._run(as_c_text(request), {**options, "max_steps": max_steps})) as steps:
            while isinstance(step := next(steps), _Errand):
                if _done(confirm(step.call)) if confirm else not step.is_destructive:
                    with step.reporting_failure():
                        step.result = _to_json(_done(self._bind(step.call)()))
        return step

    async def run_async(
        self,
        request: str,
        *,
        confirm: Callable[[Call], bool | Awaitable[bool]] | None = None,
        max_steps: int | None = None,
        **options: Unpack[TurnOptions],
    ) -> Transcript:
        """As run(). Coroutine functions are awaited, and other tools are called on a thread."""
        with Stream(self._run(as_c_text(request), {**options, "max_steps": max_steps})) as steps:
            while isinstance(step := await anext(steps), _Errand):
                if await _awaited(confirm(step.call)) if confirm else not step.is_destructive:
                    with step.reporting_failure():
                        step.result = _to_json(
                            await _awaited(await in_thread(self._bind(step.call)))
                        )
        return step

    def undo(self) -> None:
        """Forgets the last turn."""
        with self._taking_turn():
            native.call("ndl_undo", self._handle)

    def reset(self) -> None:
        """Forgets every turn, and keeps the tools and the system text."""
        with self._taking_turn():
            native.call("ndl_reset", self._handle)

    @contextlib.contextmanager
    def _taking_turn(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise StateError("the conversation has a turn under way; finish or close that first")
        try:
            yield
        finally:
            self._busy.release()

    def _results_turn(
        self, results: tuple[object, ...], options: TurnOptions
    ) -> Stream[Text | Reply]:
        return Stream(self._turn(_to_json(results), {**options, "role": "tool"}))

    def _turn(
        self, text: bytes, options: Mapping[str, object]
    ) -> Generator[Text | Reply | None, None, None]:
        with self._taking_turn():
            try:
                native.call("ndl_start", self._handle, text, as_c_options(options))
                while (next_one := self._handle.next_event("ndl_next"))[0] != Event.ENVELOPE:
                    event, piece = next_one
                    if event == Event.WORKING:
                        yield None
                    else:
                        yield Text("reasoning" if event == Event.REASONING else "prose", piece)
            finally:
                native.library.ndl_cancel(self._handle)  # if it has not ended
        reply = read_reply(json.loads(next_one[1]))
        self._report(reply, raises=True)
        if not reply.envelope["success"]:
            raise AnswerError(reply.envelope["error"], reply)
        yield reply

    def _run(
        self, request: bytes, options: Mapping[str, object]
    ) -> Generator[_Errand | Transcript | None, None, None]:
        self._tools.expect_functions()
        with self._taking_turn():
            run = native.Handle(
                "ndl_run_new", self._handle, request, as_c_options(options), free="ndl_run_free"
            )
            try:
                while (next_one := run.next_event("ndl_run_next"))[0] != Event.TRANSCRIPT:
                    if next_one[0] != Event.CALL:
                        yield None
                        continue
                    call = json.loads(next_one[1])
                    yield (errand := _Errand(read_call(call), call["destructive"]))
                    native.call("ndl_run_give", run, errand.result)
            finally:
                run.free()
        transcript = read_transcript(json.loads(next_one[1]))
        for step in transcript.steps:
            # Once a call has been carried out, an exception would hide that.
            self._report(step.reply, raises=len(transcript.steps) == 1)
        yield transcript

    def _report(self, reply: Reply, *, raises: bool) -> None:
        for warning in reply.warnings:
            if warning not in self._warned:
                _log.warning("%s", warning)
        self._warned.update(reply.warnings)
        if raises and (refusal := _REFUSALS.get(reply.envelope["error_code"])):
            raise refusal(reply.envelope["error"])

    def _bind(self, call: Call) -> Callable[[], Any]:
        function = self._tools.functions[call.name]
        assert function is not None  # expect_functions() saw to that
        return lambda: function(**call.arguments)


def _reply_in(items: list[Text | Reply]) -> Reply:
    reply = items[-1]
    assert isinstance(reply, Reply)
    return reply


def _to_json(value: object) -> bytes:
    from ._pydantic import to_json

    return to_json(value)


def _done(value: Any) -> Any:
    """A plain function may still return a coroutine, which would be true, and would never run."""
    if inspect.isawaitable(value):
        raise ToolError("a function returned an awaitable; use run_async")
    return value


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
