import numpy as np

from cogvox.models.ica import ica_maps


def mixed(people=12):
    rng = np.random.default_rng(0)
    sources = rng.exponential(size=(3, 4000)) ** 2
    return sources, rng.normal(size=(people, 3)) * [9, 3, 1] @ sources


def test_sources_are_recovered_largest_first_and_no_more_than_the_rank():
    sources, data = mixed()
    maps = ica_maps(data, 20)
    assert maps.shape == (3, 4000)
    assert np.corrcoef(maps, sources)[:3, 3:].diagonal().min() > 0.99
    np.testing.assert_allclose(np.linalg.norm(maps, axis=1), 1)


def test_the_order_and_sign_of_mixtures_do_not_matter():
    _, data = mixed()
    np.testing.assert_allclose(ica_maps(-data[::-1], 2), ica_maps(data, 2), atol=1e-9)


def test_no_variation_gives_no_maps():
    assert ica_maps(np.ones((4, 6)), 2).shape == (0, 6)
    assert ica_maps(np.empty((4, 0)), 2).shape == (0, 0)
