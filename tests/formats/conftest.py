import pytest


@pytest.fixture
def file(tmp_path):
    """Write a file with exactly this content, and return its path."""

    def write(content, name="model.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
