"""The commands and the server read tools and settings in one way, and give one answer."""

import json
import shutil

import pytest
from chat import (
    ARCHIVES,
    CASES,
    CHECKPOINTS,
    DEMO,
    LIGHT,
    TOOLS,
    TOOLS_FILE,
    ask,
    compact,
    jsonl,
    repeatable,
    show_prompt,
)
from model_files import DATA
from server import CHAT, serving, user

REPORTS = DATA / "reports"
BACKTRACKING = r"^(\w+\s?)+!$"


@pytest.fixture(scope="module")
def server(make_needle):
    with serving(make_needle(), "--model", "demo") as server:
        yield server


@pytest.mark.parametrize("tools", sorted((REPORTS / "tools").iterdir()), ids=lambda path: path.name)
def test_a_list_that_check_passes_works_everywhere(needle, server, tools):
    needle("check", "-t", tools).ok()
    needle("build", CHECKPOINTS[3], "-t", tools, "-o", "stored.cact").ok()
    given = show_prompt(needle, LIGHT, "-t", tools)
    stored = show_prompt(needle, LIGHT, model="stored.cact")
    assert stored["text"].partition("<tools>")[2] == given["text"].partition("<tools>")[2] != ""
    body = {"query": LIGHT, "tools": tools.read_text(), "max_new_tokens": 1}
    assert server.post("/complete", body).ok()["prompt_tokens"] == len(given["ids"])


def test_a_property_called_definitions_is_a_property(needle):
    text = show_prompt(needle, "x", "-t", REPORTS / "tools/definitions.json")["text"]
    assert '"definitions":{"type":"array","items":{"type":"string"}}' in text


def test_sorted_keys_are_answered_as_the_original_is(needle):
    def correct(tools):
        rows = jsonl(CASES[:40])
        return needle("eval", "-", "-m", "demo", "-t", tools, "--json", stdin=rows).json()[
            "correct"
        ]

    assert correct(REPORTS / "tools/sorted-keys.json") == correct(TOOLS_FILE) == 40


def test_a_word_finds_its_tool_in_another_form(needle):
    flags = "-t", REPORTS / "guard/speech-tools.json", "--max-tools", 3
    assert "create_reminder" in show_prompt(needle, "remind me to go to the bank", *flags)["text"]


def test_backtracking_triggers_are_given_up(needle):
    tools = [TOOLS[0] | {"triggers": [BACKTRACKING] * 100}]
    found = ask(needle, "a" * 40 + " " + LIGHT + "?!", "-t", compact(tools), code=None)
    assert sum("takes too long" in warning for warning in found["warnings"]) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 3, "seed": 1, "top_k": 20, "top_p": 0.99},
        {"think": "off"},
        {"explain": True},
        {"min_confidence": 1},
        {"max_new_tokens": 5},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_means_the_same_as_a_flag_and_as_a_key(needle, server, settings):
    flags = []
    for key, value in settings.items():
        flags += ["--" + key.replace("_", "-")] + ([] if value is True else [value])
    query = "what is the weather like in Oslo"
    by_flag = needle("generate", query, "--json", *flags).stdout
    by_key = repeatable(server.post("/complete", {"query": query} | settings).ok())
    assert by_key == repeatable(json.loads(by_flag))
    assert by_key != repeatable(server.post("/complete", {"query": query}).ok())


def test_eval_withholds_under_a_confidence(needle):
    rows = jsonl([case for case in CASES if case["answers"]][:5])
    flags = "eval", "-", "-m", "demo", "--json"
    assert needle(*flags, stdin=rows).json()["correct"] == 5
    assert needle(*flags, "--min-confidence", 1, stdin=rows).json()["correct"] == 0


def test_what_follows_a_withheld_call_is_a_request(server):
    server.post("/reset").ok()
    assert server.post("/complete", {"input": "dim the hall light to 150%"}).ok()["withheld"]
    assert server.post("/complete", {"input": '{"ok":true}'}).ok()["type"] != "respond"


def test_a_truncated_turn_is_forgotten(server):
    server.post("/reset").ok()
    cut = server.post("/complete", {"input": "weather in Oslo", "max_new_tokens": 4}).ok()
    assert cut["error_code"] == "truncated"
    after = server.post("/complete", {"input": LIGHT}).ok()
    assert after["logprobs"] == server.post("/complete", {"query": LIGHT}).ok()["logprobs"]


def test_an_overflow_keeps_its_code_on_every_route(server):
    long = "\x01" * 3000
    history = [user(long), {"role": "assistant", "content": "a"}, user(long)]
    assert server.post("/complete", {"query": long}).ok(400)["error_code"] == "context_overflow"
    for path, body in [(CHAT, {"messages": history}), ("/v1/responses", {"input": history})]:
        assert server.post(path, body).ok(400)["error"]["code"] == "context_length_exceeded"


def test_damaged_weights_are_the_servers_fault(needle, tmp_path):
    tensors = needle("inspect", ARCHIVES[3], "--json").json()["tensors"]
    [at] = [tensor["offset"] for tensor in tensors if tensor["name"] == "final_norm"]
    content = bytearray(ARCHIVES[3].read_bytes())
    content[at : at + 2] = b"\x00\x7e"  # NaN
    (tmp_path / "damaged.cact").write_bytes(content)
    with serving(needle, "--model", "damaged.cact", "--tools", TOOLS_FILE) as server:
        assert server.post("/complete", {"query": LIGHT}).ok(500)["error_code"] == "bad_model"
        assert (
            server.post(CHAT, {"messages": [user(LIGHT)]}).ok(500)["error"]["code"] == "bad_model"
        )


@pytest.mark.parametrize("command", [["build"], ["finetune", "data.jsonl", "--model"]])
@pytest.mark.parametrize(
    ("flag", "original"), [("--tokenizer", DEMO / "gen3/tokenizer.model"), ("--tools", TOOLS_FILE)]
)
def test_no_command_overwrites_an_input(needle, tmp_path, command, flag, original):
    (tmp_path / "data.jsonl").write_text(jsonl(CASES[:8]))
    shutil.copy(original, tmp_path / "input")
    needle(*command, CHECKPOINTS[3], flag, "input", "-o", "./input").assert_error(2, "input")
    assert (tmp_path / "input").read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    "command", [["build", "-o"], ["score", "--text", "hi", "--logits"]], ids=lambda words: words[0]
)
def test_nor_the_tokenizer_that_it_finds_beside_a_checkpoint(needle, tmp_path, command):
    original = DEMO / "gen3/tokenizer.model"
    shutil.copy(original, tmp_path)
    model = ["--model"] * (command[0] == "score") + [shutil.copy(CHECKPOINTS[3], tmp_path)]
    needle(*command, "tokenizer.model", *model, "-q").assert_error(2, "is an input")
    assert (tmp_path / "tokenizer.model").read_bytes() == original.read_bytes()


def test_build_names_a_tool_that_can_never_be_offered(needle, tmp_path):
    huge = {"name": "huge", "description": "zq " * 3000}
    needle("build", CHECKPOINTS[3], "-t", compact([huge]), "-q").assert_error(1, "huge", "2048")
    assert not (tmp_path / "demo.cact").exists()
    built = needle("build", CHECKPOINTS[3], "-t", compact([huge, *TOOLS]))
    assert (built.returncode, "huge takes" in built.stderr) == (0, True)
