"""`needle run`, with programs, servers of the official MCP SDK, and servers that misbehave."""

import fcntl
import json
import os
import pty
import select
import shlex
import signal
import sys
import termios

import pytest
from chat import LIGHT, LIGHT_CALLS, TOOLS, TOOLS_FILE, read_line
from conftest import PROJECT

HALL = "turn off the hall light"
RECORD = """sh -c 'cat >> calls; echo {\\"ok\\": true}'"""


def python(*words):
    return shlex.join([sys.executable, *map(str, words)])


def mock(behaviour):
    return python(PROJECT / "test/cli/mock_mcp.py", TOOLS_FILE, behaviour)


def run(needle, *flags, **options):
    return needle("run", "-m", "demo", *flags, **options)


def first_result(transcript):
    return transcript["steps"][0]["results"][0]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def received(needle):
    return json_lines((needle.folder / "received.jsonl").read_text())


def test_a_program_gets_the_call_and_the_model_its_result(needle, tmp_path):
    transcript = run(needle, "--exec", RECORD, "--json", LIGHT).json()
    assert json_lines((tmp_path / "calls").read_text()) == LIGHT_CALLS
    assert first_result(transcript) == LIGHT_CALLS[0] | {"status": "done", "result": {"ok": True}}
    assert (transcript["end"], transcript["reply"]) == ("replied", "Done.")


def test_a_command_is_split_and_not_expanded(needle):
    command = r"""printf %s, 'a b' "c\"" $HOME * d\ e"""
    transcript = run(needle, "--exec", command, "--max-steps", 1, "--json", LIGHT).json(3)
    assert first_result(transcript)["result"] == 'a b,c",$HOME,*,d e,'
    assert transcript["end"] == "max_steps"


@pytest.mark.parametrize(
    ("arguments", "end", "code"),
    [
        (["--dry-run", LIGHT], "dry_run", 0),
        (["tell me a joke"], "declined", 0),
        (["dim the hall light to 150%"], "withheld", 3),
        (["--max-new-tokens", 3, LIGHT], "error", 3),
        (["é" * 3000], "error", 1),
    ],
)
def test_what_is_not_run(needle, tmp_path, arguments, end, code):
    assert run(needle, "--exec", RECORD, "--json", *arguments).json(code)["end"] == end
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--exec", "sh -c 'echo no bulb; exit 4'"], "exited with 4: no bulb"),
        (["--exec", "sh -c 'kill -9 $$'"], "signal 9"),
        (["--exec", "yes"], "limit of 1048576 bytes"),
        (["--exec", "printf '\\377'"], "not UTF-8"),
        (["--exec", "sleep 600", "--timeout", 0.1], "did not finish in 0.1 s"),
        (["--mcp", mock("dies")], "exited with 7"),
        (["--mcp", mock("floods")], "limit of 16777216 bytes"),
        (["--mcp", mock("chatters"), "--timeout", 0.1], "did not answer tools/call"),
        (["--mcp", mock("refuses")], "no such room (code -32602)"),
        (["--mcp", mock("shapeless")], "content: found a number"),
        (["--mcp", mock("large")], "limit of 1048576 bytes"),
    ],
)
def test_a_failing_tool_gives_an_error_result(needle, flags, why):
    transcript = run(needle, *flags, "--max-steps", 2, "--json", LIGHT).json(3)
    assert first_result(transcript)["status"] == "failed"
    assert why in first_result(transcript)["result"]["error"]
    assert len(transcript["steps"]) == 2


@pytest.mark.parametrize(
    ("flags", "code", "mention"),
    [
        ([], 2, "nothing would carry out"),
        (["--mcp", "a", "-t", TOOLS_FILE], 2, "give --exec"),
        (["--mcp", "a", "--exec", "cat"], 2, "needs --tools"),
        (["--exec", "a | b"], 2, "no shell"),
        (["--mcp", "'a"], 2, "never closed"),
        (["--exec", "cat", "--confirm"], 2, "needs a terminal"),
        (["--exec", "./absent"], 1, "./absent"),
        (["--mcp", "./absent"], 1, "cannot start ./absent"),
        (["--mcp", "false"], 1, "exited with 1"),
        (["--mcp", "a"] * 65, 1, "64"),
        (["--mcp", mock("ancient")], 1, "1999-01-01"),
        (["--mcp", mock("circular")], 1, "came twice"),
        (["--mcp-config", "{}"], 1, "mcpServers"),
        (["--mcp-config", '{"mcpServers": {"a": {}}}'], 1, "a: has no command"),
        (["--mcp-config", '{"mcpServers": {"a": {"args": [1]}}}'], 1, "a: args: found a number"),
    ],
)
def test_refusals(needle, flags, code, mention):
    run(needle, *flags, LIGHT, start_new_session=True).assert_error(code, mention)


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_no_descendant_of_an_unfinished_call_outlives_us(needle, ending):
    """They all hold our stderr, so it ends only when the last has."""
    script = "trap '' TERM; sleep 600 & echo started >&2" + ("; wait" if ending else "; exit 1")
    flags = ["-q", "--max-steps", 1, "--exec", shlex.join(["sh", "-c", script])]
    with needle.start(
        *["run", "-m", "demo", *flags, LIGHT],
        # A shell's background job, as these tests may be, hands on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert read_line(process.stderr) == "started\n"
        if ending:
            process.send_signal(ending)
        assert process.communicate(timeout=120) == (b"", b"")
        assert ending is None or process.returncode == -ending


@pytest.mark.parametrize(("typed", "code"), [("y", 0), ("", 3), ("no", 3)])
def test_confirm_asks_on_the_terminal(needle, tmp_path, typed, code):
    keyboard, terminal = pty.openpty()
    with needle.start(
        *["run", "-m", "demo", "--exec", RECORD, "--confirm", LIGHT],
        start_new_session=True,
        pass_fds=[terminal],
        preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
    ) as process:
        assert select.select([keyboard], [], [], 120)[0]
        assert os.read(keyboard, 999) == b'run set_light {"room":"kitchen","on":true}? [y/N] '
        os.write(keyboard, f"{typed}\n".encode())
        assert process.wait(120) == code
    os.close(keyboard)
    os.close(terminal)
    assert (tmp_path / "calls").exists() == (code == 0)


def test_every_page_is_read_and_the_servers_requests_are_answered(needle):
    result = run(needle, "--mcp", mock("asks"), "--json", LIGHT)
    assert result.json()["steps"][0]["tools_offered"] == [tool["name"] for tool in TOOLS]
    assert "a banner" in result.stderr
    hello, ready, *_, pong, refusal = received(needle)
    assert (hello["method"], ready["method"]) == ("initialize", "notifications/initialized")
    assert pong == {"jsonrpc": "2.0", "id": "a", "result": {}}
    assert (refusal["id"], refusal["error"]["code"]) == ("b", -32601)


def test_a_server_without_a_handshake(needle):
    assert run(needle, "--mcp", mock("stateless"), LIGHT).ok() == "Done.\n"
    meta = received(needle)[-1]["params"]["_meta"]
    assert meta["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"


def test_an_image_is_named(needle):
    result = run(needle, "--mcp", mock("image"), "--max-steps", 1, "--json", LIGHT)
    assert first_result(result.json(3))["result"] == "see\n[image]"
    assert "only text" in result.stderr


def test_a_dead_server_is_started_again(needle):
    flags = ["--mcp", mock("dies"), "--lines", "--json", "--max-steps", 1]
    lines = json_lines(run(needle, *flags, stdin=f"{LIGHT}\n{HALL}\n").ok(3))
    assert [first_result(line)["status"] for line in lines] == ["failed", "done"]
    methods = [message["method"] for message in received(needle)]
    assert (methods.count("initialize"), methods.count("tools/call")) == (2, 2)


def test_an_overdue_call_is_cancelled(needle):
    run(needle, "--mcp", mock("silent"), "--timeout", 0.1, "--max-steps", 1, LIGHT).ok(3)
    *_, call, cancel = received(needle)
    assert cancel["method"] == "notifications/cancelled"
    assert cancel["params"]["requestId"] == call["id"]


def test_a_server_of_the_sdk_from_a_config_file(needle, tmp_path):
    (tmp_path / "house").mkdir()
    (tmp_path / "house/server.py").write_text(
        """import os
from typing import Literal
from mcp.server import MCPServer
server = MCPServer("house")
@server.tool()
def set_light(room: Literal["kitchen", "bedroom", "hall"], on: bool) -> dict[str, str]:
    "Switch or dim a light"
    assert room == "kitchen"
    return {"bulb": os.environ["BULB"]}
server.run()
"""
    )
    house = {"command": sys.executable, "args": ["server.py"], "cwd": "house", "env": {"BULB": "a"}}
    servers = {"house": house | {"colour": 1}, "far": {"type": "sse"}, "off": {"disabled": True}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    flags = ["--mcp-config", "mcp.json", "--lines", "--json", "--max-steps", 1]
    result = run(needle, *flags, stdin=f"{LIGHT}\n{HALL}\n")
    good, bad = map(first_result, json_lines(result.ok(3)))
    assert (good["result"], bad["status"]) == ({"bulb": "a"}, "failed")
    assert "far: is skipped" in result.stderr
    assert "'colour' has no effect" in result.stderr


@pytest.mark.parametrize(("ending", "status"), [(0, "done"), (1, "failed")])
def test_a_result_that_is_too_long_for_the_model_is_kept(needle, ending, status):
    done = run(needle, "--exec", f"sh -c 'seq 5000; exit {ending}'", "--json", LIGHT)
    result = first_result(done.json(3))  # the demo answers the note with calls that are withheld
    assert (result["status"], "5000" in str(result["result"])) == (status, True)
    assert "too long for the model" in done.stderr
    assert len(done.stderr) < 2000


@pytest.mark.parametrize(("hint", "end"), [(True, "dry_run"), (False, "withheld")])
def test_a_servers_read_only_hint_is_believed(needle, tmp_path, hint, end):
    tools = [TOOLS[0] | {"annotations": {"readOnlyHint": hint}}]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    server = python(PROJECT / "test/cli/mock_mcp.py", "tools.json", "well")
    result = run(needle, "--mcp", server, "--dry-run", "--json", "is the kitchen light on?")
    assert json.loads(result.stdout)["end"] == end
