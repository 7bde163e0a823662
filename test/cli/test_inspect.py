import json
import struct

import numpy as np
import pytest
from model_files import DATA, Q_PROJ, TINY, Cact, Model, built

CASES, EXPORT = DATA / "cases", DATA / "export"
HEADER_FIELDS = {
    2: """tag tensors codebook_len kv_window kv_bits vocab d heads kv_heads layers head_dim
        max_seq_len hada_n lanes engram_slots engram_sub_dim engram_tables engram_taps
        engram_dilation n_orders""",
    3: """tag tensors codebook_len kv_window kv_bits vocab out_vocab d heads kv_heads layers qk_dim
        v_dim max_seq_len hada_n lanes sliding_window global_mask_lo global_mask_hi qkv_taps
        engram_slots engram_sub_dim engram_tables engram_taps engram_dilation seed_heads
        n_orders""",
}


@pytest.mark.parametrize("path", sorted(CASES.glob("*.cact")), ids=lambda path: path.name)
def test_archive_as_json(needle, path):
    found, archive = needle("inspect", path, "--json", "--verify").json(), Cact(path)
    assert (found["generation"], found["bytes"]) == (int(path.name[3]), len(archive.data))
    names = HEADER_FIELDS[found["generation"]].split()
    words = struct.unpack_from(f"<{len(names)}I", archive.data)
    assert tuple(found["header"][name] for name in names) == words
    assert found["codebooks"] == archive.codebooks.tolist()
    assert found["tools"] is None
    assert [{k: t[k] for k in archive.records[0]} for t in found["tensors"]] == archive.records
    assert [t["index"] for t in found["tensors"]] == list(range(len(archive.records)))


def test_archive_as_text(needle):
    path = CASES / "gen3-plain.cact"
    summary, whole = needle("inspect", path, "--summary").ok(), needle("inspect", path).ok()
    for part in ("generation 3", "5 layers", "768 pieces", "router_head", "engram.tables"):
        assert part in summary
    assert whole.startswith(summary)
    assert "layer04.q_proj" in whole.removeprefix(summary)
    assert "tensors" not in needle("inspect", path, "--summary", "--json").json()


def test_named_models(needle):
    assert "a built-in toy" in needle("inspect", "demo", "--verify").ok()
    assert len(needle("inspect", "demo", "--json").json()["tools"]) == 5
    needle("inspect", "needle2").assert_error(1, "needle pull needle2")
    pulled = needle.cache / "needle/Cactus-Compute/needle2/needle2.cact"
    pulled.parent.mkdir(parents=True)
    pulled.write_bytes((EXPORT / "gen2.cact").read_bytes())
    assert needle("inspect", "needle2", "--json").json()["generation"] == 2


def test_standard_input(needle):
    data = (EXPORT / "gen2.cact").read_bytes()
    assert needle("inspect", "-", "--json", stdin=data).json()["bytes"] == len(data)


@pytest.mark.parametrize("generation", [2, 3])
def test_checkpoint(needle, generation):
    path, model = TINY[generation], Model.load(TINY[generation])
    found = needle("inspect", path, "--json", "--verify").json()
    archive = needle("inspect", EXPORT / f"gen{generation}.cact", "--json").json()
    assert found["kind"] == "checkpoint"
    for key in ("generation", "header", "heads"):
        assert found[key] == archive[key]
    assert found["config"] == json.loads(json.dumps(model.config))
    shapes = {name: list(array.shape) for name, array in model.arrays.items()}
    assert {tensor["name"]: tensor["shape"] for tensor in found["tensors"]} == shapes
    assert f"generation {generation} checkpoint" in needle("inspect", path).ok()


def test_adapter(needle):
    path = EXPORT / "gen2-qat-bits.pkl"
    found = needle("inspect", path, "--json", "--verify").json()
    assert [found[k] for k in ("kind", "rank", "scale", "trained_bits")] == ["adapter", 4, 2, "2"]
    assert f"lora/{Q_PROJ}/A" in needle("inspect", path).ok()


def test_names_cannot_drive_the_terminal(needle, tmp_path):
    model = Model.load(TINY[2])
    model.arrays["mtp_\x1b[2J\n"] = np.zeros(1)
    assert "mtp_\\x1b[2J\\n" in needle("inspect", model.as_pickle(tmp_path / "model.pkl")).ok()


@pytest.mark.parametrize(
    ("name", "at", "damage", "mention"),
    [
        ("final_norm", 2, b"\x00\x7e", "[1] is NaN"),
        ("embedding", -2, b"\x00\x7c", "the norm is inf"),
        ("embedding", -2, b"\x00\xbc", "the norm is -1"),
        ("embedding", 0, b"\x02", "ternary code 2"),
        ("hada_p1", 0, bytes(8), "twice"),
    ],
)
def test_verify_finds_damage(needle, tmp_path, name, at, damage, mention):
    data = bytearray(built(needle, TINY[3], "--bits", 1.58, generation=3).data)
    tensors = needle("inspect", "out.cact", "--json", "--verify").json()["tensors"]
    [tensor] = [tensor for tensor in tensors if tensor["name"] == name]
    start = tensor["offset"] + at % tensor["nbytes"]
    data[start : start + len(damage)] = damage
    (tmp_path / "bad.cact").write_bytes(data)
    needle("inspect", "bad.cact").ok()
    needle("inspect", "bad.cact", "--verify").assert_error(1, "bad.cact", name, mention)


def test_verify_reads_a_checkpoint(needle, tmp_path):
    model = Model.load(TINY[2])
    model.arrays[Q_PROJ][1, 2, 3] = np.nan
    path = model.as_pickle(tmp_path / "bad.pkl")
    needle("inspect", path).ok()
    needle("inspect", path, "--verify").assert_error(1, Q_PROJ, "[1, 2, 3] is NaN")


def test_verify_checks_a_zip(needle, tmp_path):
    data = bytearray((EXPORT / "torch-dotted-bf16-views.pt").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "bad.pt").write_bytes(data)
    needle("inspect", "bad.pt", "--verify").assert_error(1, "bad.pt", "checksum")


@pytest.mark.parametrize("cut", [lambda d: d[:50], lambda d: d[:1000], lambda d: d[:-1]])
def test_cut_off_archive(needle, tmp_path, cut):
    (tmp_path / "cut.cact").write_bytes(cut((EXPORT / "gen2.cact").read_bytes()))
    needle("inspect", "cut.cact").assert_error(1, "cut.cact", "cut off")
