"""The `ndl` package as its users import it. These tests run on every system."""

from pathlib import Path

import pytest

import ndl


@pytest.fixture(scope="session")
def project():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def model():
    return ndl.Model("demo")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """So that no test meets the developer's models."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.delenv("NEEDLE_MODEL", raising=False)
