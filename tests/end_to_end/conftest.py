"""Fixtures for the end-to-end tests. The plain helpers are in harness.py."""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # CTest runs several tests at once.

import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def _work_in_own_folder(tmp_path, monkeypatch):
    """Whatever the tool writes by default lands in the test's folder."""
    monkeypatch.chdir(tmp_path)
