"""What differs between systems: names, pipes, Ctrl-C, files that are in use, and HTTP.

scripts/test-windows runs these under wine too.
"""

import contextlib
import json
import shutil
import signal

from chat import (
    ARCHIVES,
    CASES,
    CHECKPOINTS,
    DEMO,
    LIGHT,
    LIGHT_CALLS,
    ONE_EPOCH,
    TOOLS_FILE,
    compact,
    jsonl,
    read_line,
)
from server import Server, user
from test_pull import Hub

NAME = "modèle 模型 🪡"  # in no code page, and not all in one UTF-16 unit


@contextlib.contextmanager
def interruptible(needle, *arguments):
    def hear_ctrl_c():  # a shell's background job, as these tests may be, hands on an ignored one
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with needle.start(*arguments, preexec_fn=hear_ctrl_c) as process:
        try:
            yield process
        finally:
            process.kill()


def test_names_in_any_script(needle, tmp_path):
    folder = tmp_path / NAME
    shutil.copytree(DEMO / "gen3", folder)
    shutil.copy(TOOLS_FILE, folder / f"{NAME}.json")
    archive = f"{NAME}/{NAME}.cact"
    needle("build", f"{NAME}/demo.safetensors", "-t", f"{NAME}/{NAME}.json", "--out", archive).ok()
    assert needle("inspect", archive, "--summary").ok().startswith(archive)
    env = {"NEEDLE_MODEL": archive}
    for _ in range(2):
        done = needle("generate", "--prompt", LIGHT, "--prefix-cache", f"{NAME}/é", env=env)
        assert (done.ok(), done.stderr) == (compact(LIGHT_CALLS) + "\n", "")
    assert list((folder / "é").iterdir())
    needle("inspect", f"{NAME}.cact").assert_error(1, f"{NAME}.cact", "No such file")


def test_text_is_the_same_from_an_argument_and_a_pipe(needle):
    text = f'{NAME} "quoted" \\ *'
    flags = "generate", "--model", "demo", "--show-prompt"
    shown = needle(*flags, "--prompt", text).ok()
    assert text in shown
    assert "\r" not in shown
    assert needle(*flags, stdin=text + "\r\n").ok() == shown


def test_an_archive_comes_through_a_pipe(needle):
    done = needle(
        "generate", "-m", "-", "-t", TOOLS_FILE, "-p", LIGHT, stdin=ARCHIVES[3].read_bytes()
    )
    assert done.json() == LIGHT_CALLS


def test_each_line_is_answered_as_it_comes_until_the_reader_goes(needle):
    line = jsonl([{"query": LIGHT}]).encode()
    with needle.start(
        "generate", "--model", "demo", "--batch", "-", "--quiet", bufsize=0
    ) as process:
        for _ in range(2):
            process.stdin.write(line)
            assert json.loads(read_line(process.stdout))["function_calls"] == LIGHT_CALLS
        process.stdout.close()
        process.stdin.write(line)
        process.wait(60)
        assert process.stderr.read() == b""


def test_tuning_and_scoring(needle, tmp_path):
    (tmp_path / f"{NAME}.jsonl").write_text(jsonl(CASES[:8]), "utf-8", newline="\r\n")
    flags = f"{NAME}.jsonl", "--tools", TOOLS_FILE
    needle("finetune", *flags, "--model", ARCHIVES[3], *ONE_EPOCH, "--out", f"{NAME}.cact").ok()
    assert needle("eval", *flags, "--model", f"{NAME}.cact", "--json").json()["accuracy"] > 0.5
    assert {path.name for path in tmp_path.iterdir()} == {f"{NAME}.jsonl", f"{NAME}.cact"}


def test_ctrl_c_leaves_a_whole_adapter_to_resume_from(needle, tmp_path):
    (tmp_path / "lines.jsonl").write_text(jsonl(CASES[:8]))
    flags = "--model", ARCHIVES[3], "--tools", TOOLS_FILE, "--val-split", 0, "--epochs", 500
    with interruptible(needle, "finetune", "lines.jsonl", *flags, "-o", "a.safetensors") as process:
        while b"epoch 1 of" not in (line := process.stderr.readline()):
            assert line
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert process.returncode == 130
    needle("inspect", "a.safetensors", "--verify").ok()
    assert (tmp_path / "a.safetensors.resume").exists()


def test_a_server_outlives_its_archive_and_stops_on_ctrl_c(needle, tmp_path):
    build = "build", CHECKPOINTS[3], "--tools", TOOLS_FILE, "--out", "x.cact"
    needle(*build).ok()
    before = (tmp_path / "x.cact").read_bytes()
    with interruptible(needle, "serve", "--model", "x.cact", "--port", 0, "--quiet") as process:
        server = Server(process, read_line(process.stdout).strip())
        needle(*build, "--bits", 2).ok()
        assert (tmp_path / "x.cact").read_bytes() != before
        assert server.post("/complete", {"input": LIGHT}).ok()["function_calls"] == LIGHT_CALLS
        tools = [
            {"type": "function", "function": each} for each in json.loads(TOOLS_FILE.read_text())
        ]
        [choice] = (
            server.openai()
            .chat.completions.create(model="x", messages=[user(LIGHT)], tools=tools)
            .choices
        )
        assert choice.message.tool_calls[0].function.name == "set_light"
        needle("serve", "--model", "demo", "--port", server.port, "-q").assert_error(1, server.port)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["x.cact"]


def test_a_pull_is_redirected_resumed_and_checked(needle):
    hub = Hub()
    content = ARCHIVES[3].read_bytes()
    hub.files = {f"acme/model/{NAME}.cact": content}
    hub.most_per_connection = 200_000
    env = {"HF_ENDPOINT": hub.front.url, "HF_HUB_OFFLINE": "0", "HF_TOKEN": "secret"}
    try:
        path = needle("pull", "acme/model", env=env).ok().strip()
        assert "up to date" in needle("pull", "acme/model", env=env).stderr
        needle("pull", "acme/model/absent", env=env).assert_error(1, "absent")
    finally:
        hub.front.stop()
        hub.storage.stop()
    assert hub.storage.sent("Range") == [None, "bytes=200000-"]
    assert hub.storage.sent("Authorization") == [None, None]
    assert needle("generate", "-m", path, "-t", TOOLS_FILE, "-p", LIGHT).json() == LIGHT_CALLS
