"""Protection for the HTTP port."""

from monitor.config.base import Section


class HttpConfig(Section):
    pass
