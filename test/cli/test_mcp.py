"""MCP servers as people configure them: files, filters, the environment, and HTTP."""

import json
import os
import select
import shlex
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from chat import LIGHT, TOOLS, TOOLS_FILE, read_line
from conftest import PROJECT

REPORTS = PROJECT / "test/data/reports/run"
MESSAGE = "text Ben I am at the office"


def python(*words):
    return shlex.join([sys.executable, *map(str, words)])


def mock(behaviour):
    return python(PROJECT / "test/cli/mock_mcp.py", TOOLS_FILE, behaviour)


def config(**servers):
    return ["--mcp-config", json.dumps({"mcpServers": servers})]


def run(needle, *flags, **options):
    return needle("run", "-m", "demo", "--json", "--max-steps", 1, *flags, **options)


def step(done):
    return json.loads(done.stdout)["steps"][0]


def result(done):
    return step(done)["results"][0]["result"]


@pytest.fixture
def home(needle, tmp_path):
    """Runs with one of the files, and returns the calls that the servers got too."""
    shutil.copy(REPORTS / "server.py", tmp_path)
    (tmp_path / "calls.log").touch()

    def run_file(name, request):
        env = {"HOME": tmp_path, "HOME_TOKEN": "${sesame}"}
        done = run(needle, "--mcp-config", REPORTS / f"{name}.json", request, env=env)
        return done, list(map(json.loads, (tmp_path / "calls.log").read_text().splitlines()))

    return run_file


@pytest.mark.parametrize(
    "name", ["exclude-tools", "include-tools", "disabled-tools", "not-enabled"]
)
def test_a_tool_that_is_off_is_neither_offered_nor_run(home, name):
    done, calls = home(name, MESSAGE)
    assert step(done)["tools_offered"] == ["set_light"]
    assert "send_message" not in [call["name"] for call in calls]


@pytest.mark.parametrize(
    ("name", "token", "warning"),
    [
        ("variable", "${sesame}", ""),
        ("variable-default", None, ""),
        ("tilde", None, ""),
        ("comments", None, ""),
        ("one-missing", None, "printer-server-not-installed"),
        ("shared-name", None, "both have a tool named health"),
    ],
)
def test_the_files_of_other_clients(home, name, token, warning):
    done, calls = home(name, LIGHT)
    assert [(call["name"], call["token"]) for call in calls] == [("set_light", token)]
    assert warning in done.stderr


@pytest.mark.parametrize(
    "source", [["--mcp", mock("well")], ["--exec", "cat", "-t", TOOLS_FILE], ["--exec", "cat"]]
)
def test_the_flags_filter_every_source(needle, source):
    flags = ["--allow-tool", "set_[lt]*", "--deny-tool", "*timer", "--deny-tool", "absent"]
    done = run(needle, *source, *flags, LIGHT)
    assert step(done)["tools_offered"] == ["set_light"]
    assert step(done)["results"][0]["status"] == "done"
    assert "'absent' is denied, but matches no tool" in done.stderr


@pytest.mark.parametrize(
    ("flags", "mention"),
    [
        (config(a={"command": "${NOT_SET}"}), "the variable NOT_SET is not set"),
        (config(a={"command": "${input:key}"}), "expected ${VAR}"),
        (config(a={"command": "${A"}), "never closed"),
        (config(a={"command": "a", "enabled": False}), "no server that is enabled"),
        (config(a={"command": "a", "excludeTools": "b"}), "a: excludeTools: found a string"),
        (config(a={"url": "ftp://127.0.0.1"}), "not an http"),
        (config(a={"url": "a", "headers": {"A": "b\r\nC: d"}}), "line break"),
        (["--mcp-config", '{/* a */ "mcpServers":\n oops}'], "line 2"),
        (["--mcp-config", "[/**/" + "[" * 9999], "limit of 256"),
        (["--exec", "cat", "--deny-tool", "*"], "switched off"),
    ],
)
def test_refusals(needle, flags, mention):
    needle("run", "-m", "demo", *flags, LIGHT).assert_error(1, mention)


def test_a_server_gets_no_secrets_and_its_own_path_finds_it(needle, tmp_path):
    script = tmp_path / "bin/house"
    script.parent.mkdir()
    script.write_text(f"#!/bin/sh\n/usr/bin/env > seen\nexec {mock('well')}\n")
    script.chmod(0o755)
    env = {"HF_TOKEN": "secret", "USER": "ann", "BULB": "a"}
    house = {"command": "house", "env": {"PATH": str(script.parent), "OWN": "${env:BULB}"}}
    for flags in ["--mcp", "bin/house"], config(house=house, other={"command": "${NOT_SET}"}):
        done = run(needle, *flags, LIGHT, env=env)
        seen = dict(line.split("=", 1) for line in (tmp_path / "seen").read_text().splitlines())
        assert result(done) == {"ok": True}
        assert (seen["USER"], seen.keys() & {"HF_TOKEN", "BULB"}) == ("ann", set())
    assert seen["OWN"] == "a"
    assert "NOT_SET" in done.stderr
    assert result(run(needle, "--exec", "printenv HF_TOKEN", LIGHT, env=env)) == "secret"


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        ("nan", {"a": [None, None, 1.5]}),
        ("latin", "caf\ufffd"),
        ("quoted", "lit"),
        ("complains", {"ok": True}),
        ("list", {"result": ["a", "b"]}),
    ],
)
def test_an_odd_reply_is_read(needle, behaviour, expected):
    assert result(run(needle, "--mcp", mock(behaviour), LIGHT)) == expected


def test_an_unreadable_reply_is_not_waited_out(needle):
    done = run(needle, "--mcp", mock("garbled"), "--timeout", 86400, LIGHT)
    assert "its answer cannot be read" in result(done)["error"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (
            "text-and-metadata",
            {"text": "Sleet, 2 degrees", "data": {"station": "N4", "cached": False}},
        ),
        ("text-and-empty", "Fog until noon"),
        ("same-twice", {"sky": "clear"}),
        ("sentence", "OK"),
    ],
)
def test_text_beside_structured_content(needle, tmp_path, mode, expected):
    server = python(REPORTS / "server.py", "set_light", mode)
    assert result(run(needle, "--mcp", server, LIGHT, env={"HOME": tmp_path})) == expected


def test_a_background_job_outlives_a_call_that_succeeded(needle, tmp_path):
    """The job holds the program's stdout, and prints to it once needle has ended."""
    ends = []
    for name in "go", "rung":
        os.mkfifo(tmp_path / name)
        ends.append(os.open(tmp_path / name, os.O_RDWR))
    script = "(read word < go; echo noise; echo $word > rung) 2> /dev/null & echo started"
    done = run(needle, "--exec", shlex.join(["sh", "-c", script]), LIGHT)
    os.write(ends[0], b"ring\n")
    assert result(done) == "started"
    assert select.select([ends[1]], [], [], 120)[0]
    assert os.read(ends[1], 99) == b"ring\n"
    for end in ends:
        os.close(end)


SDK_SERVER = """import socket, sys, uvicorn
from typing import Literal
from mcp.server import MCPServer
server = MCPServer("house", log_level="ERROR")
@server.tool()
def set_light(room: Literal["kitchen", "bedroom", "hall"], on: bool) -> str:
    "Switch or dim a light"
    return f"The {room} is lit"
app = server.streamable_http_app(**{name: True for name in sys.argv[1:]})
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
"""


@pytest.mark.parametrize("options", [[], ["json_response"], ["stateless_http"]])
def test_the_sdks_server_on_http(needle, options):
    command = [sys.executable, "-c", SDK_SERVER, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as server:
        try:
            done = run(needle, "--mcp", read_line(server.stdout).strip(), LIGHT)
        finally:
            server.kill()
    assert result(done) == "The kitchen is lit"
    assert "MCP server" not in done.stderr


class Handler(BaseHTTPRequestHandler):
    """Serves set_light. The server's `on_call` answers each call."""

    def log_message(self, *_):
        pass

    def reply(self, status, body="", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def answer(self, value, **headers):
        body = json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": value})
        self.reply(200, body, content_type="application/json", **headers)

    def stream(self, text):
        self.reply(200, text, content_type="text/event-stream")

    def do_DELETE(self):
        self.server.seen.append(("DELETE", self.headers))
        self.reply(200)

    def do_POST(self):
        self.message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method = self.message.get("method")
        if self.path == "/old":
            self.reply(307, location=self.server.moved_to)
            return
        self.server.seen.append((method, self.headers))
        if method == "initialize":
            self.server.session = f"s{len(self.server.seen)}"
            greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            self.answer(greeting, mcp_session_id=self.server.session)
        elif self.headers["mcp-session-id"] != self.server.session:
            self.reply(404)
        elif method == "tools/call":
            self.server.on_call(self)
        elif method in ("tools/list", "ping"):
            self.answer({"tools": TOOLS[:1]})
        else:
            self.reply(202)


def light(handler):
    handler.answer({"content": [{"type": "text", "text": "lit"}]})


@pytest.fixture
def serve():
    servers = []

    def start(on_call=light):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.on_call, server.seen, server.moved_to = on_call, [], "/mcp"
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def methods(server):
    return [method for method, _ in server.seen]


@pytest.mark.parametrize("key", ["url", "serverUrl", "httpUrl"])
def test_headers_follow_a_redirect_within_the_origin(needle, serve, key):
    server = serve()
    entry = {key: f"{server.url}/old", "headers": {"Authorization": "Bearer ${KEY}"}}
    assert result(run(needle, *config(a=entry), LIGHT, env={"KEY": "k"})) == "lit"
    assert {headers["authorization"] for _, headers in server.seen} == {"Bearer k"}
    assert {headers["mcp-protocol-version"] for _, headers in server.seen[1:]} == {"2025-06-18"}
    assert methods(server)[-1] == "DELETE"


@pytest.mark.parametrize("mention", ["another origin", "limit of 5"])
def test_a_redirect_that_is_not_followed(needle, serve, mention):
    server, other = serve(), serve()
    server.moved_to = other.url if mention == "another origin" else "/old"
    needle("run", "-m", "demo", "--mcp", f"{server.url}/old", LIGHT).assert_error(1, mention)
    assert other.seen == []


def test_an_expired_session_is_renewed_before_the_call(needle, serve):
    def light_and_forget(handler):
        handler.server.session = None
        light(handler)

    server = serve(light_and_forget)
    done = run(needle, "--mcp", server.url, "--lines", stdin=f"{LIGHT}\n{LIGHT}\n")
    steps = [json.loads(line)["steps"][0] for line in done.stdout.splitlines()]
    assert [each["results"][0]["result"] for each in steps] == ["lit", "lit"]
    assert (methods(server).count("initialize"), methods(server).count("tools/call")) == (2, 2)


def test_a_stream_that_asks_and_stays_open(needle, serve):
    def ask_and_answer(handler):
        handler.stream(': hello\r\n\r\ndata: {"jsonrpc":"2.0","id":"a","method":"ping"}\r\n\r\n')
        handler.wfile.write(
            b'event: message\ndata: {"jsonrpc":"2.0","id":%d,\n' % handler.message["id"]
            + b'data: "result":{"structuredContent":{"a":1}}}\n\n'
        )
        handler.rfile.read()

    server = serve(ask_and_answer)
    assert result(run(needle, "--mcp", server.url, "--timeout", 86400, LIGHT)) == {"a": 1}
    assert methods(server)[-3:] == ["tools/call", None, "DELETE"]


@pytest.mark.parametrize(
    ("on_call", "timeout", "why"),
    [
        (lambda handler: handler.reply(404), 60, "status 404"),
        (lambda handler: handler.reply(401), 60, "Authorization"),
        (lambda handler: handler.reply(200, "<html>"), 60, "without an answer"),
        (lambda handler: handler.stream(": bye\n\n"), 60, "without an answer"),
        (lambda handler: handler.reply(200, "x" * (2**24 + 1)), 60, "limit of 16777216"),
        (lambda handler: handler.stream("x" * (2**24 + 1)), 60, "limit of 16777216"),
        (lambda handler: None, 60, "Empty reply"),
        (lambda handler: handler.rfile.read(), 1, "did not answer tools/call"),
    ],
)
def test_a_call_that_fails_is_not_sent_again(needle, serve, on_call, timeout, why):
    server = serve(on_call)
    assert why in result(run(needle, "--mcp", server.url, "--timeout", timeout, LIGHT))["error"]
    assert methods(server).count("tools/call") == 1


@pytest.mark.parametrize("off", [False, {"enabled": False}, {"disabled": True}])
def test_tools_that_are_switched_off_by_name(needle, off):
    command = [sys.executable, str(REPORTS / "server.py"), "set_light,send_message"]
    flags = config(home={"command": command, "tools": {"send_message": off, "set_light": True}})
    assert step(run(needle, *flags, MESSAGE))["tools_offered"] == ["set_light"]


def test_a_warning_leaves_out_the_values_in_a_command(needle):
    done = run(needle, "--mcp", "env TOKEN=sesame false", "--mcp", mock("well"), LIGHT)
    assert "env TOKEN=... false" in done.stderr
    assert "sesame" not in done.stderr + done.stdout


def test_a_message_may_follow_noise_on_its_line(needle):
    server = python(REPORTS / "server.py", "set_light")
    noisy = shlex.join(["sh", "-c", f"{server} | sed -u 's/^/working.../'"])
    assert result(run(needle, "--mcp", noisy, LIGHT)) == {"ok": True}
