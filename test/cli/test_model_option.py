"""--model, in every command that has it."""

import shutil

import pytest
from chat import ARCHIVES, CASES_FILE, CHECKPOINTS, LIGHT, TOOLS_FILE, tokenizer

COMMANDS = [
    ("generate", "--prompt", LIGHT),
    ("generate", "--batch", CASES_FILE),
    ("tokenize", LIGHT),
    ("score", "--text", LIGHT),
    ("embed", LIGHT),
    ("bench",),
    ("eval", CASES_FILE),
]
BAD_FILES = {
    "empty": b"",
    "short header": ARCHIVES[3].read_bytes()[:50],
    "cut archive": ARCHIVES[2].read_bytes()[:-1],
    "cut pickle": CHECKPOINTS[2].read_bytes()[:100_000],
    "cut safetensors": CHECKPOINTS[3].read_bytes()[:100_000],
    "json": TOOLS_FILE.read_bytes(),
    "gguf": b"GGUF\3\0\0\0" + bytes(500),
}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_bad_file_gets_one_line(needle, tmp_path, command):
    (tmp_path / "folder").mkdir()
    for name, content in BAD_FILES.items():
        (tmp_path / name).write_bytes(content)
    for name in ("absent", "folder", *BAD_FILES):
        needle(*command, "--model", name).assert_error(1, name)


def test_which_model(needle):
    def generation(*flags, **env):
        command = ("generate", "--prompt", LIGHT, "--show-prompt", "--json", *flags)
        found = needle(*command, env=env).json()
        [match] = (g for g in (2, 3) if found["ids"][1:] == tokenizer(g).encode(found["text"]))
        return match

    def pull(number):
        folder = needle.cache / f"needle/Cactus-Compute/needle{number}"
        folder.mkdir(parents=True)
        shutil.copy(ARCHIVES[number], folder / f"needle{number}.cact")

    tools = ("--tools", TOOLS_FILE)
    assert generation(NEEDLE_MODEL=ARCHIVES[2]) == 2
    assert generation("--model", "demo", NEEDLE_MODEL=ARCHIVES[2]) == 3
    for flags in (tools, ("--schema", '{"type":"object"}')):
        needle("generate", "--prompt", LIGHT, *flags).assert_error(1, "needle pull", "--model demo")
    needle("tokenize", LIGHT, "--model", "needle2").assert_error(1, "needle pull needle2")
    pull(2)
    assert (generation(*tools), generation()) == (2, 3)
    pull(3)
    assert (generation(*tools), generation(*tools, "--model", "needle2")) == (3, 2)


def test_a_checkpoint_needs_a_tokenizer_for_text_alone(needle, tmp_path, demo):
    (tmp_path / "a").mkdir()
    model = ("--model", shutil.copy(CHECKPOINTS[3], tmp_path / "a"))
    needle("tokenize", LIGHT, *model).assert_error(1, "--tokenizer")
    found = needle("tokenize", LIGHT, *model, "--tokenizer", demo / "gen3/tokenizer.model")
    assert found.json() == tokenizer(3).encode(LIGHT)
    assert len(needle("score", "--ids", "2,40", *model, "--json").json()["logprobs"]) == 1


@pytest.mark.parametrize("flag", ["--model", "--tools", "--batch"])
def test_an_empty_name_is_shown(needle, flag):
    result = needle("generate", flag, "", stdin=LIGHT, env={"NEEDLE_MODEL": "demo"})
    result.assert_error(1, "'': cannot open")
