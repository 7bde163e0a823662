"""Many clients at once."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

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
