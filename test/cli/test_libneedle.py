"""libneedle2 and libneedle3, under upstream's own Python package.

A library holds one conversation for its process, so each test's code runs in a new one.
"""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

LIGHT_CALL = {"name": "set_light", "arguments": {"room": "kitchen", "on": True}}
COMMON = {"needle_load", "needle_init", "needle_complete", "needle_reset", "needle_last_error"}
SPEECH = {"needle_transcribe", "needle_stream_transcribe_process", "needle_stream_transcribe_stop"}
THIRD = {"needle_embed"} | SPEECH
CACTUS = {name.replace("needle", "cactus") for name in COMMON | THIRD}
CACTUS |= {"cactus_models", "cactus_set_threads", "cactus_set_audio", "cactus_describe"}

PREAMBLE = """
import ctypes, json, os, sys, warnings
import needle
warnings.simplefilter("ignore")
archive, tools = sys.argv[1], json.load(open(sys.argv[2]))
LIGHT = "turn on the kitchen light"
def show(*values): print(json.dumps(values))
"""


@pytest.fixture
def python(needle, lib_dir, demo, sanitized):
    """Runs code with `archive` and `tools` set, and returns what it gives to show()."""
    if sanitized:
        pytest.skip("Python cannot load a sanitized library; ctest covers it")

    def run(code, archive, **env):
        env |= {f"NEEDLE{n}_LIB_PATH": lib_dir / f"libneedle{n}.so" for n in (2, 3)}
        env |= needle.env | {"NEEDLE_TELEMETRY": "0", "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(
            [sys.executable, "-c", PREAMBLE + textwrap.dedent(code), archive, demo / "tools.json"],
            env=env,
            cwd=needle.folder,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(("generation", "more"), [(2, set()), (3, THIRD | CACTUS)])
def test_only_the_c_interface_is_exported(lib_dir, generation, more):
    command = ["nm", "--dynamic", "--defined-only", lib_dir / f"libneedle{generation}.so"]
    listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert {line.split()[-1] for line in listed.splitlines()} == COMMON | more


@pytest.mark.parametrize("generation", [2, 3])
def test_upstreams_client(python, demo, generation):
    code = """
        def set_light(**arguments): return {"ok": True}
        set_light._needle_tool = tools[0]
        agent = needle.Needle(tools=[set_light, *tools[1:]], weights=archive)
        first, second = agent.complete(LIGHT), agent.complete(LIGHT)
        agent.reset()
        again = agent.complete(LIGHT)
        agent.reset()
        extracted = needle.extract("set a timer for 5 minutes", tools[1], weights=archive)
        show(first, second, again, agent.run(LIGHT), extracted)
    """
    first, second, again, ran, extracted = python(code, demo / f"gen{generation}/demo.cact")
    assert (first["type"], first["function_calls"]) == ("call", [LIGHT_CALL])
    assert second["prompt_tokens"] > first["prompt_tokens"]
    assert again["logprobs"] == first["logprobs"]
    assert (ran["type"], ran["text"], ran["results"]) == ("respond", "Done.", [{"ok": True}])
    assert extracted == {"minutes": 5}


def test_upstreams_client_embeds(python, needle, data):
    archive = data / "cases/gen3-plain.cact"
    vector = python("show(*needle.Needle(weights=archive).embed(LIGHT))", archive)
    wanted = needle("embed", "--model", archive, stdin="turn on the kitchen light").json()
    assert vector == pytest.approx(wanted, abs=1e-7)


def test_with_no_weights_the_model_is_the_named_or_the_pulled_one(python, needle, demo):
    archive = demo / "gen2/demo.cact"
    code = """
        try: show(*needle.Needle(tools=tools, generation=2).complete(LIGHT)["function_calls"])
        except RuntimeError:
            why = needle._lib(2).needle_last_error
            why.restype = ctypes.c_char_p
            show(why().decode())
    """
    assert python(code, archive, NEEDLE_MODEL=archive) == [LIGHT_CALL]
    assert "needle pull needle2" in python(code, archive)[0]
    assert "found 'demo'" in python(code, archive, NEEDLE_MODEL="demo")[0]
    pulled = needle.cache / "needle/Cactus-Compute/needle2/needle2.cact"
    pulled.parent.mkdir(parents=True)
    shutil.copy(archive, pulled)
    assert python(code, archive) == [LIGHT_CALL]


@pytest.mark.parametrize("taken", [False, True])
def test_the_index_is_kept_and_a_file_in_its_place_is_left(python, data, tmp_path, taken):
    if taken:
        (tmp_path / "index").write_text("the vendor's")
    code = """
        tools += [dict(tools[0], name="sixth")]
        agent = needle.Needle(tools, weights=archive, tool_index_path="index", auto_date=False)
        reply = agent.complete(LIGHT, 8)
        show(reply["tools_offered"], reply["logprobs"], reply["warnings"])
    """
    first, second = (python(code, data / "cases/gen3-plain.cact") for _ in range(2))
    assert first == second
    assert (len(first[0]), first[2]) == (5, [])
    assert len(list((tmp_path / ("index.d" if taken else "index")).iterdir())) > 6
    assert not taken or (tmp_path / "index").read_text() == "the vendor's"


@pytest.mark.parametrize(("env", "delivered"), [({}, 0), ({"NEEDLE_GUARD": "off"}, 1)])
def test_the_guard_and_the_vendors_names(python, demo, env, delivered):
    code = """
    tools[0]["name"] = "setLight"
    agent = needle.Needle(tools=tools, weights=archive, auto_date=False)
    found = agent.complete("dim the hall light to 150%")
    show(found["function_calls"], found["suppressed_calls"])
    """
    calls, suppressed = python(code, demo / "gen3/demo.cact", **env)
    assert len(calls) == delivered
    assert [call["name"] for call in calls + suppressed] == ["setLight"]


def test_speech_fails_with_our_message(python, demo):
    code = """
    def why(attempt):
        try: attempt()
        except RuntimeError as error: return str(error)
    whistle, silence = needle.Whistle(weights=archive), [0.0] * 160
    show(why(lambda: whistle.transcribe(silence)), why(lambda: list(whistle.stream([silence]))),
         why(lambda: list(whistle.stream([]))), why(lambda: whistle.embed(silence)))
    """
    messages = python(code, demo / "gen3/demo.cact")
    assert [message.split(";")[0] for message in messages] == ["speech is not supported"] * 4


def test_the_arguments_of_an_older_client_fail_cleanly(python, demo):
    code = """
    library = ctypes.CDLL(os.environ["NEEDLE3_LIB_PATH"])
    library.needle_last_error.restype = ctypes.c_char_p
    junk = ctypes.c_void_p(8)
    result = library.needle_complete(b"hi", 512, ctypes.create_string_buffer(99), 99, junk, 99)
    show(result, library.needle_last_error().decode())
    """
    result, message = python(code, demo / "gen3/demo.cact")
    assert (result, "cactus-needle does from 3.1" in message) == (-1, True)


def test_the_names_of_upstreams_present_package(python, demo):
    """`cactus-compute` 4 cannot be installed here, so these are the calls in its source."""
    code = """
    library = ctypes.CDLL(os.environ["NEEDLE3_LIB_PATH"])
    library.cactus_last_error.restype = ctypes.c_char_p
    out, archive = ctypes.create_string_buffer(65536), open(archive, "rb").read()
    def answer():
        assert library.cactus_complete(LIGHT.encode(), None, 0, 256, out, len(out)) > 0
        return json.loads(out.value)
    def why(result):
        assert result < 0 and out.value == library.cactus_last_error()
        return out.value.decode().split(";")[0]

    loaded = [library.cactus_models()]
    assert library.cactus_load(archive, ctypes.c_ulonglong(len(archive))) == 0
    loaded.append(library.cactus_models())
    library.cactus_set_threads(3)
    library.cactus_set_audio(b"en", None, 0)
    assert library.cactus_init(None, json.dumps(tools).encode(), None) > 0
    first = answer()
    library.cactus_reset()
    show(loaded, first["function_calls"], answer()["logprobs"] == first["logprobs"], [
        why(library.cactus_transcribe(None, 0, None, None, 0, out, len(out))),
        why(library.cactus_stream_transcribe_process(None, 0, None, None, out, len(out))),
        why(library.cactus_stream_transcribe_stop(out, len(out))),
        why(library.cactus_describe(b"rgb", 1, 1, None, None, None, out, len(out)))])
    """
    refusals = ["speech is not supported"] * 3 + ["vision is not supported"]
    assert python(code, demo / "gen3/demo.cact") == [[0, 1], [LIGHT_CALL], True, refusals]


def test_libndl_exports_what_its_header_declares(project, lib_dir):
    header = (project / "apps/libndl/include/needle/ndl.h").read_text()
    listed = subprocess.check_output(
        ["nm", "-D", "--defined-only", lib_dir / "libndl.so"], text=True
    )
    exported = {line.split()[-1] for line in listed.splitlines()}
    assert exported == set(re.findall(r"^NDL_API .*?(ndl_\w+)\(", header, re.M))


def test_the_clock_comes_from_the_environment(python, demo):
    code = """
    day = {"type": "object", "properties": {"date": {"type": "string", "format": "date"}}}
    tools.append({"name": "book_table", "parameters": day})
    found = needle.Needle(tools=tools, weights=archive, auto_date=False).complete(LIGHT)
    told = needle.Needle(tools=tools, weights=archive, system="date: 2027-01-05 Tue")
    show(found["logprobs"] == told.complete(LIGHT)["logprobs"])
    """
    assert python(code, demo / "gen3/demo.cact", NEEDLE_NOW="2027-01-05T09:30") == [True]
    assert python(code, demo / "gen3/demo.cact", NEEDLE_NOW="none") == [False]
