from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of outside answers, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the outside reference data is not in ../shared/reference")
    return folder


@pytest.fixture(autouse=True)
def _output_as_if_piped(monkeypatch):
    """A terminal's width, which pytest-xdist passes on, would decide where tables wrap."""
    monkeypatch.delenv("COLUMNS", raising=False)


def pytest_make_parametrize_id(val, argname):
    """Packed files hold the time of packing, and the test processes must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None
