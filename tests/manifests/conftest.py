from pathlib import Path

import pytest

from placement.manifests import load
from placement.model.errors import InputError


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Loads text or bytes as a file in the working folder, so that its problems have short places."""
    monkeypatch.chdir(tmp_path)

    def read_file(content, name="in.yaml", **options):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load([name], **options)

    return read_file


@pytest.fixture
def refused(read):
    """The problems of a file that must not load."""

    def problems(content, name="in.yaml", **options):
        with pytest.raises(InputError) as raised:
            read(content, name, **options)
        return [str(problem) for problem in raised.value.problems]

    return problems
