"""libndl, through ctypes, which releases the GIL for each call. needle/ndl.h describes it."""

import ctypes
import json
import os
import sys
import weakref
from collections.abc import Mapping
from enum import IntEnum
from pathlib import Path

from ._errors import ContextOverflowError, Error, InputError, ModelError, StateError, ToolError

_FILE = {"win32": "ndl.dll", "darwin": "libndl.0.dylib"}.get(sys.platform, "libndl.so.0")
library = ctypes.CDLL(str(Path(__file__).with_name(_FILE)))

# By ndl_status.
_ERRORS: dict[int, type[Exception]] = {
    1: InputError,
    2: InputError,
    3: ModelError,
    4: ToolError,
    5: ContextOverflowError,
    6: StateError,
    8: MemoryError,
}


class Event(IntEnum):
    WORKING = 0
    REASONING = 1
    PROSE = 2
    ENVELOPE = 3
    CALL = 4
    TRANSCRIPT = 5


def version() -> str:
    library.ndl_version.restype = ctypes.c_char_p
    return str(library.ndl_version().decode())


def as_c_text(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"found {type(text).__name__}; expected a str")
    if "\0" in text:  # at which C would end it
        raise InputError("the text has a NUL character")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"the text is not Unicode: {error}") from None


def as_c_options(options: Mapping[str, object]) -> bytes:
    def spell_path(value: object) -> object:
        if not isinstance(value, os.PathLike):
            raise InputError(f"the options: JSON cannot hold a {type(value).__name__}")
        return os.fspath(value)

    return as_c_text(json.dumps(options, ensure_ascii=False, default=spell_path))


def _take_text(pointer: ctypes.c_char_p) -> str:
    text = pointer.value or b""
    library.ndl_free(pointer)
    return text.decode(errors="replace")  # a message may quote a file's name


def call(function: str, *arguments: object) -> None:
    """Calls a function whose last argument receives an error."""
    message = ctypes.c_char_p()
    if status := getattr(library, function)(*arguments, ctypes.byref(message)):
        raise _ERRORS.get(status, Error)(_take_text(message))


def call_for_text(function: str, *arguments: object) -> str:
    text = ctypes.c_char_p()
    call(function, *arguments, ctypes.byref(text))
    return _take_text(text)


def _release(free: str, pointer: ctypes.c_void_p, _needs: object) -> None:
    # A generator in the same garbage cycle is closed afterwards, and passes the handle once more.
    freed, pointer.value = ctypes.c_void_p(pointer.value), None
    getattr(library, free)(freed)


class Handle:
    """What `make` returns, until free() or the garbage collector passes it to `free`."""

    def __init__(self, make: str, *arguments: object, free: str, needs: object = None) -> None:
        """`needs` is kept alive until this is freed, even if both are in one garbage cycle."""
        self._as_parameter_ = ctypes.c_void_p()
        self.free = weakref.finalize(self, _release, free, self._as_parameter_, needs)
        self.free.atexit = False  # when a daemon thread may still be using it
        call(make, *arguments, ctypes.byref(self._as_parameter_))

    def next_event(self, function: str) -> tuple[Event, str]:
        event = ctypes.c_int()
        text = call_for_text(function, self, ctypes.byref(event))
        return Event(event.value), text
