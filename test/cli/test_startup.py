"""Each shared library that the program loads is paid for by every command."""

import re
import shutil
import subprocess

import pytest
from server import LIGHT, serving

RUNTIME = {"libc", "libm", "libdl", "libpthread", "libstdc++", "libgcc_s", "libresolv", "librt"}


def loaded_by(path):
    listed = subprocess.run(["ldd", path], check=True, capture_output=True, text=True)
    names = set(re.findall(r"(lib\S+?)\.so\S* =>", listed.stdout))
    assert "libc" in names
    return names


def test_the_program_needs_only_the_compilers_own(needle):
    assert loaded_by(needle.binary) <= RUNTIME


@pytest.mark.parametrize("generation", [2, 3])
def test_the_c_libraries_need_only_the_compilers_own(lib_dir, generation):
    assert loaded_by(lib_dir / f"libneedle{generation}.so") <= RUNTIME


def test_a_lone_copy_serves(needle, tmp_path):
    needle.binary = shutil.copy(needle.binary, tmp_path)
    with serving(needle) as server:
        assert server.post("/complete", {"input": LIGHT}).ok()["function_calls"]
