import pytest

from scenarios.dumps import read_captures


@pytest.fixture
def read(tmp_path):
    def read(*contents, topic="countries", **options):
        paths = [tmp_path / f"dump{number}.txt" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_captures(paths, topic=topic, every_header=True, **options)

    return read
