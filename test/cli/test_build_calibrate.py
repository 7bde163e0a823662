"""`needle build --calibrate` and `--fit`."""

import json

import pytest
from chat import DEMO, ONE_EPOCH
from model_files import Cact

CHECKPOINTS = {2: DEMO / "gen2/demo.pkl", 3: DEMO / "gen3/demo.safetensors"}
TOOLS = ["--tools", DEMO / "tools.json"]
CASES = (DEMO / "cases.jsonl").read_text("utf-8").splitlines(keepends=True)


@pytest.fixture
def write(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("".join(lines), "utf-8")
        return name

    return write


@pytest.mark.parametrize("generation", [2, 3])
@pytest.mark.parametrize("bits", ["4", "2", "1.58"])
def test_a_third_of_the_divergence_in_the_same_size(needle, write, sanitized, generation, bits):
    if sanitized:
        pytest.skip("it would take minutes; the other tests run the same code")
    model = CHECKPOINTS[generation]
    sizes, divergences = [], []
    for more in [], ["--calibrate", write("data", CASES[:200])]:
        needle("build", model, "--bits", bits, *TOOLS, *more, "--out", "x.cact").ok()
        sizes.append(len(Cact(needle.folder / "x.cact").data))
        found = needle(
            "eval", write("others", CASES[200:]), "--model", "x.cact", "--against", model, "--json"
        )
        divergences.append(found.json()["kl"])
    assert sizes[0] == sizes[1]
    assert divergences[1] <= divergences[0] / 3


@pytest.mark.parametrize("checkpoint", ["gen2-odd.pkl", "gen3-odd.safetensors"])
def test_odd_sizes_and_bare_requests_on_any_threads(needle, write, data, tmp_path, checkpoint):
    requests = write("data", [json.dumps({"query": text}) + "\n" for text in "abcd"])
    tokenizer = data / f"tokenizers/gen{checkpoint[3]}-768.model"
    flags = [data / "cases" / checkpoint, "--tokenizer", tokenizer, "--tools", '[{"name":"f"}]']
    for threads in 1, 3:
        more = ["--bits", 3, "--calibrate", requests, "--threads", threads, "--json"]
        found = needle("build", *flags, *more, "--out", f"{threads}.cact").json()["calibration"]
    assert (found["requests"], found["held_out"]) == (3, 1)
    assert found["kept"] == min(["nearest", "calibrated"], key=lambda kind: found[kind]["kl"])
    assert (tmp_path / "1.cact").read_bytes() == (tmp_path / "3.cact").read_bytes()
    needle("inspect", "1.cact", "--verify").ok()


@pytest.mark.parametrize("name", ["calibrate.txt", "calibrate-no-answers.jsonl"])
def test_plain_requests(needle, data, name):
    flags = [*TOOLS, "--calibrate", data / "reports/data" / name, "--dry-run", "--json"]
    found = needle("build", CHECKPOINTS[3], *flags).json()["calibration"]
    assert (found["requests"], found["held_out"]) == (18, 2)


def test_weights_that_were_trained_for_the_width_get_a_warning(needle, write):
    model, cases = CHECKPOINTS[3], write("data", CASES[:4])
    needle("finetune", cases, "--model", model, *TOOLS, "--bits", 2, *ONE_EPOCH).ok()
    for bits in 2, 4:
        flags = ["--lora", "adapter.safetensors", "--bits", bits, "--calibrate", cases, "--dry-run"]
        assert ("may hurt" in needle("build", model, *TOOLS, *flags).stderr) == (bits == 2)


def test_fit_writes_the_smallest_that_reaches_the_accuracy(needle, write, tmp_path, sanitized):
    cases = write("cases", CASES[: 3 if sanitized else 40])
    report = needle("build", CHECKPOINTS[3], *TOOLS, "--fit", cases, "--min", 0.9, "--json").json()
    tried = report["fit"]["tried"]
    good = [each for each in tried if each["accuracy"] >= 0.9]
    assert (tmp_path / "demo.cact").stat().st_size == min(each["bytes"] for each in good)
    assert min(each["layers"] for each in tried) < 4
    assert (
        needle("eval", cases, "--model", "demo.cact", "--json").json()["accuracy"]
        == report["fit"]["accuracy"]
    )


def test_fit_writes_nothing_if_no_width_will_do(needle, write, tmp_path):
    cases = write("cases", [json.dumps({"query": "hi", "answers": [{"name": "absent"}]})])
    done = needle("build", CHECKPOINTS[2], *TOOLS, "--fit", cases)
    assert "correct of 1" in done.ok(3)
    assert not (tmp_path / "demo.cact").exists()


@pytest.mark.parametrize(
    ("flags", "code", "mention"),
    [
        (["--calibrate", "one", *TOOLS], 1, "one request"),
        (["--calibrate", "one"], 1, "--tools"),
        (["--calibrate", "one", "--out", "one"], 2, "is an input"),
        (["--fit", "one", "--bits", 2], 2, "--bits"),
        (["--min", 0.5], 2, "--fit"),
    ],
)
def test_refusals(needle, write, flags, code, mention):
    write("one", CASES[:1])
    needle("build", CHECKPOINTS[3], *flags).assert_error(code, mention)
