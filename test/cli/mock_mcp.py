"""An MCP server with the tools of a file, which misbehaves as it is told.

    mock_mcp.py TOOLS_FILE BEHAVIOUR

It lists one tool on each page, and adds what it receives to received.jsonl. A behaviour that is
about calls applies only to the kitchen.
"""

import json
import sys
from pathlib import Path

TOOLS = json.loads(Path(sys.argv[1]).read_bytes())
BEHAVIOUR = sys.argv[2]
OK = {"content": [{"type": "text", "text": '{"ok": true}'}]}
RESULTS = {
    "image": {"content": [{"type": "text", "text": "see"}, {"type": "image", "data": ""}]},
    "shapeless": {"content": 7},
    "large": {"content": [{"type": "text", "text": "x" * (2**20 + 1)}]},
    "list": {
        "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}],
        "structuredContent": {"result": ["a", "b"]},
    },
}
RAW = {
    "nan": b'"id": %d, "result": {"structuredContent": {"a": [NaN, -Infinity, 1.50]}}',
    "latin": b'"id": %d, "result": {"content": [{"type": "text", "text": "caf\xe9"}]}',
    "quoted": b'"id": "%d", "result": {"content": [{"type": "text", "text": "lit"}]}',
    "garbled": b'"id": %d, "result": {"content": [oops]}',
}


def send(**members):
    print(json.dumps({"jsonrpc": "2.0", **members}), flush=True)


def page(params):
    index = int(params.get("cursor", 0))
    tool = dict(TOOLS[index])
    tool["inputSchema"] = tool.pop("parameters")
    following = "0" if BEHAVIOUR == "circular" else str(index + 1)
    return {"tools": [tool]} | ({"nextCursor": following} if index + 1 < len(TOOLS) else {})


def call(number, params):
    behaviour = BEHAVIOUR if params["arguments"].get("room") == "kitchen" else ""
    if behaviour == "dies":
        sys.exit(7)
    while behaviour == "floods":
        sys.stdout.write("x" * 65536)
    while behaviour == "chatters":
        send(method="notifications/progress")
    if behaviour == "asks":
        print("a banner")
        send(id="a", method="ping")
        send(id="b", method="roots/list")
        send(id=999, result={})
    if behaviour == "complains":
        send(id=None, error={"code": -32600, "message": "what was that"})
    if behaviour in RAW:
        sys.stdout.buffer.write(b'{"jsonrpc": "2.0", %s}\n' % (RAW[behaviour] % number))
        sys.stdout.flush()
    elif behaviour == "refuses":
        send(id=number, error={"code": -32602, "message": "no such room"})
    elif behaviour != "silent":
        send(id=number, result=RESULTS.get(behaviour, OK))


def main():
    for line in sys.stdin:
        with open("received.jsonl", "a") as log:
            log.write(line)
        message = json.loads(line)
        method, number = message.get("method"), message.get("id")
        greeting = {"capabilities": {"tools": {}}}
        if method == "initialize" and BEHAVIOUR == "stateless":
            send(id=number, error={"code": -32601, "message": "Method not found"})
        elif method == "initialize":
            version = "1999-01-01" if BEHAVIOUR == "ancient" else "2024-11-05"
            send(id=number, result=greeting | {"protocolVersion": version})
        elif method == "server/discover":
            send(id=number, result=greeting | {"supportedVersions": ["2026-07-28"]})
        elif method == "ping":
            send(id=number, result={})
        elif method == "tools/list":
            send(id=number, result=page(message["params"]))
        elif method == "tools/call":
            call(number, message["params"])


main()
