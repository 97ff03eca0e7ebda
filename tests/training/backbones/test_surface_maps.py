import torch

from nasion.training.backbones.surface_maps import Bands, _blend, varied


def maps(offset):
    """Densely and smoothly measured maps with these (B, 64, 64) offsets."""
    return torch.stack([offset, torch.full_like(offset, 0.5), torch.zeros_like(offset)], 1)


def test_a_cover_or_a_hole_leaves_no_edge_in_the_detail():
    surface = maps(torch.ones(3, 64, 64))
    surface[1, 0, 20:36, 8:24] = 3.9
    surface[2, :, 20:36, 8:24] = 0
    detail = Bands(64)(surface)[:, :32]
    assert detail.abs().max() < 0.2


def test_a_bump_shows_at_its_own_place_on_its_own_side():
    offset = torch.zeros(1, 64, 64)
    offset[0, 21, 10] = 1
    bands = Bands(64)
    right, left = bands(maps(offset))[0], bands(maps(offset.flip(2)))[0]
    assert torch.unravel_index(right.argmax(), right.shape) == (4 * 1 + 2, 5, 2)
    torch.testing.assert_close(right[bands.mirror], left)


def test_blending_keeps_the_groups_spread():
    torch.manual_seed(0)
    people = torch.Size((2, 200, 3))
    levels = 0.4 * torch.randn(2, 200, 1) + torch.tensor([-0.5, 0.5])[:, None, None]
    surface = maps(levels.expand(people).reshape(-1, 1, 1).expand(-1, 64, 64))
    change = _blend(surface, people, 0.7)[..., 32, 32, None]
    assert change.std() > 0.15
    after = levels + change
    torch.testing.assert_close(after.std(1), levels.std(1), rtol=0.2, atol=0)
    torch.testing.assert_close(after.mean(1), levels.mean(1), rtol=0, atol=0.06)


def test_variation_puts_no_surface_where_none_was_seen():
    torch.manual_seed(0)
    surface = maps(torch.randn(32, 64, 64))
    surface[::2, :, :, :30] = 0
    offset, density, _ = varied(surface, torch.Size((1, 8, 4)), 0.0, 0.7, 1.0).unbind(1)
    assert not offset[density == 0].any() and offset[density > 0].all()


def test_traits_are_shared_by_a_persons_scans_and_set_people_apart():
    def spreads(traits):
        torch.manual_seed(0)
        varieties = varied(maps(torch.zeros(256, 64, 64)), torch.Size((8, 8, 4)), 0.0, 0.0, traits)
        offsets = varieties[:, 0, 24:40, 24:40].unflatten(0, (64, 4))
        middles = offsets.median(1, keepdim=True).values
        return (offsets - middles).abs().median(), middles.std()

    (plain_within, plain_between), (within, between) = spreads(0.0), spreads(3.0)
    assert between > 3 * plain_between and within < 1.3 * plain_within
