"""Many clients at once."""

import json
import resource
import select
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from chat import jsonl, read_line
from server import CHAT, LIGHT, serving, user

CLIENTS = 8
REQUESTS = 2000
MOST_GROWTH_KIB = 1024


def answer(server, connection, path, body):
    """The response, less its ids, times and measurements."""
    if not body.get("stream"):
        got = server.post(path, body, connection=connection).ok()
        if path == "/complete":
            return got["text"], got["token_ids"], got["logprobs"], got["confidence"]
        chunks = [got]
    else:
        connection.request("POST", path, json.dumps(body))
        events = connection.getresponse().read().decode().split("\n\n")[:-2]
        chunks = [json.loads(event.removeprefix("data: ")) for event in events]
    for chunk in chunks:
        del chunk["id"], chunk["created"]
        [choice] = chunk["choices"]
        for call in choice.get("message", choice.get("delta")).get("tool_calls", []):
            del call["id"]
    return chunks


def mixed_requests(demo):
    tools = json.loads((demo / "tools.json").read_text())
    for i, line in enumerate((demo / "cases.jsonl").read_text().splitlines()[:40]):
        query, offered = json.loads(line)["query"], tools[i % 3 :]
        if i % 2:
            yield "/complete", {"query": query, "tools": offered}
        else:
            sampling = {"temperature": 1.5, "seed": i} if i % 5 == 0 else {}
            yield (
                CHAT,
                {"messages": [user(query)], "tools": offered, "stream": i % 4 == 0} | sampling,
            )


def test_each_client_gets_the_answer_it_would_get_alone(needle, demo, sanitized):
    requests = list(mixed_requests(demo))
    total = REQUESTS // 10 if sanitized else REQUESTS
    with serving(needle, "--model", "demo", "--threads", 2) as server:
        with closing(server.connect()) as connection:
            alone = [answer(server, connection, *request) for request in requests]
        resident = []

        def client(number):
            with closing(server.connect()) as connection:
                for i in range(total // CLIENTS):
                    which = (number * 5 + i) % len(requests)
                    assert answer(server, connection, *requests[which]) == alone[which]
                    if number == 0:
                        resident.append(server.resident_kib())

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, range(CLIENTS)))

    early, late = max(resident[: len(resident) // 4]), max(resident)
    print(f"resident: {early} KiB in the first quarter, {late} KiB at most")
    # A sanitizer holds on to freed memory.
    assert sanitized or late - early <= MOST_GROWTH_KIB


def test_more_clients_than_a_batch_share_the_one_conversation(needle):
    def client(number):
        if number % 8 == 0:
            return server.post("/reset").ok()["ok"]
        return server.post("/complete", {"query" if number % 4 else "input": LIGHT}).ok()["success"]

    with serving(needle, "--model", "demo") as server, ThreadPoolExecutor(40) as pool:
        assert all(pool.map(client, range(120)))


def read_status(client):
    with closing(client), client.makefile("rb") as reader:
        return int(reader.readline().split()[1])


def raw_post(body):
    data = json.dumps(body).encode()
    return b"POST /complete HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(data), data)


def test_clients_that_connect_and_then_send_all_get_a_response(needle):
    with serving(needle, "--model", "demo", "--max-queue", 32) as server:
        clients = [server.socket() for _ in range(700)]
        for client in clients:
            client.sendall(raw_post({"query": LIGHT}))
        assert server.threads() < 12
        statuses = [read_status(client) for client in clients]
    assert set(statuses) <= {200, 503}
    assert statuses.count(200) >= 32


def test_many_clients_in_little_address_space(needle, sanitized):
    if sanitized:
        pytest.skip("a sanitizer needs terabytes of address space")

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

    with serving(needle, "--model", "demo", preexec_fn=limit) as server:
        clients = [server.socket() for _ in range(64)]
        for client in clients:
            client.sendall(raw_post({"query": LIGHT}))
        assert {read_status(client) for client in clients} == {200}


def test_counted_patterns_take_little_memory(needle, data, sanitized):
    if sanitized:
        pytest.skip("a sanitizer holds on to freed memory")
    with serving(needle, "--model", "demo") as server:
        for line in (data / "reports/requests/counted-patterns.jsonl").read_bytes().splitlines():
            peak = server.post("/complete", line).ok()["peak_ram_mb"]
    assert peak < 150


def test_a_short_request_overtakes_a_long_one(needle, data):
    """The long one has 300 tools to embed, which the short one must not wait for."""
    tools = [{"name": f"t{i}", "description": f"{i} " * 60} for i in range(300)]
    flags = "--model", data / "cases/gen3-plain.cact", "--threads", 1
    with serving(needle, *flags) as server, closing(server.socket()) as slow:
        slow.sendall(raw_post({"query": "a", "tools": tools, "max_new_tokens": 2}))
        for _ in range(3):
            server.post("/complete", {"query": "a", "max_new_tokens": 2}).ok()
        assert not select.select([slow], [], [], 0)[0]


def test_the_old_model_answers_after_its_file_is_overwritten(needle, demo, tmp_path):
    model = shutil.copy(demo / "gen3/demo.cact", tmp_path)
    with serving(needle, "--model", model, "--tools", demo / "tools.json") as server:
        before = server.post("/complete", {"query": LIGHT}).ok()
        shutil.copyfile(demo / "gen2/demo.cact", model)
        assert server.post("/complete", {"query": LIGHT}).ok()["logprobs"] == before["logprobs"]


@pytest.mark.parametrize("damage", ["overwrite", "truncate"])
def test_a_batch_refuses_once_its_model_has_changed(needle, demo, tmp_path, damage):
    model = shutil.copy(demo / "gen3/demo.cact", tmp_path)
    flags = "--tools", demo / "tools.json", "--prefix-cache", "cache", "--batch", "-"
    with needle.start("generate", "--model", model, *flags, bufsize=0) as process:
        process.stdin.write(jsonl([{"query": LIGHT}]).encode())
        assert json.loads(read_line(process.stdout))["success"]
        Path(model).write_bytes(
            (demo / "gen2/demo.cact").read_bytes() if damage == "overwrite" else b""
        )
        out, _ = process.communicate(jsonl([{"query": LIGHT, "system": "new"}]).encode())
    assert process.returncode == 1
    assert "demo.cact" in json.loads(out)["error"]
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_a_client_may_wait_for_leave_to_send_its_body(needle):
    with serving(needle) as server, closing(server.socket()) as client:
        head, body = raw_post({"query": LIGHT}).split(b"\r\n\r\n")
        client.sendall(head + b"\r\nExpect: 100-continue\r\n\r\n")
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(body)
        assert read_status(client) == 200


CHUNKED_HEAD = b"POST /complete HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"


def test_a_huge_trailer_is_refused(needle):
    with serving(needle) as server:
        client = server.socket()
        client.sendall(CHUNKED_HEAD + b"0\r\nX: " + b"a" * 60_000)
        server.post("/complete", {"query": LIGHT}).ok()  # so that the first part has been read
        client.sendall(b"a" * 10_000 + b"\r\n\r\n")
        assert read_status(client) == 400
        server.post("/complete", {"query": LIGHT}).ok()


def test_small_chunked_bodies_take_no_room_from_each_other(needle):
    body = json.dumps({"query": LIGHT}).encode()
    with serving(needle) as server:
        clients = [server.socket() for _ in range(24)]
        for client in clients:
            client.sendall(CHUNKED_HEAD + b"%x\r\n%s\r\n" % (len(body), body))
        for client in reversed(clients):
            client.sendall(b"0\r\n\r\n")
            assert read_status(client) == 200


@pytest.mark.parametrize("line", [b"\r\nGET /health", b"GET http://localhost:1/health?a=/b"])
def test_rare_forms_of_the_request_line(needle, line):
    with serving(needle) as server:
        client = server.socket()
        client.sendall(line + b" HTTP/1.1\r\n\r\n")
        assert read_status(client) == 200


def test_known_tools_do_not_wait_while_others_compile(needle, sanitized):
    def slow_request(number):
        text = {
            "type": "string",
            "pattern": "^[ab]*a[ab]{12}$" if sanitized else "^[ab]*a[ab]{15}$",
        }
        tool = {"name": f"t{number}", "parameters": {"type": "object", "properties": {"a": text}}}
        return raw_post({"query": "a", "tools": [tool], "max_new_tokens": 1})

    with serving(needle, "--threads", 1) as server:
        server.post("/complete", {"query": LIGHT}).ok()
        clients = [server.socket() for _ in range(60)]
        for number, client in enumerate(clients):
            client.sendall(slow_request(number))
        server.post("/complete", {"query": LIGHT}).ok()
        assert len(select.select(clients, [], [], 0)[0]) < len(clients) // 2
        for client in clients:
            client.close()


def test_silent_connections_do_not_lock_out_a_new_one(needle, sanitized):
    if sanitized:
        pytest.skip("a sanitizer needs spare descriptors to check an object's type")

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with serving(needle, preexec_fn=few_descriptors) as server, ExitStack() as stack:
        silent = [stack.enter_context(server.socket()) for _ in range(100)]
        silent[0].sendall(b"POST /complete HTTP/1.1\r\n")
        server.post("/complete", {"query": LIGHT}).ok()
        # The first gave way, and the last has not reached its time limit.
        assert silent[0].recv(1) == b""
        assert not select.select([silent[-1]], [], [], 0)[0]


def test_a_short_request_does_not_wait_for_huge_tool_lists(needle, sanitized):
    if sanitized:
        pytest.skip("72,000 tools are too slow under a sanitizer")

    def huge_request(number):
        tools = [{"name": f"t{i}", "description": f"{number} {i}"} for i in range(9000)]
        return raw_post({"query": "a", "tools": tools, "max_new_tokens": 1})

    requests = [huge_request(number) for number in range(8)]
    with serving(needle, "--threads", 1) as server:
        server.post("/complete", {"query": LIGHT}).ok()
        clients = [server.socket() for _ in requests]
        for client, request in zip(clients, requests, strict=True):
            client.sendall(request)
        server.post("/complete", {"query": LIGHT}).ok()
        assert len(select.select(clients, [], [], 0)[0]) < len(clients) // 2
        assert {read_status(client) for client in clients} == {200}
