from fractions import Fraction
from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from framerate.core.clock import Clock
from framerate.core.frames import Frame, Span
from framerate.timeline.schedule import moments

rates = st.sampled_from([Fraction(text) for text in ("5", "16", "24000/1001", "25", "60000/1001", "240")])
gaps = st.lists(st.fractions(Fraction(1, 120), Fraction(1, 8), max_denominator=600), min_size=1, max_size=12)
factors = st.fractions(Fraction(1, 4), 8, max_denominator=8)
ramps = st.dictionaries(st.fractions(0, 1, max_denominator=20), factors, min_size=1, max_size=4).map(
    lambda points: tuple(sorted(points.items()))
)


def spans_of(gaps):
    times = list(accumulate(gaps, initial=Fraction(0)))
    frames = [*(Frame((), time) for time in times[:-1]), None]
    return [Span(*ends, *pair) for ends, pair in zip(pairwise(times), pairwise(frames), strict=True)]


def scheduled(spans, clock, first=0, last=None, shutter=None):
    return list(moments(spans, clock, first, last, shutter, Fraction(24)))


@given(gaps, rates, factors)
def test_count_and_places_are_exact(gaps, rate, factor):
    found = scheduled(spans_of(gaps), Clock(rate, ((Fraction(0), factor),)))
    assert [moment.number for moment in found] == list(range(max(1, int(sum(gaps) * factor * rate + Fraction(1, 2)))))
    for number, span, t in found:
        assert span.start <= number / rate / factor < span.end
        assert span.start + t * (span.end - span.start) == number / rate / factor if span.second else t == 0


@given(gaps, rates, ramps, st.integers(0, 40), st.sampled_from([None, Fraction(180), Fraction(360)]))
def test_two_runs_make_the_whole(gaps, rate, ramp, split, shutter):
    spans, clock = spans_of(gaps), Clock(rate, ramp)
    parts = scheduled(spans, clock, 0, split, shutter) + scheduled(spans, clock, split, None, shutter)
    assert parts == scheduled(spans, clock, shutter=shutter)


@given(ramps, st.fractions(0, 2), st.fractions(0, 1))
def test_the_clock_inverts_itself(ramp, time, start):
    clock = Clock(Fraction(24), ramp, start)
    assert clock.output_time(start) == 0
    assert abs(clock.source_time(clock.output_time(time)) - time) < 1e-8


def test_a_ramp_lasts_the_area_under_it():
    ramp = tuple((Fraction(time), Fraction(factor)) for time, factor in ((1, 1), (2, 8), (4, 8), (5, 1)))
    assert Clock(Fraction(24), ramp).output_time(Fraction(6)) == 1 + 4.5 + 16 + 4.5 + 1
