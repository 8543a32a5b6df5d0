import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from monitor.decode.frames import from_series
from monitor.decode.objects import to_bytes

TEXTS = st.lists(st.none() | st.text(max_size=30), min_size=1, max_size=20)


@given(TEXTS, TEXTS, st.integers(0, 5), st.booleans(), st.sampled_from([pl.String, pl.Binary]))
def test_text_of_any_length_from_sliced_and_joined_columns(first, second, skip, reverse, dtype):
    series = pl.concat([pl.Series(own, dtype=pl.String) for own in (first, second)]).cast(dtype)
    texts = [(text or "").encode() for text in (first + second)[skip:]]
    found = to_bytes(from_series(series[skip:].reverse() if reverse else series[skip:]))
    assert found == (texts[::-1] if reverse else texts)
