"""An archive stands alone: it has a digest, its settings and its origin."""

import struct

import pytest
import xxhash
from chat import (
    ARCHIVES,
    CASES,
    CASES_FILE,
    CHECKPOINTS,
    LIGHT,
    LIGHT_CALLS,
    ONE_EPOCH,
    TOOLS,
    TOOLS_FILE,
    ask,
    batch,
    compact,
    jsonl,
    show_prompt,
)
from model_files import DATA, Cact
from server import serving

STORED = {
    "system": "Be brief.",
    "local_times": True,
    "max_tools": 2,
    "tell_date": False,
    "guard": "strict",
    "min_confidence": 0.25,
}
FLAGS = [
    *("--system", "Be brief.", "--local-times", "--max-tools", 2, "--no-tell-date"),
    *("--guard", "strict", "--min-confidence", 0.25),
]


def digest(content):
    return xxhash.xxh3_128_hexdigest(content)


def described(needle, path="demo.cact"):
    return needle("inspect", path, "--summary", "--json").json()


def with_settings(path, settings, padding=0):
    """Writes the trailer as docs/format.md describes it."""
    record = {"settings": settings, "origin": {}}
    texts = [compact(TOOLS).encode() + b" " * padding, compact(record).encode()]
    content = ARCHIVES[3].read_bytes() + b"NDLTOOLS" + struct.pack("<II", 3, 2)
    content += b"".join(struct.pack("<I", len(text)) + text for text in texts)
    path.write_bytes(content + xxhash.xxh3_128_digest(content))
    return path


def test_the_digest_is_xxh3_of_all_before_it(needle, tmp_path):
    needle("build", CHECKPOINTS[2]).ok()
    content, found = (tmp_path / "demo.cact").read_bytes(), described(needle)
    assert found["digest"] == digest(content[:-16]) == content[-16:].hex()
    assert found["trailer_version"] == 3
    assert "the digest matches" in needle("inspect", "demo.cact", "--verify").ok()
    assert "no digest to check" in needle("inspect", ARCHIVES[2], "--verify").ok()


@pytest.mark.parametrize(
    "command",
    [
        ("generate", LIGHT, "-m"),
        ("generate", LIGHT, "--show-prompt", "-m"),
        ("generate", LIGHT, "--exact", "-m"),
        ("generate", LIGHT, "--layers", 3, "-m"),
        ("run", LIGHT, "--exec", "true", "-m"),
        ("serve", "--port", 0, "-m"),
        ("eval", CASES_FILE, "-m"),
        ("eval", CASES_FILE, "-m", "demo", "--against"),
        ("finetune", CASES_FILE, "-m"),
        ("tokenize", LIGHT, "-m"),
        ("score", "--text", LIGHT, "-m"),
        ("embed", LIGHT, "-m"),
        ("bench", "-m"),
        ("inspect",),
        ("inspect", "demo", "--against"),
        ("build", "-o", "again.cact"),
        ("build", CHECKPOINTS[3], "-o", "again.cact", "--tokenizer"),
    ],
    ids=lambda words: " ".join(word for word in words if isinstance(word, str)),
)
def test_every_command_refuses_a_zeroed_block(needle, tmp_path, command):
    needle("build", CHECKPOINTS[3], "-t", TOOLS_FILE).ok()
    content = bytearray((tmp_path / "demo.cact").read_bytes())
    content[8192 : 8192 + 4096] = bytes(4096)
    (tmp_path / "demo.cact").write_bytes(content)
    needle(*command, "demo.cact", "-q").assert_error(1, "demo.cact", "damaged")


@pytest.mark.parametrize("part", [b"max_tools", b"set_light", b"NDLTOOLS", b"<think>"])
def test_damage_is_called_that_wherever_it_is(needle, tmp_path, part):
    needle("build", CHECKPOINTS[3], "-t", TOOLS_FILE, "--max-tools", 2).ok()
    content = (tmp_path / "demo.cact").read_bytes()
    at = content.rindex(part) - 2
    (tmp_path / "demo.cact").write_bytes(content[:at] + bytes(4) + content[at + 4 :])
    needle("generate", LIGHT, "-m", "demo.cact").assert_error(1, "damaged")


def test_a_system_text_that_can_never_fit_is_not_stored(needle):
    needle("build", "demo", "--system", "é" * 5000).assert_error(1, "system text")


def test_a_large_archive_is_checked_while_it_loads(needle, tmp_path):
    large = bytearray(with_settings(tmp_path / "large.cact", {}, padding=3 << 20).read_bytes())
    assert ask(needle, LIGHT, model="large.cact")["function_calls"] == LIGHT_CALLS
    large[10_000] ^= 1
    (tmp_path / "large.cact").write_bytes(large)
    needle("generate", LIGHT, "-m", "large.cact").assert_error(1, "damaged")


def test_stored_settings_are_defaults_and_a_flag_wins(needle):
    needle("build", CHECKPOINTS[3], "-t", TOOLS_FILE, *FLAGS).ok()
    assert described(needle)["settings"] == STORED
    stored = show_prompt(needle, LIGHT, model="demo.cact")
    assert stored == show_prompt(needle, LIGHT, "-t", TOOLS_FILE, *FLAGS, model=ARCHIVES[3])
    assert "Be brief." in stored["text"]
    plain = show_prompt(needle, LIGHT, "--system", "", "--max-tools", 5, model="demo.cact")
    assert plain == show_prompt(needle, LIGHT, "-t", TOOLS_FILE, model=ARCHIVES[3])


def test_every_command_takes_the_stored_settings(needle):
    needle("build", CHECKPOINTS[3], "-t", TOOLS_FILE, "--min-confidence", 1).ok()
    model, case = ("-m", "demo.cact"), jsonl([{"query": LIGHT, "answers": LIGHT_CALLS}])
    assert ask(needle, LIGHT, model="demo.cact", code=3)["suppressed_calls"] == LIGHT_CALLS
    assert batch(needle, [{"query": LIGHT}], model="demo.cact", code=None)[0]["withheld"]
    assert needle("run", LIGHT, *model, "--exec", "true", "--json").json(3)["end"] == "withheld"
    assert needle("eval", "-", *model, "--json", stdin=case).json()["correct"] == 0
    assert needle("eval", "-", *model, "--json", "--min-confidence", 0, stdin=case).json()[
        "correct"
    ]
    with serving(needle, *model) as server:
        assert server.post("/complete", {"query": LIGHT}).ok()["withheld"]
        freed = server.post("/complete", {"query": LIGHT, "min_confidence": 0}).ok()
        assert freed["function_calls"] == LIGHT_CALLS


def test_the_origin_has_digests_and_no_time_or_path(needle, tmp_path):
    needle("build", CHECKPOINTS[3], "--bits", 2, *FLAGS).ok()
    origin = described(needle)["origin"]
    assert (origin["checkpoint"], origin["bits"]) == (digest(CHECKPOINTS[3].read_bytes()), "2")

    (tmp_path / "moved").write_bytes(CHECKPOINTS[3].read_bytes())
    others = ["--tokenizer", ARCHIVES[3], *FLAGS[-4:], *FLAGS[:-4], "-o", "again.cact"]
    needle("build", "moved", "--bits", 2, *others).ok()
    assert (tmp_path / "again.cact").read_bytes() == (tmp_path / "demo.cact").read_bytes()


def test_a_score_lasts_only_while_it_is_true(needle, tmp_path):
    (tmp_path / "cases").write_text(jsonl(CASES[:4]))
    needle("build", CHECKPOINTS[2], "-t", TOOLS_FILE, "--fit", "cases", "--min", 1).ok()
    origin = described(needle)["origin"]
    assert origin["score"] == {"correct": 4, "total": 4, "on": "fit"}
    assert origin["fit"] == digest((tmp_path / "cases").read_bytes())
    for flags, lasts in ((), True), (("--system", "x"), False), (("--bits", 4), False):
        needle("build", "demo.cact", *flags, "-o", "again.cact").ok()
        assert ("score" in described(needle, "again.cact")["origin"]) == lasts


@pytest.mark.parametrize("out", ["tuned.cact", "adapter.safetensors", "adapter.pkl"])
def test_finetune_records_what_it_trained_with(needle, tmp_path, out):
    (tmp_path / "data").write_text(jsonl(CASES[:8]))
    flags = ["-t", TOOLS_FILE, "--tool-style", "vendor", *FLAGS[:5]]
    needle("finetune", "data", "-m", CHECKPOINTS[3], *flags, *ONE_EPOCH, "-o", out).ok()
    if out != "tuned.cact":
        needle("build", CHECKPOINTS[3], "--lora", out, "-o", "tuned.cact").ok()
        assert described(needle, "tuned.cact")["origin"]["adapter"] == digest(
            (tmp_path / out).read_bytes()
        )
    for path in out, "tuned.cact":
        found = described(needle, path)
        assert found["settings"] == dict(list(STORED.items())[:3], tool_style="vendor")
        assert (found["tools"], found["tool_style"]) == (TOOLS, "vendor")
        assert found["origin"]["data"] == digest((tmp_path / "data").read_bytes())
    expected = show_prompt(needle, LIGHT, *flags, model=ARCHIVES[3])
    assert show_prompt(needle, LIGHT, model="tuned.cact") == expected
    if out != "tuned.cact":
        for base in CHECKPOINTS[3], ARCHIVES[3]:
            assert show_prompt(needle, LIGHT, "--lora", out, model=base) == expected


def test_bare_stores_nothing_and_says_what_is_lost(needle, tmp_path):
    needle("build", CHECKPOINTS[3], "-t", TOOLS_FILE, "--max-tools", 2).ok()
    assert "tools, max_tools" in needle("build", "demo.cact", "--bare", "-o", "bare.cact").stderr
    assert (tmp_path / "bare.cact").read_bytes() == Cact(tmp_path / "demo.cact").data
    needle("build", CHECKPOINTS[3], "--bare", "--max-tools", 2).assert_error(2, "--bare")


@pytest.mark.parametrize(
    ("settings", "mention"),
    [({"max_tools": 0}, "max_tools"), ({"guard": 3}, "guard"), ({"temperature": 1}, "temperature")],
)
def test_a_bad_stored_setting_is_refused(needle, tmp_path, settings, mention):
    good = with_settings(tmp_path / "good.cact", {"guard": "off"})
    assert ask(needle, LIGHT, model=good)["function_calls"] == LIGHT_CALLS
    bad = with_settings(tmp_path / "bad.cact", settings)
    for command in ("generate", LIGHT, "-m"), ("inspect",), ("build", "-o", "out.cact"):
        needle(*command, bad).assert_error(1, "bad.cact", mention)


@pytest.mark.parametrize("path", sorted((DATA / "released").glob("*.cact")), ids=lambda p: p.name)
def test_a_released_archive_opens_whole_and_can_be_sealed(needle, tmp_path, path):
    old = described(needle, path)
    assert old["trailer_version"] == int(path.stem[-1])
    needle("build", path, "-o", "new.cact").ok()
    new = described(needle, "new.cact")
    assert Cact(tmp_path / "new.cact").data == Cact(path).data
    assert [new[key] for key in ("tools", "tool_style", "settings")] == [
        old[key] for key in ("tools", "tool_style", "settings")
    ]
    assert new["digest"]


@pytest.mark.parametrize("generation", [2, 3])
def test_a_released_adapter_merges(needle, generation):
    [adapter] = (DATA / "released").glob(f"gen{generation}-adapter.*")
    [base] = (DATA / "cases").glob(f"gen{generation}-extreme.[ps]*")
    flags = ["--tokenizer", DATA / f"released/gen{generation}-trailer1.cact"]
    needle("build", base, *flags, "--lora", adapter, "-o", "tuned.cact").ok()
    needle("build", base, *flags, "--bits", 2, "-o", "base.cact").ok()
    changed = needle("inspect", "tuned.cact", "--against", "base.cact", "--json").json()["tensors"]
    assert {each["name"].partition(".")[2] for each in changed} == {
        "q_proj",
        "k_proj",
        "v_proj",
        "gate_proj",
        "out_proj",
    }
    assert described(needle, "tuned.cact")["origin"]["bits"] == "2"
