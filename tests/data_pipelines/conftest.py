import json

import pytest

from data_pipelines.reading import ReadOptions, read_records


@pytest.fixture
def read_content(tmp_path):
    """Returns the records of a file `data` with bytes, a string, or a list as JSON lines."""

    def write_and_read(content, **options):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_records(tmp_path / "data", ReadOptions(**options)))

    return write_and_read
