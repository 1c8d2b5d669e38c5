import pytest

from relax import UserError
from relax.reporting.report import create_report


def test_report_keeps_user_file(run, tmp_path):
    (path := tmp_path / "report.html").write_text("user data")
    with pytest.raises(UserError, match="not a relax report"):
        create_report(str(run), str(path))
    assert path.read_text() == "user data"


def test_report_replaces_earlier_report(run, tmp_path):
    (path := tmp_path / "report.html").write_bytes((run / "report.html").read_bytes() + b"stale")
    create_report(str(run), str(path))
    assert not path.read_bytes().endswith(b"stale")
