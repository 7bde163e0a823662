"""--prefix-cache: whatever is in the folder, the answer is the one computed without it."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from chat import ARCHIVES, LIGHT, TOOLS, TOOLS_FILE, WITH_HEADS, ask, compact, repeatable, tool
from model_files import TINY, TINY_TOKENIZER, Model

CACHE = ("--prefix-cache", "cache")


def answer(needle, *flags, model=WITH_HEADS[3], tools=TOOLS):
    flags += ("--tools", compact(tools), "--max-new-tokens", 12)
    return repeatable(ask(needle, LIGHT, *flags, model=model, code=None))


def entries(needle):
    """An entry that is written again has a new inode."""
    return {path: path.stat().st_ino for path in (needle.folder / "cache").iterdir()}


@pytest.mark.parametrize("flags", [(), ("--exact",), ("--kv-window", 5, "--sink", 100)])
@pytest.mark.parametrize("generation", [2, 3])
def test_warm_is_cold(needle, generation, flags):
    model = WITH_HEADS[generation]
    expected = answer(needle, *flags, model=model)
    assert answer(needle, *CACHE, *flags, model=model) == expected
    written = entries(needle)
    assert answer(needle, *CACHE, *flags, model=model) == expected
    assert entries(needle) == written
    assert len(written) == 1


def test_an_entry_serves_only_what_it_was_made_from(needle, tmp_path):
    model = tmp_path / "model.cact"
    original = ARCHIVES[3].read_bytes()
    model.write_bytes(original)
    runs = [(), ("--system", "hello"), ("--exact",), ("--kv-window", 4), ("--kernels", "scalar")]
    for flags in runs:
        assert answer(needle, *CACHE, *flags, model=model) == answer(needle, *flags, model=model)

    # Other weights, under the same name, size and time.
    before, stamp = answer(needle, model=model), model.stat()
    listed = needle("inspect", model, "--json").json()["tensors"]
    start = next(each["offset"] for each in listed if "k_proj" in each["name"])
    model.write_bytes(original[:start] + bytes(64) + original[start + 64 :])
    os.utime(model, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert answer(needle, *CACHE, model=model) == answer(needle, model=model) != before


DAMAGE = {
    "empty": lambda own, other: b"",
    "cut off": lambda own, other: own[:-1],
    "longer": lambda own, other: own + b"\0",
    "a bit": lambda own, other: own[:500] + bytes([own[500] ^ 1]) + own[501:],
    "zeros": lambda own, other: bytes(len(own)),
    "another's": lambda own, other: other,
    "foreign": lambda own, other: TOOLS_FILE.read_bytes(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(needle, damage):
    expected = answer(needle, *CACHE)
    [path] = entries(needle)
    answer(needle, *CACHE, tools=TOOLS[::-1])
    [other] = entries(needle).keys() - {path}
    whole = path.read_bytes()
    path.write_bytes(DAMAGE[damage](whole, other.read_bytes()))
    assert answer(needle, *CACHE) == expected
    assert path.read_bytes() == whole


@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_a_link_or_a_pipe_in_an_entrys_place_is_replaced(needle, tmp_path, kind):
    expected = answer(needle, *CACHE)
    [path] = entries(needle)
    whole = path.read_bytes()
    path.unlink()
    (tmp_path / "notes").write_text("mine")
    if kind == "link":
        path.symlink_to(tmp_path / "notes")
    else:
        os.mkfifo(path)
    assert answer(needle, *CACHE) == expected
    assert path.read_bytes() == whole
    assert (tmp_path / "notes").read_text() == "mine"


def test_failing_to_write_is_a_warning(needle, tmp_path):
    def check(found):
        [warning] = found["warnings"]
        assert "prefix cache" in warning
        assert repeatable(found) | {"warnings": []} == repeatable(ask(needle, LIGHT))

    (tmp_path / "file").write_text("mine")
    check(ask(needle, LIGHT, "--prefix-cache", "file"))
    assert (tmp_path / "file").read_text() == "mine"

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    request = ("generate", "--model", "demo", "--prompt", LIGHT, "--json", *CACHE)
    check(needle(*request, preexec_fn=fill_disk).json())
    assert entries(needle) == {}

    ask(needle, LIGHT, *CACHE)
    [path] = entries(needle)
    path.unlink()
    path.mkdir()
    check(ask(needle, LIGHT, *CACHE))


def test_the_oldest_entries_go_and_other_files_stay(needle, tmp_path):
    (tmp_path / "cache").mkdir()
    paths = [tmp_path / "cache" / name for name in ("notes", "a.needle-cache", "b.needle-cache")]
    for age, path in enumerate(paths):
        path.touch()
        os.truncate(path, 200 << 20)
        os.utime(path, (age, age))
    answer(needle, *CACHE)
    assert [path.exists() for path in paths] == [True, False, True]


def test_tool_embeddings_are_kept(needle):
    tools = [*TOOLS, tool("open_door"), tool("close_door")]
    expected = answer(needle, tools=tools)
    assert answer(needle, *CACHE, tools=tools) == expected
    written = entries(needle)
    assert len(written) == len(tools) + 1
    assert answer(needle, *CACHE, tools=tools) == expected
    assert entries(needle) == written
    for path in written:
        path.write_bytes(path.read_bytes()[:-4] + b"\0\0\xc0\x7f")
    assert answer(needle, *CACHE, tools=tools) == expected


def test_processes_share_a_folder(needle):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda _: answer(needle, *CACHE), range(6)))
    assert found == [answer(needle)] * 6
    assert len(entries(needle)) == 1


@pytest.fixture
def large_model(needle, tmp_path):
    """The tiny model, with enough n-gram slots to make an archive that is cached for by default."""
    model = Model.load(TINY[3])
    model.config["engram_slots"] *= 2048
    for name in ("engrams_0/embedding", "engrams_1/embedding"):
        model.arrays[name] = np.tile(model.arrays[name], (1, 2048, 1))
    checkpoint = model.as_safetensors(tmp_path / "large.safetensors")
    needle("build", checkpoint, "--tokenizer", TINY_TOKENIZER[3]).ok()
    return tmp_path / "large.cact"


def default_entries(needle):
    return {path: path.stat().st_ino for path in needle.cache.glob("needle/prefixes/*")}


def test_it_is_on_by_default_in_a_private_folder(needle, large_model):
    expected = answer(needle, "--no-prefix-cache", model=large_model)
    assert not needle.cache.exists()
    assert answer(needle, model=large_model) == expected
    written = default_entries(needle)
    [entry] = written
    assert entry.parent.stat().st_mode & 0o777 == 0o700

    os.utime(entry, (0, 0))
    assert answer(needle, model=large_model) == expected
    assert default_entries(needle) == written
    assert entry.stat().st_mtime > 0  # a hit marks the entry as used

    os.utime(entry, (0, 0))
    entry.parent.chmod(0o777)
    assert answer(needle, model=large_model) == expected
    assert entry.stat().st_mtime == 0


def test_a_default_folder_that_others_could_read_is_closed_and_used(needle, large_model):
    folder = needle.cache / "needle/prefixes"
    folder.mkdir(parents=True)
    folder.chmod(0o755)
    answer(needle, model=large_model)
    assert len(default_entries(needle)) == 1
    assert folder.stat().st_mode & 0o777 == 0o700


def test_by_default_exact_arithmetic_writes_nothing(needle, large_model):
    answer(needle, "--exact", model=large_model)
    assert not needle.cache.exists()


def test_by_default_a_small_model_writes_nothing(needle):
    answer(needle, model=ARCHIVES[3])
    assert not needle.cache.exists()


def test_by_default_a_folder_that_cannot_be_made_is_passed_over(needle, large_model):
    expected = answer(needle, "--no-prefix-cache", model=large_model)
    needle.cache.write_text("a file")
    assert answer(needle, model=large_model) == expected  # with its warnings


def test_the_two_flags_exclude_each_other(needle):
    result = needle("generate", "--model", "demo", "--prompt", LIGHT, *CACHE, "--no-prefix-cache")
    result.assert_error(2, "--no-prefix-cache")
