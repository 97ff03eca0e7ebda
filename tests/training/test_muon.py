import pytest
import torch

from nasion.training.muon import Muon, orthogonalised


@pytest.mark.parametrize(("dtype", "share"), [(torch.float32, 0.03), (torch.bfloat16, 0.04)])
@pytest.mark.parametrize("shape", [(16, 40), (160, 80), (70, 20, 3, 3)])
def test_three_steps_end_where_those_of_torchs_muon_do(shape, dtype, share):
    torch.manual_seed(0)
    first = 0.1 * torch.randn(shape)
    own, flat = first.clone(), first.flatten(1).clone()
    ours = Muon([own], 0.5, dtype)
    ours.param_groups[0]["lr"] = 0.1
    theirs = torch.optim.Muon(
        [flat], lr=0.1, weight_decay=0.5, momentum=0.9, adjust_lr_fn="match_rms_adamw"
    )
    for _ in range(3):
        own.grad = torch.randn(shape)
        flat.grad = own.grad.flatten(1).clone()
        ours.step()
        theirs.step()
    assert (own.flatten(1) - flat).norm() < share * (own - first).norm()


@pytest.mark.parametrize(("dtype", "rounding"), [(torch.float32, 0.01), (torch.bfloat16, 0.2)])
def test_a_gradient_of_low_rank_gains_no_new_directions(dtype, rounding):
    torch.manual_seed(0)
    gradient = torch.randn(128, 3) @ torch.randn(3, 1152)
    values = torch.linalg.svdvals(orthogonalised(gradient.to(dtype)).float())
    assert values[:3].min() > 0.6 and values.max() < 1.25 and values[3] < rounding
