import pytest

from inspector.modelcheck.questions import Questions


@pytest.fixture
def untimed(monkeypatch):
    """Skip the timing, which is most of a tiny model's check."""
    monkeypatch.setattr(Questions, "ask_about_time", lambda self: None)
