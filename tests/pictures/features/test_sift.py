import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from savh_jax.pictures.features.sift import dense_sift, fit_sift_words


def stripes(phase):
    wave = 127 + 100 * np.sin(np.arange(48) / 2 + phase)
    return np.broadcast_to(wave[None, :, None], (48, 48, 3)).astype(np.uint8)


def test_descriptors_lie_on_a_grid_and_see_only_their_own_patch():
    pixels = np.zeros((96, 96, 3), np.uint8)
    pixels[6:10, 6:10] = 255
    lengths = np.linalg.norm(dense_sift(pixels), axis=1).reshape(11, 11)
    np.testing.assert_allclose(lengths[0, 0], 1, atol=1e-5)
    assert not lengths[3:].any()
    assert not lengths[:, 3:].any()


def test_histograms_count_nearest_words_and_tell_textures_apart(tmp_path):
    pictures = [stripes(0), stripes(1), stripes(0).swapaxes(0, 1), stripes(1).swapaxes(0, 1)]
    paths = [tmp_path / f"{number}.png" for number in range(5)]
    for path, pixels in zip(paths, pictures, strict=False):  # the last file does not exist
        Image.fromarray(pixels).save(path)
    extractor = fit_sift_words(paths, 48, 4)
    counts = extractor.network()(np.stack(pictures))
    nearest = cdist(dense_sift(pictures[0]), extractor.words).argmin(axis=1)
    np.testing.assert_array_equal(counts[0], np.bincount(nearest, minlength=4))
    assert counts[0] @ counts[1] > 0
    assert not (counts[:2] @ counts[2:].T).any()
