"""The vendor's routes, and the server's limits, guards and life."""

import json
import signal
import time
from contextlib import ExitStack, closing

import pytest
from server import CHAT, LIGHT, LIGHT_CALL, serving, user

MAX_BODY = 100_000
CORS = "Access-Control-Allow-Origin"


@pytest.fixture(scope="module")
def running(make_needle):
    with serving(make_needle(), "--model", "demo", "--max-body", MAX_BODY) as server:
        yield server


@pytest.fixture
def server(running):
    assert running.post("/reset").ok() == {"ok": True}
    return running


def test_fixed_routes(server):
    assert server.get("/health").ok() == {"status": "ok"}
    assert server.get("/model?x=1").ok() == {"name": "demo"}
    assert "/complete" in server.get("/absent").ok(404)["error"]
    assert server.get("/v1/absent").ok(404)["error"]["code"] == "not_found"
    wrong = server.get("/complete")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")


def test_input_holds_a_conversation_until_reset(server, needle):
    alone = needle("generate", "--model", "demo", "--prompt", LIGHT, "--json").json()
    first = server.post("/complete", {"input": LIGHT}).ok()
    assert list(first) == list(alone)
    assert (first["function_calls"], first["logprobs"]) == ([LIGHT_CALL], alone["logprobs"])

    server.post("/complete", {"query": "set a timer for 5 minutes"}).ok()
    reply = server.post("/complete", {"input": '{"ok":true}'}).ok()
    assert (reply["type"], reply["text"]) == ("respond", "Done.")

    server.post("/reset", {}).ok()
    assert server.post("/complete", {"input": LIGHT}).ok()["logprobs"] == first["logprobs"]


@pytest.mark.parametrize("encode", [list, json.dumps])
def test_query_brings_its_tools(server, demo, encode):
    tools = json.loads((demo / "tools.json").read_text())[:2]
    reply = server.post("/complete", {"query": LIGHT, "tools": encode(tools), "colour": 1}).ok()
    assert reply["function_calls"] == [LIGHT_CALL]
    assert reply["tools_offered"] == ["set_light", "set_timer"]
    assert reply["warnings"] == ['these keys have no effect: ["colour"]']


def test_no_tools_is_declined_and_a_short_budget_is_truncated(server):
    declined = server.post("/complete", {"query": LIGHT, "tools": []}).ok()
    assert (declined["type"], declined["success"], declined["function_calls"]) == ("call", True, [])
    short = server.post("/complete", {"query": LIGHT, "max_new_tokens": 6}).ok()
    assert (short["error_code"], short["function_calls"]) == ("truncated", [])


@pytest.mark.parametrize(
    ("body", "code", "mention"),
    [
        (b"", "bad_request", "the body"),
        (b'{"input":', "bad_request", "line 1"),
        (b'{"input":"\xff"}', "bad_request", "line 1"),
        ([], "bad_request", "expected an object"),
        ({}, "bad_request", "neither"),
        ({"input": "a", "query": "b"}, "bad_request", "both"),
        ({"input": ""}, "bad_request", "input: is empty"),
        ({"input": 5}, "bad_request", "input: found a number"),
        ({"input": "a", "tools": []}, "bad_request", "tools"),
        ({"query": "a", "tools": [{}]}, "bad_request", "tools: tool 1"),
        ({"query": "a", "max_new_tokens": -1}, "bad_request", "max_new_tokens"),
        ({"input": "x y " * 9000}, "context_overflow", "positions"),
    ],
    ids=range(12),
)
def test_a_bad_request_gets_an_envelope(server, body, code, mention):
    envelope = server.post("/complete", body).ok(400)
    assert (envelope["success"], envelope["error_code"]) == (False, code)
    assert mention in envelope["error"]


@pytest.mark.parametrize("label", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_body_is_json_whatever_its_label(server, label):
    body = json.dumps({"query": LIGHT}).ljust(MAX_BODY).encode()
    reply = server.post("/complete", body, headers={"Content-Type": label}).ok()
    assert reply["function_calls"] == [LIGHT_CALL]


def test_the_body_limit(server):
    assert server.post("/complete", iter([b'{"query":', b'"hello"}'])).ok()["success"]
    for body in (b" " * (MAX_BODY + 1), b" " * 8_000_000, iter([b" " * 1000] * 101)):
        assert str(MAX_BODY) in server.post(CHAT, body).ok(413)["error"]["message"]


def converse(server, data):
    """All that the server says until it closes the connection."""
    with server.socket() as client, client.makefile("rb") as reader:
        client.sendall(data)
        return reader.read()


def test_requests_may_be_pipelined_and_a_post_may_have_no_length(server):
    said = converse(
        server,
        b"POST /reset HTTP/1.1\r\nHost: localhost\r\n\r\n"
        b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
    )
    assert said.count(b"HTTP/1.1 200") == 2


@pytest.mark.parametrize(
    "data",
    [
        b"hello\r\n\r\n",
        b"POST /complete HTTP/1.1\r\nContent-Length: -5\r\n\r\n",
        b"GET /health HTTP/1.1\r\n" + b"A: b\r\n" * 20_000 + b"\r\n",
    ],
    ids=["words", "length", "head"],
)
def test_what_is_not_http_is_refused(server, data):
    said = converse(server, data)
    assert said.startswith(b"HTTP/1.1 400")
    assert said.count(b"HTTP/1.1") == 1


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "LOCALHOST:1", 200),
        ("Host", "[::1]:8080", 200),
        ("Host", "site.invalid", 403),
        ("Host", "127.0.0.1.site.invalid:8080", 403),
        ("Origin", "http://localhost:3000", 200),
        ("Origin", "https://localhost.site.invalid", 403),
        ("Origin", "null", 403),
    ],
)
def test_foreign_sites_are_refused(server, header, value, status):
    server.get("/model", headers={header: value}).ok(status)


def preflight(server, origin):
    headers = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,x-stainless-os",
    }
    with closing(server.connect()) as connection:
        connection.request("OPTIONS", CHAT, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers


def test_by_default_no_page_may_read_an_answer(server):
    origin = "http://localhost:3000"
    assert CORS not in server.get("/model", headers={"Origin": origin}).headers
    assert CORS not in preflight(server, origin)[1]


def test_allowed_hosts_and_origins(needle):
    page = "https://app.example"
    flags = ["--allow-host", "Box.Local", "--allow-host", "fd00::1", "--api-key", "k"]
    with serving(needle, *flags, "--allow-origin", "https://App.example:443/") as server:
        for host, status in [("box.local:1", 200), ("[fd00::1]:1", 200), ("a.box.local", 403)]:
            server.get("/health", headers={"Host": host}).ok(status)
        for origin in "http://app.example", page + ":8443", page + ".invalid", "http://box.local":
            status, headers = preflight(server, origin)
            assert (status, headers[CORS]) == (403, None)
        status, headers = preflight(server, page)
        assert (status, headers[CORS]) == (204, page)
        assert headers["Access-Control-Allow-Headers"] == "authorization,x-stainless-os"
        for key, status in ("k", 200), ("wrong", 401):
            sent = {"Origin": page, "Authorization": f"Bearer {key}"}
            answer = server.post("/complete", {"query": LIGHT}, headers=sent)
            assert (answer.status, answer.headers[CORS]) == (status, page)
            assert answer.headers["Vary"] == "Origin"


def test_a_star_allows_any(needle):
    with serving(needle, "--allow-host", "*", "--allow-origin", "*") as server:
        answer = server.get("/model", headers={"Host": "a.invalid", "Origin": "null"})
        assert (answer.status, answer.headers[CORS]) == (200, "null")


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--allow-host", value) for value in ("", "http://a", "*.a")]
    + [("--allow-origin", value) for value in ("", "app.example", "https://a/page")],
)
def test_a_name_that_could_never_match_is_refused(needle, flag, value):
    needle("serve", "--port", 0, flag, value).assert_error(2, flag)


def test_the_body_of_a_refused_request_is_not_taken_for_another(server):
    body = b"POST /reset HTTP/1.1\r\nHost: localhost\r\n\r\n"
    head = b"POST /complete HTTP/1.1\r\nOrigin: null\r\nContent-Length: %d\r\n\r\n" % len(body)
    said = converse(server, head + body)
    assert said.startswith(b"HTTP/1.1 403")
    assert said.count(b"HTTP/1.1") == 1


@pytest.mark.parametrize(("args", "variable"), [((), "sesame"), (("--api-key", "sesame"), "other")])
def test_the_api_key(needle, args, variable):
    with serving(needle, *args, env={"NEEDLE_API_KEY": variable}) as server:
        server.get("/health").ok()
        server.post("/complete", {"input": LIGHT}).ok(401)
        for key in ("Bearer other", "Bearer sesam", "Bearer sesamesesame", "sesame", "Bearer"):
            refused = server.get("/v1/models", headers={"Authorization": key}).ok(401)
            assert refused["error"]["code"] == "invalid_api_key"
        assert server.openai("sesame").models.retrieve("demo").id == "demo"


def test_idle_connections_starve_nobody_and_do_not_delay_the_end(needle):
    with ExitStack() as idle, serving(needle) as server:
        connections = [idle.enter_context(closing(server.connect())) for _ in range(600)]
        for connection in connections:
            server.get("/health", connection=connection).ok()
        assert connections[0].sock.recv(1) == b""
        assert server.post("/complete", {"input": LIGHT}, connection=connections[-1]).ok()


@pytest.fixture
def slow(needle, data, demo):
    """Random weights on the exact path, which with no grammar write for as long as they may."""
    model = data / "cases/gen3-plain.cact"
    args = ("--model", model, "--tools", demo / "tools.json", "--exact", "--threads", 1)
    with serving(needle, *args, "--no-grammar", "--max-queue", 1) as server:
        yield server


def start_stream(server, max_tokens):
    connection = server.connect()
    body = {"messages": [user(LIGHT)], "stream": True, "max_tokens": max_tokens}
    connection.request("POST", CHAT, json.dumps(body))
    response = connection.getresponse()
    assert response.status == 200
    return connection, response


def until_not(status, ask):
    for _ in range(1200):
        if (response := ask()).status != status:
            return response
        time.sleep(0.05)
    pytest.fail(f"the status stayed {status}")


def test_a_full_queue_is_refused_until_a_client_leaves(slow):
    connection, _ = start_stream(slow, 3000)
    refused = slow.post("/v1/embeddings", {"input": "a"})
    assert refused.ok(503)["error"]["code"] == "overloaded"
    assert refused.headers["Retry-After"] == "1"
    slow.get("/health").ok()
    connection.close()
    until_not(503, lambda: slow.post("/reset")).ok()


def test_an_abandoned_turn_is_not_remembered(slow):
    short = {"input": LIGHT, "max_new_tokens": 4}
    alone = slow.post("/complete", short).ok()
    slow.post("/reset").ok()
    with closing(slow.connect()) as connection:
        connection.request("POST", "/complete", json.dumps({"input": "a", "max_new_tokens": 3000}))
        connection.sock.shutdown(1)
        assert connection.getresponse().status == 400
    after = slow.post("/complete", short).ok()
    assert (after["prompt_tokens"], after["logprobs"]) == (
        alone["prompt_tokens"],
        alone["logprobs"],
    )


def test_sigterm_lets_answers_finish(slow):
    _, response = start_stream(slow, 200)
    slow.process.send_signal(signal.SIGTERM)
    assert response.read().endswith(b"data: [DONE]\n\n")
    assert slow.process.wait(timeout=60) == 0


def test_failures_to_start(server, needle):
    needle("serve", "-q", "--port", server.port).assert_error(1, server.port, "in use")
    needle("serve", "--port", 65536).assert_error(2, "--port")
    needle("serve", "--api-key", "").assert_error(2, "--api-key")
    needle("serve", "--model", "absent.cact").assert_error(1, "absent.cact")


def test_a_request_may_choose_its_guard(needle):
    query = "dim the hall light to 150%"
    chat = {"messages": [{"role": "user", "content": query}]}
    with serving(needle, "--model", "demo") as server:
        assert server.post("/complete", {"query": query}).ok()["function_calls"] == []
        assert server.post("/complete", {"query": query, "guard": "off"}).ok()["function_calls"]
        assert (
            "expected off, on"
            in server.post("/complete", {"query": "a", "guard": "x"}).ok(400)["error"]
        )
        [why] = server.post("/v1/chat/completions", chat).ok()["needle"]["withheld"]
        assert why["reason"] == "out_of_range"
        unguarded = server.post("/v1/chat/completions", chat | {"guard": "off"}).ok()
        assert unguarded["choices"][0]["finish_reason"] == "tool_calls"


def test_the_servers_own_system_text_and_sampling_may_win(needle):
    """The request is shaped like those of Home Assistant."""
    system = {"role": "system", "content": "You are a voice assistant. Be brief. " * 10}
    theirs = {"messages": [system, user(LIGHT)], "temperature": 2, "seed": 1, "logprobs": True}
    plain = {"messages": [user(LIGHT)], "logprobs": True}

    def answers(*flags):
        with serving(needle, *flags) as server:
            return [
                server.post(CHAT, body).ok()["choices"][0]["logprobs"] for body in (theirs, plain)
            ]

    followed, usual = answers()
    assert followed != usual
    assert answers("--override-client") == [usual, usual]


def test_a_key_from_the_environment_is_announced_and_may_not_be_empty(needle, capsys):
    needle("serve", "-m", "demo", "--port", 0, env={"NEEDLE_API_KEY": ""}).assert_error(
        2, "NEEDLE_API_KEY"
    )
    with serving(needle, env={"NEEDLE_API_KEY": "sesame"}):
        pass
    log = capsys.readouterr().out
    assert "need the key in NEEDLE_API_KEY" in log
    assert "sesame" not in log
