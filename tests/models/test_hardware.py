"""Choosing a device, with stand-ins for the NVIDIA driver and for torch's CUDA side."""

import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from framerate import ModelError, Settings
from framerate.core.registry import MODELS
from framerate.engine.loading import load_model
from framerate.models import hardware

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update your GPU driver"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be late"


@pytest.fixture
def machine(monkeypatch):
    def build(*, driver=0, is_built=True, at_start=None, at_launch=None):
        library = Mock(side_effect=OSError) if driver is None else Mock(return_value=Mock(cuInit=lambda _: driver))
        monkeypatch.setattr(hardware, "ctypes", SimpleNamespace(CDLL=library))
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
        monkeypatch.setattr(torch.cuda, "init", Mock(side_effect=at_start and RuntimeError(at_start)))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1060")
        launch = Mock(side_effect=at_launch and RuntimeError(at_launch))
        monkeypatch.setattr(hardware, "torch", SimpleNamespace(**vars(torch) | {"ones": launch}))

    return build


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"is_built": False}, "built without CUDA"),
        ({"at_start": OLD_DRIVER}, r"driver on your system is too old \(found version 11040\)$"),
        ({"at_launch": OLD_CARD}, "no code for the GTX 1060"),
    ],
)
def test_an_unusable_card_is_passed_over_by_auto_and_refused_by_name(machine, facts, reason):
    machine(**facts)
    with pytest.raises(ModelError, match=reason) as refusal:
        hardware.find_device("cuda")
    device, notice = hardware.automatic_device()
    assert device.type == "cpu"
    assert notice.endswith(str(refusal.value).removeprefix("--device cuda"))


@pytest.mark.parametrize("driver", [None, 100])
def test_without_a_card_nothing_is_said(machine, driver):
    machine(driver=driver, at_start="Found no NVIDIA driver on your system")
    assert hardware.automatic_device() == (torch.device("cpu"), None)


def test_a_working_card_is_used(machine):
    machine()
    assert hardware.automatic_device() == (torch.device("cuda"), None)
    with pytest.raises(ModelError, match="finds 1 CUDA"):
        hardware.find_device("cuda:1")


def test_the_model_carries_the_notice_only_for_auto(machine, tmp_path, caplog):
    machine(is_built=False)
    weights = shutil.copy(MODELS["cure"].shipped_weights, tmp_path)  # a path that no other test has loaded
    model = load_model(Settings.parse(weights=weights))
    assert model.device == "cpu"
    assert "NVIDIA" in model.notice
    assert load_model(Settings.parse(weights=weights, device="cpu")).notice is None
    load_model(Settings.parse(weights=weights))
    assert caplog.messages == [model.notice]
