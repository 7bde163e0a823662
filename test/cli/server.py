"""A running `needle serve`, for the tests of its routes."""

import contextlib
import http.client
import json
import re
import signal
import socket
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import openai

LIGHT = "turn on the kitchen light"
LIGHT_CALL = {"name": "set_light", "arguments": {"room": "kitchen", "on": True}}
CHAT = "/v1/chat/completions"


def user(content):
    return {"role": "user", "content": content}


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: object

    def ok(self, status=200):
        assert self.status == status, self.body
        return self.body


class Server:
    def __init__(self, process, url):
        self.process = process
        self.url = url
        self.port = int(url.rpartition(":")[2])

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def request(self, method, path, body=None, headers=None, connection=None):
        """A dict or a list is sent as JSON, and anything else as it is."""
        with contextlib.ExitStack() as stack:
            connection = connection or stack.enter_context(contextlib.closing(self.connect()))
            data = json.dumps(body).encode() if isinstance(body, dict | list) else body
            connection.request(method, path, data, headers or {})
            response = connection.getresponse()
            assert response.headers["Content-Type"] == "application/json"
            return Response(response.status, response.headers, json.loads(response.read()))

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def openai(self, api_key="unused"):
        return openai.OpenAI(
            base_url=self.url + "/v1",
            api_key=api_key,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(trust_env=False),
        )

    def threads(self):
        return len(list(Path(f"/proc/{self.process.pid}/task").iterdir()))

    def wait_until_asleep(self):
        """Clang 14's thread sanitizer loses a signal that comes as a thread first goes to sleep."""
        stat = Path(f"/proc/{self.process.pid}/stat")
        while stat.read_text().rpartition(") ")[2][0] in "RD":
            time.sleep(0.001)

    def resident_kib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1])


@contextlib.contextmanager
def serving(needle, *args, env=None, **options):
    """At the end the server must stop cleanly on SIGTERM, which a sanitizer's report prevents."""
    with tempfile.TemporaryFile("w+") as log:
        with needle.start("serve", "--port", 0, *args, env=env, stderr=log, **options) as process:
            try:
                server = Server(process, process.stdout.readline().decode().strip())
                server.wait_until_asleep()
                yield server
                process.send_signal(signal.SIGTERM)
                process.wait(timeout=60)
            finally:
                process.kill()
                log.seek(0)
                print(log.read())
        assert process.returncode == 0
