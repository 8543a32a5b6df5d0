"""How state is kept."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from monitor.config.base import Duration, Section, Size
from monitor.core.times import SECOND


class BucketConfig(Section):
    endpoint: str | None = None
    """The server's URL. Else `AWS_ENDPOINT_URL_S3` or `AWS_ENDPOINT_URL`."""
    region: str | None = None
    """`AWS_REGION` by default, or else `us-east-1`."""
    credentials: Literal["keys", "sdk"] = "keys"
    """`sdk` uses the AWS SDK's own chain, such as a pod's role, in place of fixed keys."""
    access_key_id: SecretStr | None = None
    """`AWS_ACCESS_KEY_ID` by default."""
    secret_access_key: SecretStr | None = None
    """`AWS_SECRET_ACCESS_KEY` by default."""
    session_token: SecretStr | None = None
    """For temporary keys. `AWS_SESSION_TOKEN` by default, if the keys are the environment's."""
    cache: Path = Path("state/cache")
    """A local folder for copies of the stored files. It needs as much room as the state."""

    @model_validator(mode="after")
    def _one_kind_of_credentials(self) -> Self:
        keys = self.access_key_id, self.secret_access_key, self.session_token
        if self.credentials == "sdk" and any(keys):
            raise ValueError("`credentials: sdk` takes no keys")
        return self


class CheckpointConfig(Section):
    every: Duration = Field(default=10 * SECOND, gt=0)
    """The time between checkpoints."""
    memory: Size = Field(default=Size(512 * 2**20), ge=2**16)
    """Memory for the events that the join holds, over all models. The rest live on disk."""
    disk: Size = Size(2 * 2**30)
    """Disk for events whose wait has ended, over all models. Late events need them."""
    s3: BucketConfig = Field(default_factory=BucketConfig)
    """How to reach a bucket that `state`, `archive` or a stream's `files` names."""
