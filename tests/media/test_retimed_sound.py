"""The vocoder and the tape, on samples."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framerate.core.clock import Clock
from framerate.media.tape import Tape
from framerate.media.vocoder import Vocoder

RATE = 16000
RAMP = Clock(Fraction(1), ((Fraction(0), Fraction(1)), (Fraction(1, 2), Fraction(8))))


def sine(hertz, samples):
    return np.sin(np.arange(samples) * 2 * np.pi * hertz / RATE)


def clap(at, samples, decay=0.01, seed=0):
    since = np.arange(samples) - at
    return np.random.default_rng(seed).normal(0, 0.3, samples) * np.exp(-np.abs(since) / RATE / decay) * (since >= 0)


def played(retimer, wave, pieces=7):
    blocks = [*np.array_split(np.atleast_2d(wave).astype(np.float32), pieces, 1), None]
    return np.concatenate([out for block in blocks for out in retimer.push(block)], 1)


def slowed(wave, factor, pieces=7):
    return played(Vocoder(len(np.atleast_2d(wave)), RATE, lambda sample: sample / factor), wave, pieces)


def along_ramp(sample):
    return float(RAMP.source_time(Fraction(sample, RATE)) * RATE)


@pytest.mark.parametrize("factor", [0.5, 1, 2.5, 40])
def test_the_vocoder_keeps_pitch_level_and_stereo(factor):
    wave = sine(440, 4800)
    made = slowed([wave, -0.5 * wave], factor)
    assert made.shape[1] == pytest.approx(4800 * factor, abs=256)
    middle = made[:, made.shape[1] // 4 : -made.shape[1] // 4]
    assert np.abs(np.fft.rfft(middle[0], RATE * 5)).argmax() / 5 == pytest.approx(440, abs=2)
    assert middle[0].std() == pytest.approx(wave.std(), rel=0.03)
    assert middle[1] == pytest.approx(-0.5 * middle[0], abs=1e-3)


@settings(max_examples=25)
@given(st.integers(0, 5000), st.sampled_from([2, 2.5, 8, 16]), st.floats(0.003, 0.06), st.sampled_from([0, 0.002]))
def test_a_slowed_clap_is_sharp_and_on_time(at, factor, decay, noise):
    wave = clap(at, 7000, decay, at)
    made = slowed(wave + np.random.default_rng(1).normal(0, noise, 7000), factor)[0]
    impact = round(at * factor)
    energy = np.square(made[max(impact - RATE // 2, 0) :]), np.square(made[max(impact - RATE // 2, 0) : impact])
    assert energy[1].sum() < 0.03 * energy[0].sum()
    assert np.abs(made[impact : impact + RATE // 100]).max() == pytest.approx(np.abs(wave[: at + 160]).max(), rel=0.25)


def test_claps_follow_a_ramp():
    starts = [1000, 3000, 4100, 7500]
    made = played(Vocoder(1, RATE, along_ramp), sum(clap(at, 9000, 0.004, at) for at in starts))[0]
    loud = np.flatnonzero(np.abs(made) > 0.1)
    expected = [float(RAMP.output_time(Fraction(at, RATE)) * RATE) for at in starts]
    assert loud[np.diff(loud, prepend=-RATE) > RATE / 20] == pytest.approx(expected, abs=RATE / 300)


def test_a_note_sounds_on_through_a_clap():
    made = slowed(0.3 * sine(250, 6000) + clap(3000, 6000), 8)[0]
    levels = np.abs(np.fft.rfft(made[16000:32000].reshape(-1, 320))[:, 5]) / 160
    assert levels == pytest.approx(0.3, rel=0.2)


def test_the_result_does_not_depend_on_the_packets():
    wave = clap(4000, 12000) + clap(4700, 12000) + 0.1 * sine(300, 12000)
    assert np.array_equal(slowed(wave, 3, 1), slowed(wave, 3, 200))


@pytest.mark.parametrize("place", [lambda n: n / 8, lambda n: n / 2.5, lambda n: n * 2, along_ramp])
def test_the_tape_plays_each_sample_where_the_clock_says(place):
    made = played(Tape(1, place), sine(200, 4000))[0]
    places = np.array([place(sample) for sample in range(len(made) + 1)])
    assert places[-1] == pytest.approx(4000, abs=0.5)
    inside = (places[:-1] > 20) & (places[:-1] < 3980)
    assert np.abs(made - np.sin(places[:-1] * 2 * np.pi * 200 / RATE))[inside].max() < 0.04


def test_a_fast_tape_does_not_alias():
    assert np.abs(played(Tape(1, lambda sample: 4 * sample), sine(3000, 8000))[0, 20:-20]).max() < 0.01
