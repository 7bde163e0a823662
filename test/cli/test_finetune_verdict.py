"""`needle finetune` writes a model only if it is better, and says what it cost."""

import json

import pytest
from chat import CASES, CHECKPOINTS, LIGHT, LIGHT_CALLS, TOOLS, TOOLS_FILE, jsonl
from conftest import PROJECT

MEDIA = PROJECT / "docs/examples/media"
FRENCH = PROJECT / "docs/examples/french"
MIXTURE = ("--bits-map", "default=2,embedding=4,mhc=4")
# What the demo gets wrong, and can learn in a few steps.
DECLINES = [
    case | {"answers": [], "reasoning": "no tool fits"} for case in CASES if case["answers"]
][:16]


@pytest.fixture
def tune(needle, tmp_path):
    def run(lines, *flags, validation=None, epochs=4):
        (tmp_path / "data").write_text(jsonl(line | {"tools": TOOLS} for line in lines))
        if validation:
            (tmp_path / "validation").write_text(
                jsonl(line | {"tools": TOOLS} for line in validation)
            )
            flags += ("--validation", "validation")
        flags += ("--epochs", epochs, "--batch-size", 2, "-t", '[{"name":"unused"}]', "--json")
        return needle("finetune", "data", "-m", "demo", "-o", "out.cact", *flags)

    return run


def test_lines_that_the_base_gets_right_change_nothing(tune, tmp_path):
    report = tune(CASES[:20], epochs=40).json(3)
    assert (report["best_epoch"], report["path"], report["before"]["correct"]) == (0, None, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_one_lucky_line_does_not_beat_a_good_base(tune):
    wrong_line = {"query": "lights out in the kitchen, my good man", "answers": []}
    for seed in range(3):
        assert tune([*CASES[:8], wrong_line], "--seed", seed).json(3)["steps"] == 0


def test_nothing_is_written_unless_an_epoch_beats_the_base(tune, tmp_path):
    (tmp_path / "out.cact").write_text("older")
    result = tune(DECLINES, "--lr", 1e-9, epochs=1)
    assert (result.json(3)["best_epoch"], "no epoch beats the base" in result.stderr) == (0, True)
    assert (tmp_path / "out.cact").read_text() == "older"
    assert not list(tmp_path.glob("*.resume"))


def test_the_report_has_before_and_after_and_what_was_forgotten(needle, tune):
    validation = [*DECLINES[12:], {"query": LIGHT, "answers": LIGHT_CALLS}]
    assert "--min" in tune(DECLINES, "--min", 0.9, validation=validation).stderr
    report = tune(DECLINES, validation=validation).json()
    assert (report["trained_on"], report["held_out"]) == (12, 5)
    assert (report["before"]["correct"], report["after"]["correct"]) == (1, 4)
    assert report["forgotten"] == [entry["line"] for entry in report["wrong"]] == [5]
    merits = [(epoch["correct"], -epoch["held_out_loss"]) for epoch in report["epochs"]]
    assert report["best_epoch"] == 1 + merits.index(max(merits))
    origin = needle("inspect", "out.cact", "--json").json()["origin"]
    assert origin["score"] == {"correct": 4, "total": 5, "on": "validation"}


def test_a_worse_run_leaves_the_finished_file(tune, tmp_path):
    tune(DECLINES[:12], validation=DECLINES[12:]).ok()
    finished = (tmp_path / "out.cact").read_bytes()
    weather, others = (
        [case for case in CASES if case["answers"] and ("get_weather" in json.dumps(case)) == side]
        for side in (True, False)
    )
    lines = [
        case | {"reasoning": "use " + " ".join(call["name"] for call in case["answers"])}
        for case in others[10:40]
    ]
    declined = [
        case | {"answers": [], "reasoning": "no tool fits"} for case in weather[:30] + others[:4]
    ]
    report = tune(lines + declined[:24], validation=declined[24:], epochs=2).json(3)
    assert report["path"] == "out.worse.cact"
    assert (tmp_path / "out.cact").read_bytes() == finished


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_request_are_on_one_side(tune, seed):
    copies = [
        case | {"query": spell(case["query"])}
        for case in CASES[:4]
        for spell in (str, str.upper, "{}!".format)
    ]
    report = json.loads(tune(copies, "--seed", seed, "--lr", 1e-9, epochs=1).stdout)
    assert (report["trained_on"], report["held_out"]) == (9, 3)


def test_stored_tools_that_no_line_calls_are_rehearsed_and_checked(needle, sanitized):
    if sanitized:
        pytest.skip("it would train for minutes")
    sentences = "[set_timer]\n(lance|mets) un minuteur de {minutes} minutes"
    lines = needle(
        "data", "-", "-t", TOOLS_FILE, "--count", 100, "--no-english", stdin=sentences
    ).ok()
    flags = ("-m", "demo", "--epochs", 8, "--val-split", 0.3, "-o", "out.cact", "--json")
    kept = needle("finetune", "-", *flags, stdin=lines).json()["other_tools"]
    assert kept["after"] >= kept["before"] / 2 > 2
    assert (
        needle("eval", "-", "-m", "out.cact", "--json", stdin=jsonl(CASES[:100])).json()["correct"]
        >= 70
    )


def test_the_uncut_model_is_scored_too(tune):
    report = json.loads(tune(CASES[:20], "--layers", 2, epochs=1).stdout)
    assert (report["uncut_correct"], report["before"]["correct"]) == (2, 0)


def test_one_request_cannot_be_checked(tune):
    tune(CASES[:1] * 3, "-q").assert_error(1, "--val-split 0")
    tune(CASES[:9], "--val-split", 0, "--min", 0.5).assert_error(2, "--min")


def test_a_tuned_model_still_replies_at_the_published_widths(needle, sanitized):
    if sanitized:
        pytest.skip("it would train for minutes")
    tools = ("-t", MEDIA / "tools.json")
    needle("data", MEDIA / "sentences.ini", *tools, "-o", "train", "--test", "test").ok()
    needle("build", CHECKPOINTS[3], *MIXTURE, "-t", TOOLS_FILE).ok()
    needle(
        "finetune",
        "train",
        "-m",
        "demo.cact",
        *tools,
        "--epochs",
        2,
        "-o",
        "media.cact",
        timeout=900,
    ).ok()
    found = needle("eval", "test", "-m", "media.cact", "--guard", "off", "--json").json()
    assert found["replies"] >= 0.95 * found["results"] > 40
    lines = (needle.folder / "test").read_text().splitlines()[:40]
    requests = "\n".join(json.loads(line)["query"] for line in lines)
    runs = needle("run", "--lines", "-m", "media.cact", "--exec", "true", "--json", stdin=requests)
    steps = [json.loads(line)["steps"] for line in runs.stdout.splitlines()]
    replies = [each[1]["text"] for each in steps if len(each) > 1]
    assert replies.count("Done.") >= 0.95 * len(replies) > 5


def test_french_at_the_published_widths(needle, sanitized):
    if sanitized:
        pytest.skip("it would train for minutes")
    tools = ("-t", FRENCH / "tools.json")
    needle(
        "data", FRENCH / "sentences.ini", *tools, "--no-english", "--count", 600, "-o", "train"
    ).ok()
    flags = ["-m", CHECKPOINTS[2], *MIXTURE, *tools, "--epochs", 4, "--min", 0.9, "-o", "fr.cact"]
    needle("finetune", "train", *flags, timeout=900).ok()
