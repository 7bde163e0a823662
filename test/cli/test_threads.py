"""Threads that cannot start, and the C library in a forked child."""

import resource
import subprocess
import sys

import numpy as np
import pytest
from chat import ARCHIVES, CHECKPOINTS, DEMO, TOOLS_FILE
from model_files import Model

MIB = 1 << 20


@pytest.fixture(autouse=True)
def unsanitized(sanitized):
    if sanitized:
        pytest.skip("a sanitizer needs more address space, and Python cannot load its libraries")


@pytest.mark.parametrize("stack", [8 * MIB, 1024 * MIB], ids=["few fit", "none fits"])
def test_little_address_space_means_fewer_threads(needle, tmp_path, stack):
    if resource.getrlimit(resource.RLIMIT_STACK)[1] in range(stack):
        pytest.skip("the stack's limit cannot be raised")

    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (stack, stack))
        resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))

    score = ("score", "--model", ARCHIVES[3], "--ids", ",".join(["20"] * 200))
    assert needle(*score, "--threads", 256, preexec_fn=limit).ok() == needle(*score).ok()
    needle("build", CHECKPOINTS[3], "-o", "a.cact", "--threads", 256, preexec_fn=limit).ok()
    needle("build", CHECKPOINTS[3], "-o", "b.cact").ok()
    assert (tmp_path / "a.cact").read_bytes() == (tmp_path / "b.cact").read_bytes()


FORKS = """
import ctypes, json, os, signal, sys, threading, time
lib = ctypes.CDLL(sys.argv[1])
model, tools = (open(path, "rb").read() for path in sys.argv[2:])

def start():
    assert lib.needle_load(model, ctypes.c_ulonglong(len(model))) == 0
    assert lib.needle_init(None, tools, None) > 0

def calls(text=b"turn on the kitchen light"):
    out = ctypes.create_string_buffer(1 << 16)
    assert lib.needle_complete(text, None, 0, 128, out, len(out)) > 0
    return json.loads(out.value)["function_calls"]

def in_child(body):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        signal.alarm(60)  # so that a hang fails the test
        os.write(writer, json.dumps(body()).encode())
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    return json.loads(os.read(reader, 1 << 16))

def afresh():
    start()
    return calls()

first = afresh()
assert first and len(os.listdir("/proc/self/task")) > 1
assert in_child(afresh) == first
assert in_child(lambda: calls(b"set a timer for 5 minutes")) == calls(b"set a timer for 5 minutes")

def keep_busy():
    while not done:
        lib.needle_reset()
        calls()
        time.sleep(0.001)

done = False
busy = threading.Thread(target=keep_busy, daemon=True)
busy.start()
assert all(in_child(afresh) == first for _ in range(5))
done = True
busy.join()
"""


@pytest.fixture
def wide_demo(needle, tmp_path):
    """The demo with four times the attention heads, the new ones zero, so that it gets threads."""
    model = Model.load(CHECKPOINTS[3])
    for path, array in model.arrays.items():
        if "/self_attn/" in path and path.endswith(("_proj/kernel", "_taps")):
            axis = -2 if "out_proj" in path else -1
            model.arrays[path] = np.concatenate([array, *[np.zeros_like(array)] * 3], axis)
    model.config["num_heads"] *= 4
    model.config["num_kv_heads"] *= 4
    checkpoint = model.as_safetensors(tmp_path / "wide.safetensors")
    needle("build", checkpoint, "--tokenizer", DEMO / "gen3/tokenizer.model").ok()
    bench = ("bench", "--model", "wide.cact", "--prompt-tokens=1", "--new-tokens=1", "--json")
    if needle(*bench).json()["threads"] == 1:
        pytest.skip("there is only one processor")
    return tmp_path / "wide.cact"


def test_the_c_library_works_in_a_forked_child(needle, lib_dir, wide_demo):
    """The child loads a model, goes on with a conversation, and is forked during a call."""
    done = subprocess.run(
        [sys.executable, "-c", FORKS, lib_dir / "libneedle3.so", wide_demo, TOOLS_FILE],
        env=needle.env,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
