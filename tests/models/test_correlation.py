import torch
from hypothesis import given
from hypothesis import strategies as st

from framerate.models.correlation import REACH, best_match, correlation
from framerate.models.matching import CELL, Level

steps = st.integers(-REACH, REACH)


@given(st.integers(9, 15), st.integers(9, 15), steps, steps)
def test_a_shift_of_the_keys_is_found_on_any_grid(height, width, across, down):
    keys = torch.randn(1, 16, height, width, generator=torch.Generator().manual_seed(0))
    level, rest = Level(torch.zeros(2, 3, height * CELL, width * CELL)), torch.zeros(2, 2, height, width)
    matches = correlation(level, torch.cat([keys, keys.roll((down, across), (2, 3))]), rest)
    found = best_match(level, matches, rest)[:, :, REACH:-REACH, REACH:-REACH]
    expected = torch.tensor([[across, down], [-across, -down]]).view(2, 2, 1, 1) * CELL
    assert (found - expected).abs().max() < 0.5
