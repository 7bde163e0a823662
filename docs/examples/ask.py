"""ask.py LIBRARY MODEL TOOLS REQUEST...: answers the requests at once, each on its own thread."""

import ctypes
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

library, archive, tools, *requests = sys.argv[1:]
ndl = ctypes.CDLL(library)


def call(name: str, *arguments: object) -> ctypes.c_char_p:
    """Calls a function whose last two arguments receive a pointer and an error."""
    result, error = ctypes.c_char_p(), ctypes.c_char_p()
    if ndl[name](*arguments, ctypes.byref(result), ctypes.byref(error)) != 0:
        raise RuntimeError(take_text(error))
    return result


def take_text(pointer: ctypes.c_char_p) -> str:
    text = (pointer.value or b"").decode()
    ndl.ndl_free(pointer)
    return text


def answer(request: str) -> object:
    options = json.dumps({"tools": Path(tools).read_text("utf-8")})
    conversation = call("ndl_conversation_new", model, options.encode())
    try:
        envelope = take_text(call("ndl_ask", conversation, request.encode(), None))
    finally:
        ndl.ndl_conversation_free(conversation)
    return json.loads(envelope)["function_calls"]


model = call("ndl_model_open", archive.encode(), None)
with ThreadPoolExecutor() as pool:
    for calls in pool.map(answer, requests):
        print(json.dumps(calls))
ndl.ndl_model_free(model)
