"""`needle finetune`. test_finetune_verdict.py has whether it does any good."""

import json
import pickle
import signal

import numpy as np
import pytest
from chat import DEMO, ONE_EPOCH, light, timer
from conftest import PROJECT
from model_files import Cact

FRENCH = PROJECT / "docs/examples/french"
LINES = [
    {"query": query, "answers": [answer], "reasoning": f"use {answer['name']}"}
    for query, answer in [
        *((f"lance un minuteur de {n} minutes", timer(n)) for n in (4, 15, 30, 72)),
        ("allume la lampe de la cuisine", light("kitchen")),
        ("coupe la lampe du bureau", light("office", on=False)),
        ("éteins la lumière du couloir", light("hall", on=False)),
        ("mets la lampe du garage à 15%", light("garage", brightness=15)),
    ]
]
TOOLS = json.loads((FRENCH / "tools.json").read_text())
CHECKPOINTS = {2: DEMO / "gen2/demo.pkl", 3: DEMO / "gen3/demo.safetensors"}
MIXTURE = "default=2,embedding=4,mhc=4"
BRIEFLY = ["--tools", FRENCH / "tools.json", "--batch-size", 4, "--lora-rank", 2]


@pytest.fixture
def tune(needle, tmp_path):
    def run(*flags, lines=LINES, model=CHECKPOINTS[3], epochs=1, split=0, start=needle):
        (tmp_path / "data").write_text("".join(json.dumps(line) + "\n" for line in lines))
        flags += ("--val-split", split)
        return start("finetune", "data", "--model", model, "--epochs", epochs, *BRIEFLY, *flags)

    return run


def tensors_of(needle, path):
    content = path.read_bytes()
    listed = needle("inspect", path, "--json").json()["tensors"]
    return {each["name"]: content[each["offset"] :][: each["nbytes"]] for each in listed}


def assert_same_model(needle, merged, tuned):
    """They differ only in that one names the adapter that was merged into it."""
    found = needle("inspect", merged, "--against", tuned, "--json").json()
    assert Cact(needle.folder / merged).data == Cact(needle.folder / tuned).data
    assert (found["settings"], found["tools"], list(found["origin"])) == ({}, {}, ["adapter"])


@pytest.mark.parametrize(
    ("generation", "adapter"), [(2, "adapter.pkl"), (3, "adapter.safetensors")]
)
@pytest.mark.parametrize("widths", [["--bits", "1.58"], ["--bits-map", MIXTURE]])
def test_an_adapter_builds_the_archive_that_was_trained(needle, tune, generation, adapter, widths):
    model = CHECKPOINTS[generation]
    assert tune(*widths, "--json", "--threads", 1, model=model).json()["path"] == adapter
    tune(*widths, "--out", "direct.cact", "--threads", 3, model=model).ok()
    needle("build", model, "--lora", adapter, "--out", "built.cact").ok()
    assert_same_model(needle, "built.cact", "direct.cact")


@pytest.mark.filterwarnings("ignore:numpy.core")
def test_python_reads_a_generation_2_adapter(tune, tmp_path):
    tune("--bits", 2, "--lora-alpha", 5, model=CHECKPOINTS[2]).ok()
    adapter = pickle.loads((tmp_path / "adapter.pkl").read_bytes())
    assert (adapter["scale"], adapter["qat_bits"], adapter["qat_bits_map"]) == (2.5, 2, None)
    factors = adapter["lora"]["stack/layers/block/self_attn/q_proj/kernel"]
    assert (factors["A"].dtype, factors["A"].shape[1:]) == (np.float32, (128, 2))
    assert 0 < np.abs(factors["B"]).max() < 0.1


def test_an_archive_keeps_what_does_not_train(needle, tune, tmp_path):
    needle("build", CHECKPOINTS[3], "--bits-map", MIXTURE, "--out", "base.cact").ok()
    tune("--out", "tuned.cact", model="base.cact", epochs=3).ok()
    tune("--out", "still.cact", "--lr", 1e-12, model="base.cact").ok()
    base, tuned, still = (
        tensors_of(needle, tmp_path / f"{name}.cact") for name in ("base", "tuned", "still")
    )
    changed = {name.partition(".")[2] for name in base if base[name] != tuned[name]}
    assert changed == {"q_proj", "k_proj", "v_proj", "gate_proj", "out_proj"}
    assert still == base  # rounding again does not shrink the weights

    tune(model="base.cact", epochs=3).ok()
    needle(
        "build", "base.cact", "--lora", "adapter.safetensors", *BRIEFLY[:2], "--out", "merged.cact"
    ).ok()
    assert_same_model(needle, "merged.cact", "tuned.cact")


@pytest.mark.parametrize("widths", [["--bits", 3], ["--bits-map", "default=4,attn.v_proj=1.58"]])
def test_an_adapter_of_an_archive_records_any_widths(needle, tune, widths):
    needle("build", CHECKPOINTS[3], "--bits-map", MIXTURE, "--out", "base.cact").ok()
    for out in "a.safetensors", "tuned.cact":
        tune(*widths, "--out", out, model="base.cact").ok()
    needle("build", "base.cact", "--lora", "a.safetensors", *BRIEFLY[:2], "--out", "b.cact").ok()
    assert_same_model(needle, "b.cact", "tuned.cact")


def test_stored_tools_are_trained_on_in_the_style_that_is_stored(needle, tmp_path):
    titled = json.dumps(
        [tool | {"parameters": tool["parameters"] | {"title": "T"}} for tool in TOOLS]
    )
    needle(
        "build", CHECKPOINTS[3], "--tools", titled, "--tool-style", "verbatim", "-o", "v.cact"
    ).ok()
    other = {"query": "hi", "tools": TOOLS[:1], "answers": []}
    (tmp_path / "data").write_text("".join(json.dumps(line) + "\n" for line in [LINES[0], other]))
    losses = {}
    for style in None, "verbatim", "tidy":
        flags = [
            *ONE_EPOCH,
            "-o",
            "t.cact",
            "--json",
            *(["--tool-style", style] if style else []),
        ]
        losses[style] = needle("finetune", "data", "-m", "v.cact", *flags).json()["epochs"]
        shown = needle("generate", "-m", "t.cact", "--show-prompt", "hi").ok()
        assert ("title" in shown) == (style != "tidy")
    assert losses[None] == losses["verbatim"] != losses["tidy"]


@pytest.mark.parametrize("sign", [b"step 1:", b"epoch 1 of"])
def test_a_stop_keeps_an_older_result(needle, tune, tmp_path, sign):
    (tmp_path / "adapter.safetensors").write_text("older")
    with tune("-v", epochs=999, start=needle.start) as process:
        while sign not in (line := process.stderr.readline()):
            assert line
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 130
    assert (tmp_path / "adapter.safetensors").read_text() == "older"
    assert (tmp_path / "adapter.safetensors.resume").exists()


@pytest.mark.parametrize("base", ["gen3-plain.cact", "gen3-plain.safetensors"])
def test_the_confidence_head_keeps_its_pools_and_has_no_say(needle, tune, data, tmp_path, base):
    lines = [{"query": "a", "tools": [{"name": "f"}], "answers": []}]
    flags = [] if base.endswith(".cact") else ["--tokenizer", data / "tokenizers/gen3-768.model"]
    tune("--out", "tuned.cact", *flags, lines=lines, model=data / "cases" / base).ok()
    before, after = (
        tensors_of(needle, path)
        for path in (data / "cases/gen3-plain.cact", tmp_path / "tuned.cact")
    )
    assert before.keys() == after.keys()
    assert before["confidence_head.gain"] == after["confidence_head.gain"]
    assert (
        needle("score", "--text", "hi", "-m", "tuned.cact", "--json").json()["confidence_logit"]
        == 20
    )
    assert np.linalg.norm(needle("embed", "hi", "-m", "tuned.cact").json()) == pytest.approx(1)


def test_layers_are_cut_first(needle, tune):
    tune("--layers", 3, "-o", "tuned.cact").ok()
    tune("--layers", 3).ok()
    needle("build", CHECKPOINTS[3], "--layers", 3, "--lora", "adapter.safetensors").ok()
    assert_same_model(needle, "demo.cact", "tuned.cact")
    assert needle("inspect", "tuned.cact", "--json").json()["header"]["layers"] == 3


def test_every_turn_is_trained_unless_its_weight_is_0(tune, tmp_path):
    def weights(reply, **more):
        messages = [
            {"role": "user", "content": LINES[0]["query"]},
            {"role": "assistant", "tool_calls": LINES[0]["answers"]},
            {"role": "tool", "content": "ok"},
            {"role": "assistant", "content": reply} | more,
        ]
        tune(
            "-o",
            "out.cact",
            lines=[{"messages": messages}, LINES[1] | {"query": reply, "weight": 0}],
        ).ok()
        return Cact(tmp_path / "out.cact").data

    assert weights("Voilà.") != weights("Done.")
    assert weights("Voilà.", weight=0) == weights("Done.", weight=0)


def test_twelve_real_tools_fit_the_defaults(needle, shared, sanitized):
    if sanitized:
        pytest.skip("its prompts are long")
    tools = ("-t", shared / "corpora/catalogues/mcp-git-pydantic.json")
    lines = needle("data", "-", *tools, "--count", 4, stdin=needle("data", *tools).ok()).ok()
    assert (
        needle("finetune", "-", "-m", "demo", *tools, *ONE_EPOCH, "--json", stdin=lines).json()[
            "trained_on"
        ]
        == 4
    )


def test_every_form_of_a_line_teaches_the_same(tune, tmp_path):
    def as_messages(line):
        calls = [
            {"function": call | {"arguments": json.dumps(call["arguments"])}}
            for call in line["answers"]
        ]
        answer = {"role": "assistant", "reasoning_content": line["reasoning"], "tool_calls": calls}
        return {"messages": [{"role": "user", "content": line["query"]}, answer]}

    def in_camel_case(line):
        renamed = json.dumps([line["answers"], TOOLS]).replace('"name": "set_l', '"name": "setL')
        return line | dict(zip(["answers", "tools"], json.loads(renamed), strict=True))

    def weights(*flags, form=dict):
        tune("-o", "out.cact", *flags, lines=list(map(form, LINES))).ok()
        return Cact(tmp_path / "out.cact").data

    assert weights() == weights(form=as_messages) == weights(form=in_camel_case)
    assert weights() != weights("--seed", 1)


def test_a_stopped_run_goes_on_to_the_same_adapter(needle, tune, tmp_path):
    with tune("-o", "a.safetensors", epochs=20, start=needle.start) as process:
        while b"epoch 1 of" not in (line := process.stderr.readline()):
            assert line
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    needle("inspect", "a.safetensors", "--verify").ok()
    flags = ["-o", "a.safetensors", "-q"]
    tune(*flags, epochs=20).assert_error(1, "--resume")
    tune(*flags, "--resume", epochs=21).assert_error(1, "other settings")

    state = tmp_path / "a.safetensors.resume"
    saved = state.read_bytes()
    state.write_bytes(saved[:-100] + bytes([saved[-100] ^ 1]) + saved[-99:])
    tune(*flags, "--resume", epochs=20).assert_error(1, "damaged")
    state.write_bytes(saved)

    tune(*flags, "--resume", epochs=20).ok()
    tune("-o", "b.safetensors", epochs=20).ok()
    assert (tmp_path / "a.safetensors").read_bytes() == (tmp_path / "b.safetensors").read_bytes()
    assert not list(tmp_path.glob("*.resume"))


@pytest.mark.parametrize("words", [200, 5000])
def test_a_long_line_is_reported_and_left_out(tune, words):
    lines = [*LINES[:2], LINES[2] | {"query": "x y " * words}]
    report = tune("--max-len", 200, "--json", lines=lines).json()
    assert report["trained_on"] == 2
    assert "data: line 3: left out, for having more than 200 tokens" in report["warnings"]


def answering(name, **arguments):
    return [LINES[0], {"query": "q", "answers": [{"name": name, "arguments": arguments}]}]


@pytest.mark.parametrize(
    ("flags", "lines", "code", "mention"),
    [
        ([], answering("set_timer", minutes=999), 1, "line 2: the answer does not fit"),
        ([], answering("absent"), 1, "absent"),
        ([], [{"query": "q"}], 1, "answers"),
        ([], [], 1, "has no cases"),
        (["--max-len", 9], LINES, 1, "no line is left"),
        (["--lr", 1e9], LINES, 1, "diverged at step 1"),
        (["--lr", "nan"], LINES, 2, "error: --lr: found 'nan'; expected a number"),
        (["--resume"], LINES, 1, "adapter.safetensors.resume"),
        (["--out", "absent/a.cact"], LINES, 1, "absent"),
        (["--out", "a.txt"], LINES, 2, "--out"),
    ],
)
def test_a_refusal_writes_nothing(tune, tmp_path, flags, lines, code, mention):
    tune("-q", *flags, lines=lines).assert_error(code, mention)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_odd_sizes_train_alike_on_any_threads(needle, data, tmp_path):
    (tmp_path / "data").write_text(
        "".join(json.dumps({"query": text, "answers": []}) + "\n" for text in "abcd")
    )
    flags = ["--model", data / "cases/gen3-odd.safetensors", "--tools", '[{"name":"f"}]']
    flags += ["--tokenizer", data / "tokenizers/gen3-768.model", "--epochs", 2, "--val-split", 0]
    for threads in 1, 3:
        needle("finetune", "data", *flags, "--threads", threads, "--out", f"{threads}.cact").ok()
    assert (tmp_path / "1.cact").read_bytes() == (tmp_path / "3.cact").read_bytes()
