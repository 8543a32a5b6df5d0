"""`init` is right on each layout, or it refuses and names flags with which it is right."""

import pytest

from tests.inspect.layouts import fifth, first, fourth, second, sixth, third

BATCHES = (first, second, third, fourth, fifth, sixth)
LAYOUTS = [layout for batch in BATCHES for layout in batch.LAYOUTS]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.seen)
def test_a_layout_is_drafted_right_or_refused(layout, right_or_refused):
    right_or_refused(layout)
