"""Series that only `monitor replay` reports."""

from monitor.catalogue.entry import Entry

REPLAY = (
    Entry(
        "monitor_left_out_ratio",
        "Left out",
        "The share of a stream's rows that is not in the numbers, by cause: rejected (reported "
        "from 2%), duplicate (from 10%) or unmatched (from 25%).",
        "ratio",
        "gauge",
        ("model", "stream", "cause"),
    ),
)
