from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native as native
from ._conversation import Conversation
from ._errors import ExtractionError, InputError
from ._options import ConversationOptions, ModelOptions
from ._replies import Call, Reply, Transcript
from ._stream import in_thread
from ._tools import Tools, Toolset

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


class Model:
    """A loaded archive. Any number of threads, tasks and conversations may use it at once.

    `source` is an archive's path or its bytes; "needle3" or "needle2", as `needle pull` fetched
    it; or "demo", a built-in toy that knows five tools.
    """

    def __init__(
        self, source: str | os.PathLike[str] | bytes, **options: Unpack[ModelOptions]
    ) -> None:
        given = native.as_c_options(options)
        if isinstance(source, bytes):
            opening: tuple[Any, ...] = ("ndl_model_load", source, ctypes.c_size_t(len(source)))
        else:
            # A Path is always a file, even one that is called demo.
            name = os.fsencode(source if isinstance(source, str) else os.path.abspath(source))
            if b"\0" in name:
                raise InputError("the model's name has a NUL character")
            opening = ("ndl_model_open", name)
        self._handle = native.Handle(*opening, given, free="ndl_model_free")

    def describe(self) -> dict[str, Any]:
        """Its generation, layers, max_seq_len, kernels, threads, and stored tools and settings."""
        described: dict[str, Any] = json.loads(
            native.call_for_text("ndl_model_describe", self._handle)
        )
        return described

    def conversation(
        self, tools: Tools | None = None, **options: Unpack[ConversationOptions]
    ) -> Conversation:
        """Without `tools`, they are those that the archive stores."""
        return Conversation(self._handle, Toolset(tools), options)

    def ask(
        self, request: str, tools: Tools | None = None, **options: Unpack[ConversationOptions]
    ) -> Reply:
        """Answers one request. No call is carried out."""
        return self.conversation(tools, **options).ask(request)

    async def ask_async(
        self, request: str, tools: Tools | None = None, **options: Unpack[ConversationOptions]
    ) -> Reply:
        conversation = await in_thread(lambda: self.conversation(tools, **options))
        return await conversation.ask_async(request)

    def run(
        self,
        request: str,
        tools: Tools,
        *,
        confirm: Callable[[Call], bool] | None = None,
        max_steps: int | None = None,
        dry_run: bool = False,
        **options: Unpack[ConversationOptions],
    ) -> Transcript:
        """Answers one request and carries out its calls, as Conversation.run() does."""
        conversation = self.conversation(tools, **options)
        return conversation.run(request, confirm=confirm, max_steps=max_steps, dry_run=dry_run)

    async def run_async(
        self,
        request: str,
        tools: Tools,
        *,
        confirm: Callable[[Call], bool | Awaitable[bool]] | None = None,
        max_steps: int | None = None,
        dry_run: bool = False,
        **options: Unpack[ConversationOptions],
    ) -> Transcript:
        conversation = await in_thread(lambda: self.conversation(tools, **options))
        return await conversation.run_async(
            request, confirm=confirm, max_steps=max_steps, dry_run=dry_run
        )

    def extract(self, text: str, kind: type[T], **options: Unpack[ConversationOptions]) -> T:
        """Fills in a Pydantic model, a dataclass or a TypedDict from the text."""
        return _extracted(kind, self._extractor(kind, options).ask(text))

    async def extract_async(
        self, text: str, kind: type[T], **options: Unpack[ConversationOptions]
    ) -> T:
        conversation = await in_thread(lambda: self._extractor(kind, options))
        return _extracted(kind, await conversation.ask_async(text))

    def embed(self, text: str) -> list[float]:
        """The text's embedding, a vector of length 1."""
        size = ctypes.c_size_t()
        given = native.as_c_text(text)
        native.call("ndl_model_embed", self._handle, given, None, size, ctypes.byref(size))
        vector = (ctypes.c_float * size.value)()
        native.call("ndl_model_embed", self._handle, given, vector, size, ctypes.byref(size))
        return list(vector)

    def _extractor(self, kind: type, options: Mapping[str, object]) -> Conversation:
        from ._pydantic import schema_of

        extracting = {"schema": schema_of(kind), "local_times": True, **options}
        return Conversation(self._handle, Toolset(None), extracting)


def _extracted(kind: type[T], reply: Reply) -> T:
    from ._pydantic import parse

    if not reply.calls:
        why = reply.withheld[0].message if reply.withheld else "the model found nothing to extract"
        raise ExtractionError(why, reply)
    try:
        value: T = parse(kind, reply.calls[0].arguments)
    except ValueError as error:  # from a validator, which a schema cannot express
        raise ExtractionError(str(error), reply) from error
    return value
