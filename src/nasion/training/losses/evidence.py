"""Losses for embeddings that come with an `Uncertainty`.

The distances are those of `recognition.rules.likelihood_ratio`, taken part by part.
"""

import torch
from torch import Tensor
from torch.nn import functional

from nasion.recognition.rules.likelihood_ratio import SIZE_PENALTY
from nasion.training.losses.contrastive import Contrastive
from nasion.training.networks import Uncertainty

_PLAIN_SHARE = 0.3


def evidence_loss(
    contrastive: Contrastive, vectors: Tensor, uncertainty: Uncertainty, person: Tensor
) -> Tensor:
    """The contrastive loss on two distances within each group of a batch of (G, N) scans.

    The weighted distance is what decides. The plain one keeps the vectors fit for a shortlist.
    Two more terms teach the two kinds of variance their scale.
    """
    groups, count = person.shape
    member = functional.one_hot(uncertainty.parts).T.float()
    sizes = member.sum(1)[:, None, None]
    rows = member.argsort(dim=1, descending=True, stable=True)[:, : int(sizes.max())]
    mask = member.gather(1, rows)
    unit = functional.normalize(vectors)
    x = ((unit - unit.mean(0))[:, rows] * mask).unflatten(0, (groups, count)).transpose(1, 2)
    axis = (functional.normalize(uncertainty.size_axis, dim=0)[rows] * mask)[..., None]

    # (G, K, N, N) for K parts.
    lengths, along = x.square().sum(3, keepdim=True), x @ axis
    squares = (lengths + lengths.mT - 2 * x @ x.mT).clamp(min=0)
    along, axis_squares = along - along.mT, axis.square().sum(1, keepdim=True)
    variances = uncertainty.log_variances.exp().unflatten(0, (groups, count))
    variances = variances.mT.contiguous()[..., None]  # Strided, the pairs take ten times as long.
    noise = variances + variances.mT
    impostors = uncertainty.log_impostor_variance.exp().view(groups, count, 1)
    impostors = impostors + impostors.mT

    def tolerant(total: Tensor, shift: Tensor) -> Tensor:
        return torch.minimum(total, SIZE_PENALTY * (total - shift)).clamp(min=1e-9)

    weights = 1 / (noise * (1 + noise / impostors.detach()[:, None]))
    total = (weights * squares).sum(1)
    shift = (weights * along).sum(1).square() / (weights * axis_squares).sum(1)
    mean = tolerant(total, shift) / (weights * sizes).sum(1)
    weighted = contrastive.of_distances(mean / impostors, person)
    plain = contrastive.of_distances(tolerant(squares.sum(1), along.sum(1).square()), person)

    same = person[..., None] == person[:, None]
    g, a, b = same.triu(1).nonzero(as_tuple=True)
    with torch.no_grad():
        size = along[g, :, a, b].sum(1, keepdim=True)
        errors = squares[g, :, a, b] - 2 * size * along[g, :, a, b]
        errors = (errors + size.square() * axis_squares.flatten()) / sizes.flatten()
    misfit = functional.smooth_l1_loss(noise[g, :, a, b].log(), errors.clamp(min=1e-9).log())
    ratios = (mean.detach() / impostors)[~same].log()
    return weighted.lerp(plain, _PLAIN_SHARE) + 0.5 * misfit + ratios.square().mean()
