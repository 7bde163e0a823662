from __future__ import annotations

import threading
from collections.abc import Callable, Generator
from typing import Generic, TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    import asyncio  # which takes longer to import than a request takes to answer

    return await asyncio.to_thread(work)


class _Passes(Generic[T]):
    """The part of a stream that another thread may hold."""

    def __init__(self, passes: Generator[T | None, None, None]) -> None:
        self._passes = passes
        self._in_pass = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        with self._in_pass:
            self._passes.close()

    def next_item(self) -> T | None:
        while not self._is_closed:
            with self._in_pass:
                try:
                    if (item := next(self._passes)) is not None:
                        return item
                except StopIteration:
                    break
        return None


class Stream(Generic[T]):
    """The items of one answer, for `for` or for `async for`.

    The model runs as they are asked for. Closing the stream before its end drops the turn, as do
    Ctrl-C, cancelling the task that waits for it, and losing the last reference to it.
    """

    def __init__(self, passes: Generator[T | None, None, None]) -> None:
        """`passes` yields after each pass of the model, with None if that brought nothing."""
        self._passes = _Passes(passes)

    def close(self) -> None:
        """Any thread may call it. It waits for one pass at most."""
        self._passes.close()

    __del__ = close

    def __iter__(self) -> Stream[T]:
        return self

    def __next__(self) -> T:
        try:
            item = self._passes.next_item()
        except BaseException:
            self.close()
            raise
        if item is None:
            raise StopIteration
        return item

    def __aiter__(self) -> Stream[T]:
        return self

    async def __anext__(self) -> T:
        try:
            item = await in_thread(self._passes.next_item)
        except BaseException:
            self.close()
            raise
        if item is None:
            raise StopAsyncIteration
        return item

    def __enter__(self) -> Stream[T]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
