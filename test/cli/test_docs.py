"""The manual's examples are true.

Each `console` block is run, a page's in order, in a scratch folder that holds the demo's files.
The lines under a command are its standard output, in which `...` stands for any text, or on a line
of its own for any lines. A command that does not exit with 0 is followed by `echo $?`.
"""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from chat import DEMO, read_line
from conftest import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
COMMANDS = """build inspect generate pull run serve data finetune eval check
    tokenize score embed bench""".split()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def examples(page):
    """Each command, which a backslash continues, with its output."""
    pattern = r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)"
    return re.findall(pattern, "".join(blocks(page, "console")), re.M)


def matches(expected, found):
    lines = (
        r"(?:.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in expected.splitlines()
    )
    return re.fullmatch("".join(lines), found) is not None


def test_matching():
    assert matches("a ... s\n...\nz\n", "a 1.5 s\nb\nc\nz\n")
    assert not matches("a ... s\n", "a 1.5 s\nb\n")
    assert not matches("1.5\n", "125\n")


@contextlib.contextmanager
def serving(needle, command):
    """Yields the address of the page's server, which takes a free port in place of 8080."""
    with needle.start(*shlex.split(command)[1:-1], "--port", 0) as server:
        try:
            yield read_line(server.stdout).strip().removeprefix("http://")
        finally:
            server.terminate()


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_console_examples(needle, tmp_path, page, sanitized):
    if sanitized and page.name == "finetune.md":
        pytest.skip("it would train for minutes; test_finetune.py runs the same code")
    shutil.copytree(DEMO, tmp_path / "apps/demo")
    shutil.copytree(PROJECT / "docs/examples", tmp_path / "docs/examples")
    (tmp_path / "build").mkdir()
    python = Path(sys.executable).parent
    env = needle.env | {"PATH": f"{needle.binary.parent}:{python}:{needle.env['PATH']}"}
    code, address, done = 0, None, None
    with contextlib.ExitStack() as servers:
        for command, expected in examples(page):
            assert code == 0 or command == "echo $?", done
            if command.endswith("&"):
                address = servers.enter_context(serving(needle, command))
                continue
            if "localhost:8080" in command:
                assert address, "the page has started no server"
                command = command.replace("localhost:8080", address)
            shell = ["bash", "-o", "pipefail", "-c", f"(exit {code}); {command}"]
            done = subprocess.run(
                shell, cwd=tmp_path, env=env, input="", capture_output=True, encoding="utf-8"
            )
            found = done.stdout if done.stdout[-1:] in ("", "\n") else done.stdout + "\n"
            assert matches(expected, found), f"$ {command}\n{found}{done.stderr}"
            code = done.returncode
    assert code == 0, done


def test_the_embedding_page_shows_the_examples_as_they_are():
    sources = [path.read_text() for path in (PROJECT / "docs/examples").glob("*.cpp")]
    assert sorted(blocks(PROJECT / "docs/embedding.md", "cpp")) == sorted(sources)


def test_the_actions_page_shows_its_server_as_it_is():
    source = (PROJECT / "docs/examples/home.py").read_text()
    assert blocks(PROJECT / "docs/actions.md", "python") == [source]


def test_the_c_api_page_shows_its_example_as_it_is():
    source = (PROJECT / "docs/examples/ask.c").read_text()
    assert blocks(PROJECT / "docs/c-api.md", "c") == [source]


def test_the_manual_page_has_every_command_and_only_real_flags(needle):
    page = (PROJECT / "apps/needle/needle.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS (\w+)\n(.*?)(?=^\.S[SH])", page, re.M | re.S))
    assert list(sections) == COMMANDS
    for command, text in sections.items():
        known = set(re.findall(r"--[\w-]+", needle(command, "--help").ok()))
        assert set(re.findall(r"--[\w-]+", text)) <= known


def test_every_command_is_listed_here(needle):
    listed = needle("--help").ok().partition("Main commands:")[2].partition("\nExample")[0]
    assert re.findall(r"^  (\w+)", listed, re.M) == COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples_and_those_on_the_demo_run(needle, command):
    usage, _, footer = needle(*command.split(), "--help").ok().partition("\nExample")
    shown = [shlex.split(line) for line in re.findall(r"^  needle (.*)", footer, re.M)]
    assert shown
    for words in shown:
        if command:
            assert words[0] == command
            assert all(word in usage for word in words if word.startswith("--"))
        if "demo" in words or not command:
            assert needle(*words).ok()
