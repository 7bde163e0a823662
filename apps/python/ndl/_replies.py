"""Typed views of the envelope and the transcript, whose JSON docs/commands.md describes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Text:
    """A piece of an answer, as it is written."""

    kind: Literal["reasoning", "prose"]
    text: str


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json  # as JSON values, and valid for the tool's schema


@dataclass(frozen=True)
class Withheld:
    """A call that the request does not support, and that must not be carried out."""

    call: Call
    reason: str
    argument: str | None
    message: str
    question: str | None  # for the user, if a value is missing


@dataclass(frozen=True)
class Correction:
    """A value in a delivered call that is the request's, in place of the model's."""

    call: int  # its place in Reply.calls
    argument: str
    before: Any
    after: Any
    why: str


@dataclass(frozen=True)
class Reply:
    """One answer of the model. Act on `calls`, which is empty if it declined."""

    calls: list[Call]
    withheld: list[Withheld]
    corrected: list[Correction]
    confidence: float | None
    reasoning: str | None
    text: str | None  # what to tell the user, if anything
    warnings: list[str]
    envelope: Json = field(repr=False, compare=False)


@dataclass(frozen=True)
class CallResult:
    call: Call
    status: Literal["done", "failed", "not_run"]
    value: Any  # as JSON values; {"error": why} for a call that failed


@dataclass(frozen=True)
class Step:
    reply: Reply
    results: list[CallResult]  # one for each of its calls


@dataclass(frozen=True)
class Transcript:
    """What a run did about one request. It is true only if that was a success."""

    success: bool
    end: Literal[
        "replied", "declined", "dry_run", "withheld", "not_confirmed", "max_steps", "error"
    ]
    text: str  # what to tell the user: what went wrong, or else the reply or the results
    steps: list[Step] = field(repr=False)

    @property
    def results(self) -> list[CallResult]:
        return [result for step in self.steps for result in step.results]

    def __bool__(self) -> bool:
        return self.success


def read_call(entry: Json) -> Call:
    return Call(entry["name"], entry["arguments"])


def read_reply(envelope: Json) -> Reply:
    return Reply(
        calls=[read_call(call) for call in envelope["function_calls"]],
        withheld=[
            Withheld(
                read_call(call), why["reason"], why["argument"], why["message"], why.get("question")
            )
            for call, why in zip(envelope["suppressed_calls"], envelope["withheld"], strict=True)
        ],
        corrected=[
            Correction(each["call"], each["argument"], each["from"], each["to"], each["why"])
            for each in envelope["corrected"]
        ],
        confidence=envelope["confidence"],
        reasoning=envelope["reasoning"],
        text=envelope["reply"],
        warnings=envelope["warnings"],
        envelope=envelope,
    )


def read_transcript(transcript: Json) -> Transcript:
    steps = [
        Step(
            read_reply(step),
            [
                CallResult(read_call(each), each["status"], each["result"])
                for each in step["results"]
            ],
        )
        for step in transcript["steps"]
    ]
    text = transcript["text"] or transcript["error"] or ""
    return Transcript(transcript["success"], transcript["end"], text, steps)
