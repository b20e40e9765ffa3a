from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framerate import Settings, UsageError
from framerate.core.parsing import parse_positive, parse_ramp, parse_rate, parse_time


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("60", "60"),
        ("59.94", "60000/1001"),
        ("23.976", "24000/1001"),
        ("23.98", "24000/1001"),
        ("119.88", "120000/1001"),
        ("12.5", "25/2"),
        ("29.5", "59/2"),
        ("60.00", "60"),
        ("0.25", "1/4"),
        (29.97, "30000/1001"),
    ],
)
def test_rates(text, rate):
    assert parse_rate(text) == Fraction(rate)


@given(st.fractions(Fraction(1, 1000), 10_000, max_denominator=10**6))
def test_a_fraction_is_taken_as_written(rate):
    assert parse_rate(str(rate)) == rate


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59_999))
def test_times(hours, minutes, milliseconds):
    text = f"{hours}:{minutes:02}:{milliseconds / 1000:06.3f}"
    assert parse_time(text) == hours * 3600 + minutes * 60 + Fraction(milliseconds, 1000)


@given(
    st.text("0123456789.:/,-+e nif٣", max_size=12),
    st.sampled_from([parse_positive, parse_rate, parse_time, parse_ramp]),
)
def test_any_text_is_read_or_refused(text, parse):
    try:
        value = parse(text)
    except UsageError as error:
        assert "\n" not in str(error)
    else:
        assert isinstance(value, tuple) or value >= 0


@pytest.mark.parametrize(
    "options",
    [
        {"fps": 60, "factor": 2},
        {"factor": 1001},
        {"fps": "1e9"},
        {"slowmo": True},
        {"slowmo": True, "ramp": "2:1,1:2"},
        {"start": 2, "end": 1},
        {"start": "1:60"},
        {"shutter": 361},
        {"device": "gpu"},
        {"tile": 8},
        {"lossless": True, "crf": 3},
        {"cluster": "http://localhost"},
        {"scan": "sideways"},
        {"crf": "high"},
        {"tile": 256.5},
        {"loop": "perhaps"},
        {"codec": ["h264"]},
        {"weights": 3},
        {"slowmo": True, "ramp": [(1, 2)]},
        {"frame_rate": 60},
    ],
)
def test_refused_settings(options):
    with pytest.raises(UsageError):
        Settings.parse(**options)


def test_any_option_may_be_text():
    as_text = Settings.parse(crf="18", tile="256", loop="true", lossless="False", preset="8", fps="60")
    assert as_text == Settings.parse(crf=18, tile=256, loop=True, lossless=False, preset=8, fps=60)
    assert (as_text.crf, as_text.tile, as_text.loop, as_text.lossless) == (18, 256, True, False)
