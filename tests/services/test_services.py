import pytest

from tests.services import Unavailable, require


def missing():
    raise Unavailable("java is not on PATH")


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_service_skips_with_its_reason_but_fails_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="java") as raised:
        require(missing)
    assert raised.type is outcome.Exception
