"""Each shared library that the program loads is paid for by every command."""

import re
import subprocess

import pytest

C_RUNTIME = {"libc", "libm", "libdl", "libpthread"}
STATIC_RUNTIME = {"NEEDLE_STATIC_RUNTIME:BOOL=ON", "NEEDLE_HAS_STATIC_LIBSTDCXX:INTERNAL=1"}


@pytest.fixture
def loaded(needle):
    listed = subprocess.run(["ldd", needle.binary], check=True, capture_output=True, text=True)
    names = set(re.findall(r"(lib\S+?)\.so\S* =>", listed.stdout))
    assert "libc" in names
    return names


def test_no_network_library_is_loaded(loaded):
    assert not [name for name in loaded if re.search("curl|ssl|crypto|tls", name)]


def test_a_static_runtime_leaves_only_the_c_library(needle, loaded):
    cache = needle.binary.parents[1] / "CMakeCache.txt"
    settings = cache.read_text().splitlines() if cache.exists() else []
    if not STATIC_RUNTIME.issubset(settings):
        pytest.skip("this build has no static runtime")
    assert loaded <= C_RUNTIME
