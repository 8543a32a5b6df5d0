"""Each suite is a set of named cases, and each case gives rows of a table."""

from benchmarks.suites import (
    api,
    causes,
    cores,
    fleet,
    kinds,
    latency,
    main,
    memory,
    offline,
    options,
    replay,
    small,
    wide,
)

SUITES = {
    suite.__name__.rpartition(".")[2]: suite.CASES
    for suite in (
        *(main, latency, memory, wide, offline, replay, api, small),
        *(kinds, fleet, causes, cores, options),
    )
}
LONG = ("100-million-waiting", "ten-times")
