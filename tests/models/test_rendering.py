"""Recipes on planes and tiles, and each step that differs by device against its twin."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from framerate.models import resampling, tiles
from framerate.models.recipe import Recipe, render

sides = st.integers(1, 40)


@given(sides, sides, sides, sides, sides)
def test_bands_make_the_whole(height, width, field_height, field_width, step):
    torch.manual_seed(0)
    field = (field_height, field_width)
    mask, stay, sharpen = torch.rand(3, 1, 1, *field)
    recipe = Recipe(torch.randn(2, 2, 3, *field), mask, torch.randn(2, 3, *field).softmax(1), stay, sharpen)
    planes = torch.rand(2, 3, height, width)
    bands = [range(top, min(top + step, height)) for top in range(0, height, step)]
    tiled = torch.cat([render(recipe, planes, rows) for rows in bands], 2)
    torch.testing.assert_close(tiled, render(recipe, planes, range(height)), atol=1e-4, rtol=0)
    flat = render(recipe, torch.full_like(planes, 0.3), range(height))
    torch.testing.assert_close(flat, torch.full_like(flat, 0.3), atol=1e-4, rtol=0)


@given(sides, sides, sides, sides, st.integers(1, 5))
def test_both_ways_to_resize_rows_are_bilinear(height, width, field_height, field_width, step):
    torch.manual_seed(0)
    field = torch.rand(2, 3, field_height, field_width)
    expected = F.interpolate(field, (height, width), mode="bilinear")[:, :, ::step]
    for way in (resampling.rows_by_bags, resampling.rows_by_sampling):
        torch.testing.assert_close(way(field, (height, width), range(0, height, step)), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("mode", resampling.MODES)
@given(sides, sides)
def test_opencv_reads_as_torch_does(mode, height, width):
    torch.manual_seed(0)
    planes, points = torch.rand(2, 3, height, width), torch.rand(2, 2, 2, 5, 7) * 50 - 5
    fast, plain = (way(planes, points, mode) for way in (resampling.by_opencv, resampling.by_torch))
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=0)


@given(st.integers(1, 300), st.integers(1, 300))
def test_tiles_cut_out_in_any_order_go_back_in_place(height, width):
    torch.manual_seed(0)
    lumas = torch.rand(2, 1, height, width)
    grid = tiles.grid_of(lumas)
    numbers = torch.stack([torch.randperm(grid[0] * grid[1]) for _ in lumas])
    cut = tiles.apart(tiles.Tiles(numbers, lumas).cut(lumas)).unflatten(0, numbers.shape)
    inside = slice(tiles.HALO, -tiles.HALO)
    whole = tiles.assembled(cut[..., inside, inside], numbers, grid)
    torch.testing.assert_close(whole[..., :height, :width], lumas, atol=1e-4, rtol=0)
