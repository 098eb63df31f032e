import pytest


@pytest.fixture(autouse=True)
def plain_and_wide(monkeypatch, tmp_path, own_home):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("ANALYZE_CACHE_DIR", str(tmp_path / "cache"))
