import pytest
import torch
import torch.nn.functional as F

from framerate.evaluation.operators import OperatorCount


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("work", "launched"),
    [
        (lambda x: x.float().contiguous().reshape(2, -1)[1:].chunk(2), 0),
        (lambda x: x.transpose(1, 2).reshape(-1), 1),
        (lambda x: torch.empty_like(x).copy_(x), 1),
        (lambda x: F.interpolate(x, (4, 4), mode="bilinear"), 1),
        (lambda x: F.conv2d(x, x).relu_().half(), 3),
    ],
)
def test_only_what_computes_is_counted(mode, work, launched):
    with mode():
        x = torch.ones(2, 3, 8, 8)
        with OperatorCount() as count:
            work(x)
    assert count.launched == launched
