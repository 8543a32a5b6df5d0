"""How state is kept."""

from pathlib import Path

from pydantic import Field, SecretStr

from monitor.config.base import Duration, Section, Size
from monitor.core.times import SECOND


class BucketConfig(Section):
    endpoint: str | None = None
    """Such as `https://s3.eu-west-1.amazonaws.com`. `AWS_ENDPOINT_URL` by default."""
    region: str | None = None
    """`AWS_REGION` by default, or else `us-east-1`."""
    access_key_id: SecretStr | None = None
    """`AWS_ACCESS_KEY_ID` by default."""
    secret_access_key: SecretStr | None = None
    """`AWS_SECRET_ACCESS_KEY` by default."""
    cache: Path = Path("state/cache")
    """A local folder for copies of the stored files. It needs as much room as the state."""


class CheckpointConfig(Section):
    every: Duration = Field(default=10 * SECOND, gt=0)
    """The time between checkpoints."""
    memory: Size = Field(default=Size(512 * 2**20), ge=2**16)
    """Memory for waiting events, over all models. The rest live on disk."""
    s3: BucketConfig = Field(default_factory=BucketConfig)
    """How to reach the bucket when `state` is an `s3://` address."""
