"""The rate, from timestamps."""

from fractions import Fraction
from itertools import accumulate
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framerate.media.rates import FIELD, FILM, REORDERING, STANDARD, WINDOW, RateMeter


def pace(gaps, ticks=90000, claimed=()):
    meter = RateMeter(Fraction(1, ticks), claimed)
    stamps = [round(time * ticks) for time in accumulate(gaps, initial=0)]
    for start in range(0, len(stamps), 3):  # in the order of B-frames
        for stamp in reversed(stamps[start : start + 3]):
            meter.add(stamp)
            assert len(meter.pending) <= WINDOW + REORDERING
    meter.end_run(is_complete=True)
    return meter.pace()


@given(st.sampled_from(STANDARD), st.sampled_from([1000, 600, 90000]), st.integers(30, 400))
def test_rounded_timestamps_give_the_stated_rate(rate, ticks, count):
    assert pace([1 / rate] * count, ticks, [rate.limit_denominator(400)]).rate == pytest.approx(rate, rel=3e-5)


@pytest.mark.parametrize("ticks", [1000, 90000])
def test_soft_telecine_is_film(ticks):
    found = pace([2 * FIELD, 3 * FIELD] * 100, ticks, [Fraction(30000, 1001)])
    assert (found.rate, found.has_pulldown) == (FILM, True)


@given(st.integers(0, 3000), st.integers(0, 300), st.sampled_from([25, 30, 60]))
def test_two_busy_seconds_name_the_rate_wherever_they_lie(before, after, rate):
    assert pace([0.5] * before + [1 / rate] * 2 * rate + [0.5] * after).rate == rate


def test_frames_that_arrive_in_a_burst_make_no_rate():
    assert pace([1 / 30] * 200 + [1.2] + [0.002] * 35 + [1 / 30] * 200, 1000).rate == 30


def test_jitter_does_not_raise_the_rate_of_a_long_recording():
    random = Random(0)
    late = [random.uniform(-0.003, 0.003) for _ in range(20_000)]
    gaps = [1 / 30 + second - first for first, second in zip(late, late[1:], strict=False)]  # noqa: RUF007
    assert pace(gaps, claimed=[Fraction(30)]).rate == 30
