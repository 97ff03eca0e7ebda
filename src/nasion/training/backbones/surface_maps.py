"""Batches of `SurfaceEncoding` maps in torch: what a network sees of them, and their variation."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# Cells across the map, and the deviation in the encoding's unit, of each layer of false relief.
_BLOTCHES = ((5, 0.1), (10, 0.08), (20, 0.05))
_TRAITS = ((6, 0.12), (12, 0.12), (22, 0.06))


def _blur(size: int, sigma: float) -> Tensor:
    """The matrix B with which B @ maps @ B is a Gaussian blur of `sigma` cells."""
    cells = torch.arange(size)
    taps = torch.exp(-0.5 * ((cells[:, None] - cells) / sigma) ** 2)
    return torch.where(taps > 1e-3, taps / taps[size // 2].sum(), 0)


def _trust(surface: Tensor) -> Tensor:
    """From 0 to 1 for each cell: is it skin, and not a hole, an occlusion or the edge of one?"""
    offset, density, roughness = surface.unbind(1)
    # Trust fades from 11 mm over the average face, where occluders lie, and 16 mm under it.
    near = (offset + 0.3).abs_().neg_().add_(3.7).clamp_(0, 1)
    return near.mul_((3 * density).clamp_(max=1)).mul_((-1.5 * roughness).add_(3.3).clamp_(0, 1))


class Bands(nn.Module):
    """Splits the trusted surface into its detail and its broad shape, and folds it in half.

    In a plain map, the steps at holes and occlusions are many times larger than what tells
    people apart, and a network spends much of its training on learning to ignore them.

    Attributes:
        channels: Of the output, which has one place for each 4 x 4 cells of half of the map.
        mirror: The order of those channels that gives the face's mirror image.
    """

    channels = 64
    blur: Tensor
    halve: Tensor
    folding: Tensor
    mirror: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("blur", _blur(size, 3.0), persistent=False)
        self.register_buffer("halve", torch.eye(size // 2).repeat_interleave(2, 0) / 2, False)
        fine, coarse = torch.arange(2 * size * size).chunk(2)
        parts = []
        for rows, side in ((fine.view(1, size, size), 4), (coarse.view(4, size // 2, -1), 2)):
            right, left = rows.chunk(2, 2)
            parts.append(functional.pixel_unshuffle(torch.cat([right, left.flip(2)]), side))
        self.register_buffer("folding", torch.cat(parts).permute(1, 2, 0).flatten(), False)
        mirror = torch.arange(self.channels).view(2, 2, -1).flip(1)
        self.register_buffer("mirror", mirror.flatten(), persistent=False)

    def forward(self, surface: Tensor) -> Tensor:
        """(B, 64, size / 4, size / 8), from (B, 3, size, size)."""
        offset, density, roughness = surface.unbind(1)
        trust = _trust(surface)
        with torch.autocast(surface.device.type, enabled=False):
            broad = (self.blur @ (trust * offset) @ self.blur) / (
                self.blur @ trust @ self.blur + 0.01
            )
        detail = (offset - broad).clamp_(-1.5, 1.5).mul_(trust).mul_(4)
        rest = (trust * broad, trust, 2 * density, roughness)
        parts = [detail, *(self.halve.T @ (maps @ self.halve) for maps in rest)]
        folded = torch.cat([part.flatten(1).to(parts[1].dtype) for part in parts], 1)
        folded = folded.index_select(1, self.folding)
        return folded.unflatten(1, (len(self.blur) // 4, -1, self.channels)).permute(0, 3, 1, 2)


def varied(
    surface: Tensor, people: torch.Size, progress: float, blend: float, traits: float
) -> Tensor:
    """Maps of new people from those of (groups, people, scans), which may be overwritten.

    A network that meets the same people ten times learns them by heart, which blending them
    prevents. But a blend also lends a person's scans some noise in common, which the network
    learns to take for identity, so its angle fades from `blend` between 40% and 80% of the run.
    """
    angle = blend * min(max(2 - progress / 0.4, 0), 1)
    relief = _blotches(surface)
    if traits:
        relief.unflatten(0, people).add_(_traits(surface, people)[:, :, None], alpha=traits)
    if angle:
        relief.unflatten(0, people).add_(_blend(surface, people, angle)[:, :, None])
    surface[:, 0].addcmul_(relief, surface[:, 1].clamp(max=1 / 11), value=11)
    surface[:, 0] *= math.exp(0.12 * float(torch.randn(())))
    return _with_gaps(_evened(_warped(surface)))


def _blend(surface: Tensor, people: torch.Size, angle: float) -> Tensor:
    """What turns each person by an angle toward another of the group, which keeps its spread."""
    trust, blur = _trust(surface), _blur(surface.shape[3], 1.0).to(surface.device)
    weight = blur @ trust.unflatten(0, people).sum(2) @ blur
    total = blur @ trust.mul_(surface[:, 0]).unflatten(0, people).sum(2) @ blur
    shared = total.sum(1, keepdim=True) / (weight.sum(1, keepdim=True) + 0.1)
    own = (total - shared * weight) / (weight + 0.7)
    other = own[:, torch.randperm(people[1])] * torch.randn_like(own[..., :1, :1]).sign()
    return (math.cos(angle) - 1) * own + math.sin(angle) * other


def _blotches(surface: Tensor) -> Tensor:
    """False relief, of another strength in each scan."""
    blotches = _layers(surface, len(surface), _BLOTCHES)
    return _resized(blotches * 2 * torch.rand_like(blotches[:, :1, :1]), surface.shape[3])


def _traits(surface: Tensor, people: torch.Size) -> Tensor:
    """Each person's own relief: mostly symmetric, and of another strength in each group.

    Without it a network learns that people differ only as the face model's do.
    """
    relief = _resized(_layers(surface, people[0] * people[1], _TRAITS), surface.shape[3])
    strengths = surface.new_empty(people[0], 1, 1, 1).uniform_(0, 2)
    return (0.9 * relief + 0.45 * relief.flip(2)).unflatten(0, people[:2]) * strengths


def _layers(like: Tensor, count: int, layers: tuple[tuple[int, float], ...]) -> Tensor:
    """Random maps, as fine as the last layer."""
    maps = like.new_zeros(count, 1, 1)
    for cells, deviation in layers:
        maps = _resized(maps, cells)
        maps += deviation * torch.randn_like(maps)
    return maps


def _resized(maps: Tensor, size: int) -> Tensor:
    """Bilinear interpolation as two products, which a CPU does five times faster."""
    identity = torch.eye(maps.shape[2], device=maps.device)[None]
    widen = functional.interpolate(identity, size, mode="linear")[0]
    return widen.T @ maps @ widen


def _warped(surface: Tensor) -> Tensor:
    """The whole batch with its rows and columns moved by a cell or two, and at times mirrored."""
    size = surface.shape[3]
    cells, place, draw = torch.arange(size), torch.linspace(-1, 1, size), torch.randn(6)
    down = draw[0] + 1.2 * draw[1] * place + 0.6 * draw[2] * torch.cos(4 * place)
    across = 1.5 * draw[3] * place + 0.7 * draw[4] * torch.sin(4 * place)
    rows, columns = ((cells + move).round().clamp(0, size - 1).int() for move in (down, across))
    source = rows[:, None] * size + (columns.flip(0) if draw[5] < 0 else columns)
    maps = surface.reshape(-1, size * size)
    return maps.gather(1, source.flatten().long().to(maps.device).expand_as(maps)).view_as(surface)


def _evened(surface: Tensor) -> Tensor:
    """Give a sixth of the scans the even density of a mesh or a fused cloud.

    A frame's density shows each slope toward the camera, and a network would come to rely on it.
    """
    chosen = torch.randperm(len(surface), device=surface.device)[: len(surface) // 6]
    level = surface.new_empty(len(chosen), 1, 1).uniform_(0.5, 0.9)
    surface[chosen, 1] = level * (11 * surface[chosen, 1]).clamp_(max=1).square_()
    return surface


def _with_gaps(surface: Tensor) -> Tensor:
    """Cut an ellipse out of a fifth of the scans, and crop a sixteenth of them close."""
    axis = torch.linspace(-1, 1, surface.shape[3], device=surface.device)
    for share, shift, radii, side in ((5, 1.0, (0.2, 0.6), -1), (16, 0.15, (0.8, 1.3), 1)):
        chosen = torch.randperm(len(surface), device=surface.device)[: len(surface) // share]
        centre = surface.new_empty(2, len(chosen), 1, 1).uniform_(-shift, shift)
        x, y = ((axis - centre) / torch.empty_like(centre).uniform_(*radii)).square()
        kept = (1 - x[:, :, None] - y[..., None]).mul_(side).sign_().clamp_(min=0)
        surface.index_copy_(0, chosen, surface.index_select(0, chosen).mul_(kept))
    return surface
