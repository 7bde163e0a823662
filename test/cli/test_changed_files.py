"""A model, checkpoint or adapter that is overwritten while a command has it open.

A named pipe as one of the command's other files holds it at a known point, with the model mapped.
"""

import os
import shutil

import pytest
from chat import ARCHIVES, CHECKPOINTS, DEMO, TOOLS_FILE
from model_files import DATA

TOKENIZER = DEMO / "gen3/tokenizer.model"
CHANGES = {
    "overwritten": lambda path: path.write_bytes(b"\xff" * path.stat().st_size),
    "truncated": lambda path: path.write_bytes(b""),
}
changes = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def old_copy(source, folder):
    """Dated back, so that any write moves its time."""
    path = folder / source.name
    shutil.copyfile(source, path)
    os.utime(path, (1e9, 1e9))
    os.mkfifo(folder / "pipe")
    return path


def assert_reports(process, path):
    out, error = process.communicate(timeout=120)
    assert (process.returncode, out) == (1, b""), error
    assert error.count(b"\n") == 1
    assert f"{path} changed while it was in use" in error.decode()


@changes
def test_an_archive_under_score(needle, tmp_path, change):
    model = old_copy(ARCHIVES[3], tmp_path)
    ids = ",".join(["20"] * 400)  # more logits than a pipe holds
    with needle.start("score", "--model", model, "--ids", ids, "--logits", "pipe") as process:
        with (tmp_path / "pipe").open("rb") as pipe:
            change(model)
            pipe.read()
        assert_reports(process, model)


def test_an_archive_replaced_by_a_rename_still_answers(needle, tmp_path):
    model = old_copy(ARCHIVES[3], tmp_path)
    command = ("score", "--model", model, "--ids", ",".join(["20"] * 400))
    expected = needle(*command).ok()
    with needle.start(*command, "--logits", "pipe") as process:
        with (tmp_path / "pipe").open("rb") as pipe:
            os.replace(shutil.copyfile(ARCHIVES[2], tmp_path / "new"), model)
            pipe.read()
        assert process.communicate(timeout=120)[0].decode() == expected


@changes
@pytest.mark.parametrize(
    "command",
    [
        ("build",),
        ("tokenize", "hi", "--model"),
        ("score", "--ids=2,5", "--model"),
        ("bench", "--model"),
    ],
    ids=lambda command: command[0],
)
def test_a_checkpoint(needle, tmp_path, command, change):
    model = old_copy(CHECKPOINTS[3], tmp_path)
    with needle.start(*command, model, "--tokenizer", "pipe") as process:
        with (tmp_path / "pipe").open("wb") as pipe:
            change(model)
            pipe.write(TOKENIZER.read_bytes())
        assert_reports(process, model)
    assert not list(tmp_path.glob("*.cact"))


@changes
def test_an_adapter(needle, tmp_path, change):
    adapter = old_copy(DATA / "cases/gen3-adapter.safetensors", tmp_path)
    command = ("build", DATA / "cases/gen3-plain.safetensors", "--lora", adapter)
    command += ("--tokenizer", DATA / "cases/gen3-plain.cact", "--tools", "pipe")
    with needle.start(*command) as process:
        with (tmp_path / "pipe").open("wb") as pipe:
            change(adapter)
            pipe.write(TOOLS_FILE.read_bytes())
        assert_reports(process, adapter)
    assert not list(tmp_path.glob("*.cact"))
