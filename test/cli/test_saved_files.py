"""Text files as people save them give the clean file's result, in any locale."""

import json
import subprocess

import pytest
from chat import CASES, ENCODINGS, TOOLS, WITH_HEADS, ask, batch, compact, jsonl, repeatable

GENERATE = ("generate", "--model", "demo")
REQUEST = ("--prompt", "weather in São Paulo", "--json", "--temperature", "0.5", "--seed", "1")
SCHEMA = {"title": "météo", "properties": {"é": {"type": "number", "maximum": 2.5}}}

# For each kind of file: the command, less the file's name, and the clean text.
INPUTS = {
    "tools": ((*GENERATE, *REQUEST, "--tools"), json.dumps(TOOLS, indent=1)),
    "tools as lines": (("check", "--json", "--sample", 3, "--tools"), jsonl(TOOLS)),
    "schema": (
        ("check", "--json", "--sample", 9, "--schema"),
        json.dumps(SCHEMA, indent=1, ensure_ascii=False),
    ),
    "batch": ((*GENERATE, "--batch"), jsonl(case | {"id": 1.5} for case in CASES[:2])),
    "cases": (("eval", "--model", "demo", "--json", "--min", "0.5"), jsonl(CASES[:2])),
    "candidates": (
        ("check", "--json", "--schema", compact(SCHEMA), "--candidates"),
        jsonl([{"é": 2.25}, {"é": 2.5}]),
    ),
}


@pytest.fixture(scope="module", params=["C", "C.UTF-8", "de_DE.UTF-8"])
def locale(request, tmp_path_factory):
    """The environment for a locale. Few systems have the German one ready, so it is compiled."""
    if request.param.startswith("C"):
        return {"LC_ALL": request.param}
    folder = tmp_path_factory.mktemp("locales")
    env = {"LC_ALL": request.param, "LOCPATH": str(folder)}
    try:
        subprocess.run(
            ["localedef", "-i", "de_DE", "-f", "UTF-8", folder / request.param], check=True
        )
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("localedef cannot make de_DE; install the package locales")
    assert subprocess.check_output(["locale", "decimal_point"], env=env) == b",\n"
    # glibc's newlocale loses its copy of LOCPATH.
    (folder / "leaks").write_text("leak:argz_add_sep\n")
    return env | {"LSAN_OPTIONS": f"suppressions={folder / 'leaks'}:print_suppressions=0"}


def results(done):
    return [repeatable(json.loads(line)) for line in done.ok().splitlines()]


@pytest.mark.parametrize("kind", INPUTS)
def test_the_result_is_the_clean_files(needle, tmp_path, kind, locale):
    command, text = INPUTS[kind]
    (tmp_path / "clean").write_text(text, "utf-8")
    expected = results(needle(*command, "clean"))

    if kind != "candidates":  # where every line gets its word, so that the two files stay in step
        text = "\n" + text.replace("\n", "\n \t\n") + "\n\n"
    saved = tmp_path / "Mes données" / "été (copie) 1.json"
    saved.parent.mkdir()
    for encoding in ENCODINGS:
        saved.write_text(text, encoding, newline="\r\n")
        assert results(needle(*command, saved, env=locale)) == expected, encoding


@pytest.mark.parametrize("kind", [kind for kind in INPUTS if kind != "candidates"])
@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        ('\r\n{"a":"café"}'.encode("cp1252"), ["line 2, column 10", "0xE9"]),
        ('\r\n{"é":1,"é":2}'.encode("utf-16"), ["line 2, column 10", "twice"]),
        ('\r\n{"é":2,"5"}'.encode("utf-8-sig"), ["line 2, column 11", "not JSON"]),
        ("\r\n{“a”:1}".encode(), ["line 2, column 2", "not JSON"]),
    ],
    ids=["code page", "key twice", "no value", "curly quotes"],
)
def test_what_is_ambiguous_gets_line_and_column(needle, tmp_path, kind, content, mentions):
    (tmp_path / "saved").write_bytes(content)
    result = needle(*INPUTS[kind][0], "saved")
    result.ok(1)
    for mention in ["saved: ", *mentions]:
        assert mention in result.stderr


# The runner decodes output strictly, so each of these fails on a byte that is not UTF-8.
@pytest.mark.parametrize("flags", [(), ("--raw",), ("--show-prompt",), ("--system", b"\xc3")])
def test_bad_utf8_from_the_user_leaves_json_whole(needle, flags):
    assert isinstance(ask(needle, b"weather in \xff\xe2\x82", *flags, code=None)["text"], str)


def test_bad_utf8_in_a_path_or_a_line_leaves_json_whole(needle, demo):
    built = needle("build", demo / "gen2/demo.pkl", "--out", b"caf\xe9.cact", "--json", "--quiet")
    assert built.json()["path"] == "caf\ufffd.cact"
    refused = needle(*GENERATE, "--batch", "-", stdin=b'{"query":"caf\xe9"}\n')
    assert "column 14" in refused.json(1)["error"]


def test_bad_utf8_from_the_model_leaves_json_whole(needle):
    flags = ("--raw", "--temperature", 100, "--seed", 1, "--max-new-tokens", 60)
    answers = batch(needle, [{"query": "a"}, {"query": "b"}], *flags, model=WITH_HEADS[2])
    assert any("\ufffd" in answer["text"] for answer in answers)
