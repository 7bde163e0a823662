from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import json
import logging
import threading
import weakref
from collections.abc import Awaitable, Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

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

T = TypeVar("T")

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
            self.result = _to_json({"error": str(error) or type(error).__name__})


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
        self._lock = threading.Lock()  # for starting a turn
        self._current: weakref.ref[Any] | None = None  # the generator of the turn under way
        self._warned: set[str] = set()

    def ask(self, request: str, **options: Unpack[TurnOptions]) -> Reply:
        """Answers a request. No call is carried out."""
        return _reply_of(self.stream(request, **options))

    async def ask_async(self, request: str, **options: Unpack[TurnOptions]) -> Reply:
        return await _reply_of_async(self.stream(request, **options))

    def stream(self, request: str, **options: Unpack[TurnOptions]) -> Stream[Text | Reply]:
        """Gives the answer's text as it is written, and last the reply."""
        return self._in_turn(self._turn(as_c_text(request), {**options, "role": "user"}))

    def give_results(
        self, first: object, /, *more: object, **options: Unpack[TurnOptions]
    ) -> Reply:
        """Tells the model what came of the last reply's calls, in their order."""
        return _reply_of(self._results_turn([first, *more], options))

    async def give_results_async(
        self, first: object, /, *more: object, **options: Unpack[TurnOptions]
    ) -> Reply:
        return await _reply_of_async(self._results_turn([first, *more], options))

    def run(
        self,
        request: str,
        *,
        confirm: Callable[[Call], bool] | None = None,
        max_steps: int | None = None,
        dry_run: bool = False,
        **options: Unpack[TurnOptions],
    ) -> Transcript:
        """Answers a request and carries out its calls, under the rules of `needle run`.

        `confirm` is asked before each call, and only True allows it. Without `confirm`, destructive
        tools are refused.
        """
        for each in (*self._tools.functions.values(), confirm):
            if inspect.iscoroutinefunction(each):
                raise ToolError("a tool or `confirm` is a coroutine function; use run_async")
        ask = _asker(confirm)
        limits = {"max_steps": max_steps, "dry_run": dry_run}
        with self._in_turn(self._run(as_c_text(request), {**options, **limits})) as steps:
            while isinstance(step := next(steps), _Errand):
                if _done(ask(step)) is True:
                    with step.reporting_failure():
                        step.result = _to_json(_done(self._carry_out(step.call)))
        return step

    async def run_async(
        self,
        request: str,
        *,
        confirm: Callable[[Call], bool | Awaitable[bool]] | None = None,
        max_steps: int | None = None,
        dry_run: bool = False,
        **options: Unpack[TurnOptions],
    ) -> Transcript:
        """As run(). Coroutine functions are awaited, and other tools are called on a thread."""
        ask = _asker(confirm)
        limits = {"max_steps": max_steps, "dry_run": dry_run}
        with self._in_turn(self._run(as_c_text(request), {**options, **limits})) as steps:
            while isinstance(step := await anext(steps), _Errand):
                if await _awaited(ask(step)) is True:
                    with step.reporting_failure():
                        value = await in_thread(functools.partial(self._carry_out, step.call))
                        step.result = _to_json(await _awaited(value))
        return step

    def undo(self) -> None:
        """Forgets the last turn."""
        with self._lock:
            self._expect_idle()
            native.call("ndl_undo", self._handle)

    def reset(self) -> None:
        """Forgets every turn, and keeps the tools and the system text."""
        with self._lock:
            self._expect_idle()
            native.call("ndl_reset", self._handle)

    def _expect_idle(self) -> None:
        # Ctrl-C may come between any two lines, so this counts on no clean-up having run.
        current = self._current() if self._current else None
        if current is not None and current.gi_frame is not None:
            raise StateError("the conversation has a turn under way; finish or close that first")
        native.library.ndl_cancel(self._handle)

    def _in_turn(self, passes: Generator[T | None, None, T]) -> Stream[T]:
        """What `passes` returns is the last item, which comes when the conversation is free."""

        def alone() -> Generator[T | None, None, None]:
            with self._lock:
                self._expect_idle()
                self._current = itself
            last = yield from passes
            self._current = None
            yield last

        generator = alone()
        itself = weakref.ref(generator)
        return Stream(generator)

    def _results_turn(self, results: list[object], options: TurnOptions) -> Stream[Text | Reply]:
        return self._in_turn(self._turn(_to_json(results), {**options, "role": "tool"}))

    def _turn(
        self, text: bytes, options: Mapping[str, object]
    ) -> Generator[Text | Reply | None, None, Text | Reply]:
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
        return reply

    def _run(
        self, request: bytes, options: Mapping[str, object]
    ) -> Generator[_Errand | Transcript | None, None, _Errand | Transcript]:
        self._tools.expect_functions()
        arguments = self._handle, request, as_c_options(options)
        run = native.Handle("ndl_run_new", *arguments, free="ndl_run_free", needs=self._handle)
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
        return transcript

    def _report(self, reply: Reply, *, raises: bool) -> None:
        for warning in reply.warnings:
            if warning not in self._warned:
                _log.warning("%s", warning)
        self._warned.update(reply.warnings)
        if raises and (refusal := _REFUSALS.get(reply.envelope["error_code"])):
            raise refusal(reply.envelope["error"])

    def _carry_out(self, call: Call) -> Any:
        function = self._tools.functions[call.name]
        assert function is not None  # expect_functions() saw to that
        try:
            value = function(**call.arguments)
        except StopIteration as error:  # which a Future cannot hold
            raise RuntimeError("StopIteration") from error
        if inspect.isasyncgen(value):
            raise ToolError("it is an asynchronous generator, so it did not run; return a list")
        return value


def _asker(confirm: Callable[[Call], object] | None) -> Callable[[_Errand], object]:
    if confirm is None:
        return lambda errand: not errand.is_destructive
    if not callable(confirm):
        raise InputError(f"confirm: found {confirm!r}; expected a function of the call")
    return lambda errand: confirm(copy.deepcopy(errand.call))


def _reply_of(stream: Stream[Text | Reply]) -> Reply:
    with stream:
        return next(item for item in stream if isinstance(item, Reply))


async def _reply_of_async(stream: Stream[Text | Reply]) -> Reply:
    with stream:
        while not isinstance(item := await anext(stream), Reply):
            pass
        return item


def _to_json(value: object) -> bytes:
    from ._pydantic import to_json

    return to_json(value)


def _done(value: Any) -> Any:
    """A plain function may still return a coroutine, which would never run."""
    if inspect.isawaitable(value):
        raise ToolError("a function returned an awaitable; use run_async")
    return value


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
