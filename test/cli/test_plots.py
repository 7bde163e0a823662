"""--plot, in build, eval and finetune."""

from xml.etree import ElementTree

import pytest
from chat import CASES, CHECKPOINTS, LIGHT, TOOLS, TOOLS_FILE, call, compact, jsonl

SVG = "{http://www.w3.org/2000/svg}"


def drawn(needle, *command):
    """The report and the picture, whose text must lie inside it."""
    report = needle(*command, "--plot", "plot.svg", "--json").json()
    picture = ElementTree.parse(needle.folder / "plot.svg").getroot()
    for text in picture.iter(SVG + "text"):
        assert 0 <= float(text.get("x")) <= float(picture.get("width"))
        assert 0 <= float(text.get("y")) <= float(picture.get("height"))
    return report, picture


def texts(picture):
    return [text.text for text in picture.iter(SVG + "text")]


def points(picture):
    return [len(line.get("points").split()) for line in picture.iter(SVG + "polyline")]


def test_build_draws_each_matrixs_error(needle):
    report, picture = drawn(needle, "build", CHECKPOINTS[3], "--bits", 2, "--dry-run")
    errors = [
        f"{100 * t['relative_error']:.1f}" for t in report["tensors"] if ".q_proj" in t["name"]
    ]
    shown = texts(picture)
    row = len(shown) - shown[::-1].index("attn.q_proj")
    assert shown[row : row + 4] == errors


def test_fit_draws_each_attempt(needle, tmp_path):
    (tmp_path / "cases").write_text(jsonl(CASES[:2]))
    report, picture = drawn(needle, "build", CHECKPOINTS[2], "-t", TOOLS_FILE, "--fit", "cases")
    assert sum(points(picture)) == len(report["fit"]["tried"])


def test_eval_draws_which_tool_was_taken_for_which(needle, tmp_path):
    odd = {"name": "a<b&c"}
    (tmp_path / "cases").write_text(jsonl([{"query": LIGHT, "answers": [call(odd["name"])]}] * 7))
    _, picture = drawn(needle, "eval", "cases", "-m", "demo", "-t", compact([*TOOLS, odd]))
    *_, row, count, _, _ = texts(picture)
    assert (row, count) == (odd["name"], "7")


def test_finetune_draws_the_base_and_each_epoch(needle, tmp_path):
    (tmp_path / "data").write_text(jsonl(case | {"answers": []} for case in CASES[:12]))
    _, picture = drawn(needle, "finetune", "data", "-m", "demo", "--epochs", 6, "--val-split", 0.3)
    assert points(picture) == [6, 6, 7]


@pytest.mark.parametrize(("name", "code"), [("plot.png", 2), ("absent/plot.svg", 1)])
def test_a_bad_name_is_refused_before_the_work(needle, tmp_path, name, code):
    needle("build", CHECKPOINTS[3], "--plot", name).assert_error(code, name)
    assert not list(tmp_path.iterdir())


def test_the_plot_is_not_the_archive(needle):
    needle("build", "demo", "-o", "x.svg", "--plot", "./x.svg").assert_error(2, "--plot")
