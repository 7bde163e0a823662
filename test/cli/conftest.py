"""Fixtures for testing the `needle` binary as its users run it.

def test_missing_file(needle):
    needle("inspect", "absent.cact").assert_error(1, "absent.cact")
"""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("NEEDLE_BIN", PROJECT / "build/release/bin/needle")).resolve()

# Nothing else is inherited, so no test meets the developer's models, tokens or proxies.
INHERITED = ("PATH", "LD_LIBRARY_PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str

    def ok(self, code=0):
        """Asserts the exit code, and returns stdout."""
        assert self.returncode == code, self.stderr
        return self.stdout

    def json(self, code=0):
        """Asserts the exit code and that stdout is one line, and returns that line's JSON."""
        [line] = self.ok(code).split("\n")[:-1]
        return json.loads(line)

    def assert_error(self, code, *mentions):
        """Asserts the exit code, nothing on stdout, and one error line that has each mention."""
        assert self.ok(code) == ""
        assert self.stderr.startswith("needle: error: "), self.stderr
        assert self.stderr.count("\n") == 1, self.stderr
        assert self.stderr.endswith("\n")
        for mention in mentions:
            assert str(mention) in self.stderr


class Needle:
    """Runs the binary in `folder`, with a home and a cache of its own."""

    def __init__(self, folder, home):
        self.binary = BINARY
        self.folder = folder
        self.cache = home / "cache"
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= {"HOME": str(home), "XDG_CACHE_HOME": str(self.cache), "HF_HUB_OFFLINE": "1"}

    def __call__(self, *args, stdin=b"", env=None, timeout=120, **options):
        """`stdin` is text or bytes. Output must be UTF-8, and its line endings are kept."""
        done = subprocess.run(
            **self._launch(args, env, options),
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            timeout=timeout,
            check=False,
        )
        return Result(done.returncode, (done.stdout or b"").decode(), (done.stderr or b"").decode())

    def start(self, *args, env=None, **options):
        """A running process with three pipes, for the caller to end."""
        return subprocess.Popen(**self._launch(args, env, {"stdin": subprocess.PIPE} | options))

    def _launch(self, args, env, options):
        """In `env`, None unsets a variable. `options` are those of subprocess.Popen."""
        merged = self.env | (env or {})
        return {
            "args": [self.binary, *(a if isinstance(a, bytes) else str(a) for a in args)],
            "env": {name: str(value) for name, value in merged.items() if value is not None},
            "cwd": self.folder,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options


@pytest.fixture(scope="session")
def make_needle(tmp_path_factory):
    """Makes a runner, for fixtures that outlive one test."""
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} is absent; build it, or name another in NEEDLE_BIN")

    def make(folder=None):
        return Needle(folder or tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("home"))

    return make


@pytest.fixture
def needle(make_needle, tmp_path):
    """A runner whose working folder is `tmp_path`."""
    return make_needle(tmp_path)


@pytest.fixture(scope="session")
def project():
    return PROJECT


@pytest.fixture(scope="session")
def data():
    return PROJECT / "test/data"


@pytest.fixture(scope="session")
def demo():
    return PROJECT / "apps/demo"


@pytest.fixture(scope="session")
def lib_dir():
    """Where the binary's build keeps libneedle2.so and libneedle3.so."""
    return BINARY.parents[1] / "lib"


@pytest.fixture(scope="session")
def shared():
    """The corpora and published facts, which are not part of the project."""
    folder = PROJECT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def sanitized():
    """Whether the binary was built with a sanitizer."""
    cache = BINARY.parents[1] / "CMakeCache.txt"
    return cache.exists() and "NEEDLE_SANITIZE:STRING=\n" not in cache.read_text()
