"""Credentials from the AWS SDK's own chain: web identity, pod and instance roles, and profiles."""

import functools
from typing import Any

from monitor.core.errors import ConfigError


def sdk_keys() -> Any:
    """The current `access_key`, `secret_key` and `token`. The SDK renews them before they expire.

    It may block, and raises OSError when there are none.
    """
    session = sdk_session()
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        if (credentials := session.get_credentials()) is None:
            raise OSError("the AWS SDK found no credentials")
        return credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError, OSError, RuntimeError) as error:
        raise OSError(f"cannot get AWS credentials: {error}") from None


@functools.cache
def sdk_session() -> Any:
    try:
        from botocore.session import Session
    except ModuleNotFoundError:
        raise ConfigError("AWS roles need an extra: in a clone, pip install '.[aws]'") from None
    return Session()
