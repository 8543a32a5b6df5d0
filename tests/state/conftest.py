import pytest

from tests.services import require
from tests.services.s3 import S3
from tests.state.support import configured


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with require(S3, tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def local(folder):
    return configured({"state": str(folder)})


@pytest.fixture
def remote(s3):
    return configured(s3.new_state())


@pytest.fixture(params=["local", "remote"])
def config(request):
    """Runs the test on a folder and on a bucket."""
    return request.getfixturevalue(request.param)
