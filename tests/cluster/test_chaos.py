from tests.cluster.chaos import chaos
from tests.services import require
from tests.services.s3 import S3


def test_scaling_killing_and_freezing_change_no_number(kafka, tmp_path):
    with require(S3, tmp_path / "s3") as s3:
        assert chaos(kafka, s3, tmp_path, seed=1) > 10_000
