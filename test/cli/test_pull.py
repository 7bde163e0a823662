"""`needle pull`, against local servers that answer as Hugging Face and its storage do."""

import hashlib
import json
import random
import resource
import shutil
import ssl
import subprocess
import threading
import time
from email.utils import formatdate
from urllib.parse import quote

import pytest
from chat import CASES, CHECKPOINTS, ONE_EPOCH, TOOLS_FILE, jsonl
from mock_http import Server
from model_files import Cact

NAME = "acme/model/weights.bin"
CONTENT = random.Random(0).randbytes(200_000)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Hub:
    """The front serves small files itself, and redirects to the storage for large ones."""

    def __init__(self):
        self.files = {NAME: CONTENT}
        self.front, self.storage = Server(self.resolve), Server(self.send_content)
        self.most_per_connection = None
        self.honours_ranges = True
        self.tamper = lambda content: content

    def resolve(self, request, path):
        name = path.replace("/resolve/main/", "/")
        content = self.files.get(name)
        if path == "api/models/acme/model/revision/main":
            listed = [{"rfilename": each.removeprefix("acme/model/")} for each in self.files]
            request.reply(200, {}, json.dumps({"siblings": listed}).encode())
        elif content is None:
            request.reply(404, {"X-Error-Message": "Entry not found"})
        elif len(content) < 1000:
            request.reply(200, {"ETag": f'W/"{blob_id(content)}"'}, self.tamper(content))
        else:
            link = {"X-Linked-ETag": f'"{sha256(content)}"', "X-Linked-Size": len(content)}
            request.reply(302, link | {"Location": f"{self.storage.url}/{quote(name)}?key=secret"})

    def send_content(self, request, name):
        content, status, start = self.tamper(self.files[name]), 200, 0
        if request.headers["Range"] and self.honours_ranges:
            start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            status = 206 if start < len(content) else 416
        request.reply(status, {"ETag": "0" * 64}, content[start:], self.most_per_connection)


@pytest.fixture
def hub(needle):
    hub = Hub()
    needle.env |= {"HF_ENDPOINT": hub.front.url, "HF_HUB_OFFLINE": "0"}
    yield hub
    hub.front.stop()
    hub.storage.stop()


def cached(needle):
    root = needle.cache / "needle"
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def leave(needle, name, content):
    path = needle.cache / "needle" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(("args", "model"), [([], "needle3"), (["needle2"], "needle2")])
def test_a_model_comes_with_its_tokenizer(needle, hub, args, model):
    archive = f"Cactus-Compute/{model}/{model}.cact"
    hub.files = {archive: CONTENT, f"Cactus-Compute/{model}/tokenizer/tokenizer.model": b"pieces"}
    assert needle("pull", *args).ok() == f"{needle.cache}/needle/{archive}\n"
    assert cached(needle) == hub.files


@pytest.mark.parametrize("size", [0, 1, 47, 48, 55, 56, 57, 999, 1023, 1024, 1079, 1080])
def test_checksums_hold_on_either_side_of_a_block(needle, hub, size):
    hub.files = {"acme/model/a b/é#?%.bin": CONTENT[:size]}
    assert needle("pull", "-q", *hub.files).stderr == ""
    assert cached(needle) == hub.files


def test_the_cache_is_under_home_by_default(needle, hub):
    printed = needle("pull", NAME, env={"XDG_CACHE_HOME": "relative"}).ok()
    assert printed == f"{needle.env['HOME']}/.cache/needle/{NAME}\n"
    needle("pull", NAME, env={"XDG_CACHE_HOME": None, "HOME": None}).assert_error(1, "set HOME")


def test_only_a_changed_file_is_fetched_again(needle, hub):
    needle("pull", NAME).ok()
    assert "up to date" in needle("pull", NAME).stderr
    assert len(hub.storage.requests) == 1
    hub.files[NAME] = CONTENT[::-1]
    assert "weights.bin has changed" in needle("pull", NAME).stderr
    assert cached(needle) == hub.files | {f"{NAME}.previous": CONTENT}


@pytest.mark.parametrize(
    ("size", "tamper", "mention"),
    [
        (500, lambda content: content[::-1], blob_id(CONTENT[:500])),
        (5000, lambda content: content[::-1], sha256(CONTENT[:5000])),
        (5000, lambda content: content[:-1], "checksum"),
        (5000, lambda content: content * 2, "more than the 5000 bytes"),
    ],
)
def test_a_wrong_download_leaves_the_old_file(needle, hub, size, tamper, mention):
    leave(needle, NAME, b"old")
    hub.files[NAME], hub.tamper = CONTENT[:size], tamper
    needle("pull", NAME).assert_error(1, NAME, mention)
    assert cached(needle) == {NAME: b"old"}


def test_broken_connections_are_resumed_within_a_run_and_across_runs(needle, hub):
    hub.most_per_connection = 30_000
    result = needle("pull", NAME)
    result.assert_error(1, "pull again to go on from byte 150000")
    assert "secret" not in result.stderr
    assert cached(needle) == {f"{NAME}.partial": CONTENT[:150_000]}
    needle("pull", NAME).ok()
    assert cached(needle) == hub.files
    offsets = range(30_000, len(CONTENT), 30_000)
    assert hub.storage.sent("Range") == [None] + [f"bytes={n}-" for n in offsets]


@pytest.mark.parametrize("honours_ranges", [True, False])
@pytest.mark.parametrize(
    "left", [CONTENT[:9], b"stale", CONTENT, CONTENT * 2], ids=["start", "stale", "whole", "long"]
)
def test_any_leftover_leads_to_the_right_file(needle, hub, left, honours_ranges):
    leave(needle, f"{NAME}.partial", left)
    hub.honours_ranges = honours_ranges
    needle("pull", NAME).ok()
    assert cached(needle) == hub.files


@pytest.mark.parametrize("headers", [{}, {"ETag": '"5f-1a"'}])
def test_a_mirror_without_checksums_is_used_with_a_warning(needle, hub, headers):
    leave(needle, NAME, b"old")
    leave(needle, f"{NAME}.partial", b"stale")
    hub.front.answer = lambda request, _: request.reply(200, headers, CONTENT)
    assert "not verified" in needle("pull", NAME).stderr
    assert cached(needle) == hub.files | {f"{NAME}.previous": b"old"}
    assert hub.front.sent("Range") == [None, None]


@pytest.mark.parametrize(("length", "sent"), [(len(CONTENT), 9), (9, None)])
def test_a_short_download_without_a_checksum_leaves_the_old_file(needle, hub, length, sent):
    leave(needle, NAME, b"old")
    hub.front.answer = lambda request, _: request.reply(
        200, {}, CONTENT if request.command == "HEAD" else CONTENT[:length], sent
    )
    needle("pull", NAME).assert_error(1, NAME, "bytes")
    assert cached(needle) == {NAME: b"old"}


def test_a_full_disk_is_reported_and_resumed(needle, hub):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    needle("pull", NAME, preexec_fn=limit).assert_error(1, "cannot write")
    needle("pull", NAME).ok()
    assert hub.storage.sent("Range") == [None, "bytes=4096-"]


def test_pulls_at_once_take_turns(needle, hub):
    reached, released = threading.Event(), threading.Event()

    def hold(content):
        reached.set()
        released.wait(60)
        return content

    hub.tamper = hold
    with needle.start("pull", NAME) as first:
        assert reached.wait(60)
        with needle.start("pull", NAME) as second:
            assert b"waiting for another pull" in second.stderr.readline()
            released.set()
            assert (first.wait(60), second.wait(60)) == (0, 0)
    assert cached(needle) == hub.files
    assert len(hub.storage.requests) == 1


def test_the_token_follows_a_rename_but_stays_with_the_endpoint(needle, hub):
    def renamed(request, path):
        if path.startswith("acme/old/"):
            return request.reply(307, {"Location": "/" + path.replace("old", "model")})
        return hub.resolve(request, path)

    hub.front.answer = renamed
    result = needle("pull", "-v", "acme/old/weights.bin", env={"HF_TOKEN": "hf_test\n"})
    assert cached(needle) == {"acme/old/weights.bin": CONTENT}
    assert hub.front.sent("Authorization") == ["Bearer hf_test"] * 4
    assert hub.storage.sent("Authorization") == [None]
    assert "hf_test" not in result.stderr


def test_a_proxy_is_used(needle, hub):
    # The storage's address stands for the endpoint, so the file can only come through the front.
    hub.files[NAME] = b"small"
    needle("pull", NAME, env={"HF_ENDPOINT": hub.storage.url, "http_proxy": hub.front.url}).ok()
    assert hub.front.requests[0].path.startswith(hub.storage.url)
    assert hub.storage.requests == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is absent")
def test_https_is_verified_and_never_left(needle, hub, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=hub"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(make.split() + names, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    hub.front.stop()
    hub.front = Server(hub.resolve, tls)
    hub.files["acme/model/small"] = b"small"

    needle.env["HF_ENDPOINT"] = hub.front.url
    needle("pull", "acme/model/small").assert_error(1, "certificate")
    needle.env["CURL_CA_BUNDLE"] = certificate
    needle("pull", "acme/model/small").ok()
    needle("pull", NAME).assert_error(1, "not encrypted")


@pytest.mark.parametrize("redirects", [10, 11])
def test_ten_redirects_are_followed(needle, hub, redirects):
    def answer(request, path):
        done = int(path) if path.isdigit() else 0
        if done < redirects:
            request.reply(302, {"Location": f"/{done + 1}"})
        else:
            request.reply(200, {"ETag": blob_id(b"abc")}, b"abc")

    hub.front.answer = answer
    if redirects == 10:
        needle("pull", NAME).ok()
    else:
        needle("pull", NAME).assert_error(1, "more than 10 times")


@pytest.mark.parametrize(
    ("status", "headers", "mention"),
    [
        (401, {}, "set HF_TOKEN"),
        (404, {"X-Error-Message": "Entry not found"}, "404 (Entry not found)"),
        (503, {"Retry-After": 0}, "try again later"),
        (429, {"Retry-After": 301}, "a wait of 301 s"),
        (429, {"Retry-After": "9" * 19}, "a wait of"),
        (302, {"Location": "/again"}, "more than 10 times"),
        (302, {"Location": "file:///absent"}, "not an http or https address"),
        (302, {}, "answers 302"),
    ],
)
def test_refusals(needle, hub, status, headers, mention):
    hub.front.answer = lambda request, _: request.reply(status, headers)
    needle("pull", "-q", NAME).assert_error(1, NAME, mention)
    assert not needle.cache.exists()


def test_a_server_that_hangs_up(needle, hub):
    hub.front.answer = lambda *_: None
    needle("pull", NAME).assert_error(1, hub.front.url)


@pytest.mark.parametrize(
    "name", ["", "needle4", "a/b/", "/a/b/c", "a/b/../../c", "../a/b", "a/b/c\\d", "a/b/c\n"]
)
def test_names_that_are_no_file_of_a_repository(needle, hub, name):
    needle("pull", name).assert_error(2, "OWNER/REPO/FILE")
    assert hub.front.requests == []


@pytest.mark.parametrize(("name", "value"), [("HF_ENDPOINT", "mirror"), ("HF_TOKEN", "a\r\nb: c")])
def test_bad_settings(needle, hub, name, value):
    needle("pull", NAME, env={name: value}).assert_error(1, name)
    assert hub.front.requests == []


def refuse_first(server, *refusals):
    waiting, answer = list(refusals), server.answer
    server.answer = lambda request, path: (
        request.reply(*waiting.pop(0), b"busy") if waiting else answer(request, path)
    )


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_a_temporary_refusal_is_retried(needle, hub, status):
    for server in hub.front, hub.storage:
        refuse_first(server, *[(status, {"Retry-After": 0})] * 5)
    needle("pull", NAME).ok()
    assert cached(needle) == hub.files


@pytest.mark.parametrize(("status", "requests"), [(503, 6), (403, 1), (404, 1)])
def test_retries_end(needle, hub, status, requests):
    refuse_first(hub.front, *[(status, {"Retry-After": 0})] * 6)
    needle("pull", "-q", NAME).assert_error(1, str(status))
    assert len(hub.front.requests) == requests


@pytest.mark.parametrize(
    ("headers", "wait"),
    [({}, 1), ({"Retry-After": "soon"}, 1), ({"Retry-After": 2}, 2)]
    + [({"Retry-After": formatdate(0, usegmt=True)}, 0)]
    + [({"RateLimit": '"resolvers";r=0;t=1'}, 2), ({"RateLimit": '"api";r=7;t=200'}, 1)],
)
def test_the_wait_is_the_one_asked_for(needle, hub, headers, wait):
    refuse_first(hub.front, (429, headers))
    start = time.monotonic()
    assert f"trying again in {wait} s" in needle("pull", NAME).stderr
    assert time.monotonic() - start >= wait


@pytest.mark.parametrize("answer", [None, (503, {"Retry-After": 0}), (429, {"Retry-After": 999})])
def test_a_cached_file_is_kept_while_the_hub_is_down(needle, hub, answer):
    printed = needle("pull", NAME).ok()
    hub.front.answer = lambda request, _: answer and request.reply(*answer)
    again = needle("pull", NAME)
    assert (again.ok(), cached(needle)) == (printed, hub.files)
    assert "may be out of date" in again.stderr


def test_a_cached_file_does_not_hide_that_the_hub_refuses(needle, hub):
    leave(needle, "acme/model/gone", b"old")
    needle("pull", "acme/model/gone").assert_error(1, "404")


@pytest.mark.parametrize("value", ["1", "TRUE", "yes"])
def test_offline(needle, hub, value):
    needle("pull", NAME, env={"HF_HUB_OFFLINE": value}).assert_error(1, "HF_HUB_OFFLINE")
    leave(needle, NAME, b"old")
    assert needle("pull", NAME, env={"HF_HUB_OFFLINE": value}).ok().endswith(NAME + "\n")
    assert hub.front.requests == []
    needle("pull", NAME, env={"HF_HUB_OFFLINE": "0"}).ok()
    assert cached(needle)[NAME] == CONTENT


@pytest.mark.parametrize(
    ("env", "file", "sent"),
    [
        ({"XDG_CACHE_HOME": None}, ".cache/huggingface/token", "Bearer saved"),
        ({"XDG_CACHE_HOME": "~/xdg"}, "xdg/huggingface/token", "Bearer saved"),
        ({"HF_HOME": "~/hf"}, "hf/token", "Bearer saved"),
        ({"HF_HOME": "~/hf", "HF_TOKEN_PATH": "~/secret"}, "secret", "Bearer saved"),
        ({"HF_HOME": "~/hf", "HF_TOKEN": "set"}, "hf/token", "Bearer set"),
        ({"HF_TOKEN": "set", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, "hf/token", None),
        ({"HF_HOME": "~/hf", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, "hf/token", None),
    ],
)
def test_the_token_of_a_login(needle, hub, tmp_path, env, file, sent):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("saved\n")
    needle("pull", NAME, env=env | {"HOME": tmp_path}).ok()
    assert set(hub.front.sent("Authorization")) == {sent}


def test_a_revision_is_kept_apart(needle, hub):
    hub.files["acme/model/resolve/refs/pr/1/weights.bin"] = b"proposed"
    needle("pull", NAME).ok()
    apart = "acme/model@refs%2Fpr%2F1/weights.bin"
    assert needle("pull", NAME, "--revision", "refs/pr/1").ok().endswith(apart + "\n")
    assert hub.front.requests[-1].path == "/acme/model/resolve/refs%2Fpr%2F1/weights.bin"
    assert cached(needle) == {NAME: CONTENT, apart: b"proposed"}
    for revision in "", "..", "v" * 129:
        needle("pull", NAME, "--revision", revision).assert_error(2, "--revision")


def test_a_dropped_connection_is_made_again(needle, hub):
    for server in hub.front, hub.storage:
        answers = iter([lambda *_: None, server.answer, server.answer])
        server.answer = lambda *asked, answers=answers: next(answers)(*asked)
    needle("pull", NAME).ok()
    assert cached(needle) == hub.files


def test_a_cached_file_is_kept_while_the_storage_is_down(needle, hub):
    leave(needle, NAME, b"old")
    hub.storage.answer = lambda request, _: request.reply(503, {"Retry-After": 0})
    again = needle("pull", NAME)
    assert again.ok().endswith(NAME + "\n")
    assert "may be out of date" in again.stderr
    assert cached(needle) == {NAME: b"old"}


def test_a_stale_token_does_not_stop_a_public_download(needle, hub):
    hub.front.answer = lambda request, path: (
        request.reply(401, {}) if request.headers["Authorization"] else hub.resolve(request, path)
    )
    assert "HF_TOKEN is refused" in needle("pull", NAME, env={"HF_TOKEN": "stale"}).stderr
    assert cached(needle) == hub.files
    hub.front.answer = lambda request, _: request.reply(401, {})
    needle("pull", NAME, env={"HF_TOKEN": "stale"}).assert_error(1, "the token in HF_TOKEN")


def leave_in_hugging_faces_cache(needle, content, named=CONTENT):
    folder = needle.cache / "huggingface/hub/models--acme--model"
    for part in "blobs", "refs", "snapshots/abc":
        (folder / part).mkdir(parents=True)
    (folder / "refs/main").write_text("abc")
    (folder / "blobs" / sha256(named)).write_bytes(content)
    (folder / "snapshots/abc/weights.bin").symlink_to(f"../../blobs/{sha256(named)}")


@pytest.mark.parametrize("offline", ["0", "1"])
def test_hugging_faces_cache_is_used(needle, hub, offline):
    leave_in_hugging_faces_cache(needle, CONTENT)
    needle("pull", NAME, env={"HF_HUB_OFFLINE": offline}).ok()
    assert (cached(needle), hub.storage.requests) == (hub.files, [])


def test_a_damaged_copy_there_is_not(needle, hub):
    leave_in_hugging_faces_cache(needle, CONTENT[::-1])
    needle("pull", NAME, env={"HF_HUB_OFFLINE": "1"}).assert_error(1, "not in the cache")
    needle("pull", NAME).ok()
    assert cached(needle) == hub.files


def test_a_repository_stands_for_its_one_archive(needle, hub):
    needle("pull", "acme/model").assert_error(1, "0 .cact files")
    hub.files["acme/model/in/a.cact"] = b"a"
    for offline in "0", "1":
        assert (
            needle("pull", "acme/model", env={"HF_HUB_OFFLINE": offline})
            .ok()
            .endswith("/in/a.cact\n")
        )
    hub.files["acme/model/b.cact"] = b"b"
    needle("pull", "acme/model").assert_error(1, "in/a.cact or b.cact")
    hub.files = {"acme/model/../../out.cact": b"x"}
    needle("pull", "acme/model").assert_error(1, "plain path")


@pytest.mark.parametrize("name", ["needle2.pkl", "needle3.safetensors"])
def test_a_checkpoint_goes_by_its_files_name(needle, hub, name):
    hub.files = {f"Cactus-Compute/{name[:7]}/checkpoints/{name}": CONTENT}
    needle("pull", name).ok()
    assert cached(needle) == hub.files


def test_a_mirror_needs_no_tokenizer_and_the_pin_is_checked(needle, hub):
    hub.files = {"Cactus-Compute/needle3/needle3.cact": CONTENT}
    result = needle("pull", "needle3")
    assert result.ok().endswith("needle3.cact\n")
    assert "not the file that upstream pins" in result.stderr


def test_a_web_page_does_not_replace_a_model(needle, hub):
    leave(needle, NAME, b"old")
    hub.front.answer = lambda request, _: request.reply(200, {}, b"<!DOCTYPE html><html>Sign in")
    needle("pull", NAME).assert_error(1, "web page")
    assert cached(needle) == {NAME: b"old"}


def test_finetune_fetches_the_checkpoint_and_build_merges_into_it(needle, hub, tmp_path):
    needle("build", CHECKPOINTS[3], "--bits", 2, "--bare").ok()
    leave(needle, "Cactus-Compute/needle3/needle3.cact", (tmp_path / "demo.cact").read_bytes())
    (tmp_path / "data").write_text(jsonl(CASES[:4]))
    tune = ["finetune", "data", "-t", TOOLS_FILE, *ONE_EPOCH, "-q", "-m"]
    [warning] = needle(*tune, "needle3", "--json").json()["warnings"]
    assert "the archive itself is tuned" in warning

    name = "Cactus-Compute/needle3/checkpoints/needle3.safetensors"
    hub.files = {name: CHECKPOINTS[3].read_bytes()}
    needle(*tune, "needle3").ok()
    needle(*tune, "needle3", "-o", "tuned.cact").ok()
    needle("build", "needle3", "--lora", "adapter.safetensors", "-o", "merged.cact").ok()
    needle("build", "needle3.safetensors", "--lora", "adapter.safetensors", "-o", "built.cact").ok()
    needle(*tune, "demo.cact", "-o", "rounded.cact").ok()
    tuned, merged, built, rounded = (
        Cact(tmp_path / f"{name}.cact").data for name in ("tuned", "merged", "built", "rounded")
    )
    assert tuned == merged == built != rounded

    path = needle.cache / "needle" / name
    needle("build", "needle3", "--bits", 3, "-o", path, "-q").assert_error(2, "is an input")
    path.unlink()
    needle("build", "needle3", "--lora", "adapter.safetensors").assert_error(1, "needle pull")
