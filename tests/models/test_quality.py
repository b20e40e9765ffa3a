"""The shipped weights on each kind of hard case, against exact truth."""

import clips
import numpy as np
import pytest
import scenes
from scenes import disc, grown, mask, over, pan, psnr, stored

import framerate

pytestmark = pytest.mark.parametrize("model", ["cure", "msaf"])


def middle(scene, model, dtype=np.uint8):
    (made,) = framerate.interpolate(stored(scene(0), dtype), stored(scene(1), dtype), model=model)
    return made, stored(scene(0.5), dtype)


def fence(shift):
    return mask(lambda draw: [draw.line([(x - shift, 0), (x - shift, 272)], 255, 3) for x in range(20, 560, 67)])


def limb(angle):
    return mask(lambda draw: draw.line([(240, 40), (240 + 150 * np.sin(angle), 40 + 150 * np.cos(angle))], 255, 16))


def cartoon(t):
    ground = over(200, disc(120, 200, 90), 150)
    return over(over(ground, disc(200 + 24 * t, 120, 53), 20), disc(200 + 24 * t, 120, 50), 100)


LETTERBOX = mask(lambda draw: [draw.rectangle((0, top, 480, top + 35), 255) for top in (0, 236)])
# The scene, where it is scored, and the least PSNR there. A cross-fade gets 16 to 28.
CASES = {
    "small fast object": (lambda t: over(pan(4 * t), disc(200 + 28 * t, 130, 14), 250), disc(214, 130, 40) > 0, 24),
    "occlusion edge": (
        lambda t: over(pan(12 * t), disc(220 + 16 * t, 130, 70), pan(50 - 16 * t, seed=1) + 30),
        ...,
        38,
    ),
    "fast limb": (lambda t: over(pan(0), limb(0.24 * t), 245), grown(limb(0.12), 20), 22),
    "fence": (lambda t: over(pan(6 * t), fence(16 * t), 20), ..., 23.5),
    "letterbox": (lambda t: over(np.roll(pan(0), int(20 * t), 0), LETTERBOX, 16), ..., 34),
    "frame border": (lambda t: pan(24 * t), np.s_[:, np.r_[:16, -16:0]], 45),
    "flat animation": (cartoon, ..., 38),
    "fade": (lambda t: pan(12 * t) * (1 - 0.4 * t), ..., 43),
    "flash": (lambda t: pan(12 * t) + 50 * t, ..., 44),
    "a tenth of the width": (lambda t: pan(48 * t), ..., 50),
}


@pytest.mark.parametrize("case", CASES)
def test_hard_case(case, model):
    scene, where, least = CASES[case]
    made, truth = middle(scene, model)
    assert psnr(made, truth, where) > least


@pytest.mark.parametrize(("size", "height"), [((480, 272), 18), ((854, 480), 14), ((1280, 720), 24)])
@pytest.mark.parametrize("grey", [16, 235])
def test_thin_still_text_over_a_pan(size, height, grey, model):
    text = scenes.text(size, height)
    assert psnr(*middle(lambda t: over(pan(20 * t, size), text, grey), model), text > 0.5) > 30


@pytest.mark.parametrize(("darkest", "grey"), [(10, 16), (150, 235)])
def test_faint_text_over_a_vertical_pan(darkest, grey, model):
    size = (1280, 720)
    ground, text = pan(0, size) / 3 + darkest, scenes.text(size, 24)
    assert psnr(*middle(lambda t: over(np.roll(ground, int(20 * t), 0), text, grey), model), text > 0.5) > 40


@pytest.mark.parametrize("quality", ["fast", "standard"])
def test_a_very_fast_pan_is_found(quality, model):
    first, second, truth = (stored(pan(shift, seed=2)) for shift in (0, 72, 36))
    assert psnr(framerate.interpolate(first, second, model=model, quality=quality)[0], truth) > 35


def test_dark_grainy_deep_footage(model):
    random = np.random.default_rng(0)
    made, _ = middle(lambda t: pan(14 * t) / 10 + random.normal(0, 0.5, (272, 480)), model, np.uint16)
    assert psnr(made, stored(pan(7) / 10, np.uint16)) > 20 * np.log10(255 / 0.5)
    assert len(np.unique(made >> 6)) > 60


def test_new_frames_are_as_sharp_as_their_neighbours(model):
    made, _ = middle(lambda t: pan(7 * t), model)
    detail = [np.abs(np.diff(picture.astype(float), 2)).mean() for picture in (made, stored(pan(0)))]
    assert detail[0] / detail[1] == pytest.approx(1, abs=0.08)


def test_hopeless_motion_stays_calm(model):
    """Between unrelated pictures, nothing is torn: no edge is harder than the pictures' own."""
    made, _ = middle(lambda t: pan(0, seed=int(t)), model)
    steepest = [np.percentile(np.abs(np.diff(picture.astype(float))), 99.9) for picture in (made, pan(0))]
    assert steepest[0] < 1.1 * steepest[1]


def test_lost_detail_is_not_made_up_with_stripes(model):
    made, _ = middle(lambda t: pan(0, (160, 96), seed=int(t)), model)
    curvature = np.diff(made.astype(float), 2)
    assert abs(curvature[:, ::2].mean() - curvature[:, 1::2].mean()) < 0.1


def test_rolling_text_keeps_its_strokes(model):
    text = scenes.text(height=16)
    made, truth = middle(lambda t: over(16, np.roll(text, int(-4 * t), 0), 235), model)
    assert psnr(made, truth, grown(np.roll(text, -2, 0), 2)) > 30


def test_a_wire_on_a_plain_sky_is_carried(model):
    def wire(t):
        return mask(lambda draw: draw.line([(200 + 12 * t, 40), (260 + 12 * t, 230)], 255, 2))

    made, _ = middle(lambda t: over(210, wire(t), 40), model)
    assert made[wire(0.5) > 0].mean() < 85
    assert made[(wire(0) + wire(1)) > 0].mean() > 200


def test_grain_stays_level(model):
    random = np.random.default_rng(0)
    pair = [stored(pan(6 * n) / 8 + 100 + random.normal(0, 4, (272, 480))) for n in (0, 1)]
    frames = [pair[0], *framerate.interpolate(*pair, [0.25, 0.5], model=model)]
    source, *kept = (np.abs(np.diff(frame.astype(float), 2)).mean() for frame in frames)
    assert kept == pytest.approx([source] * 2, rel=0.15)


def test_a_moving_light_does_not_drag_the_scene(model):
    across = np.arange(480)
    assert psnr(*middle(lambda t: pan(0) * (0.5 + 0.5 * np.exp(-(((across - 200 - 30 * t) / 70) ** 2))), model)) > 40


def test_still_parts_do_not_change(model):
    made, truth = middle(lambda t: over(pan(0), disc(60 + 10 * t, 60, 20), 240), model)
    assert np.abs(made.astype(int) - truth)[:, 200:].max() <= 1


def test_curved_motion_follows_the_neighbours(model):
    clips.write("in.mkv", [pan(4 * n * n) for n in range(5)])
    framerate.up("in.mkv", "out.mkv", factor=4, model=model)
    made = clips.greys("out.mkv")[10].astype(np.uint8)
    assert psnr(made, pan(25)) > psnr(made, pan(26)) + 3  # a straight line would put it at 26
