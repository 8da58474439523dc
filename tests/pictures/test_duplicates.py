import io
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from savh_jax.pictures.copies import THUMBNAIL, are_copies
from savh_jax.pictures.features.decoding import square_pixels
from tests.pictures.features.samples import picture

pytestmark = pytest.mark.filterwarnings("ignore:(found no text|a refit is due)")


def shirt(colour="navy", badge=None):
    image = Image.new("RGB", (240, 320), "white")
    draw = ImageDraw.Draw(image)
    draw.polygon(
        [(70, 90), (170, 90), (220, 160), (175, 170), (170, 280), (70, 280), (20, 160)], colour
    )
    draw.ellipse((95, 30, 145, 95), "tan")
    if badge:
        draw.ellipse((130, 130, 150, 150), badge)
    return image


def recompressed(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def test_edits_are_copies_and_other_colours_or_details_are_not():
    cases = [
        (shirt().resize((90, 120)), True),
        (recompressed(shirt(), 20), True),
        (shirt().crop((24, 32, 216, 288)), True),
        (recompressed(shirt().crop((30, 0, 240, 290)).resize((150, 150)), 50), True),
        (shirt("darkgreen"), False),
        (shirt((40, 0, 110)), False),
        (shirt(badge="white"), False),
        (shirt().rotate(180), False),
        (Image.new("RGB", (9, 9), "white"), False),
    ]
    thumbnails = np.stack([square_pixels(p, THUMBNAIL) for p in [shirt(), *(c[0] for c in cases)]])
    pairs = np.array([[0, row + 1] for row in range(len(cases))])
    assert are_copies(thumbnails, pairs).tolist() == [expected for _, expected in cases]
    assert are_copies(thumbnails, pairs[:, ::-1]).tolist() == [expected for _, expected in cases]


def test_duplicates_are_copies_and_not_pictures_of_one_subject(index, home):
    for number in range(4):
        shutil.copy("photos/red1.png", f"photos/same{number}.png")
        picture("red", 1).crop((2, 2, 38, 32)).save(f"photos/trimmed{number}.png")
    picture("blue", 2).resize((80, 64)).save("photos/larger.jpg", quality=70)
    index.update()

    def names(**options):
        return [[match.name[:4] for match in group] for group in index.duplicates(**options)]

    assert names() == [["blue", "larg"], ["red1", *["same"] * 4, *["trim"] * 4]]
    assert names(radius=0, min_similarity=1) == [["red1", *["same"] * 4], ["trim"] * 4]
    assert list(map(len, names(min_similarity=-1, compare_pixels=False))) == [39]
    shutil.rmtree("photos")
    with pytest.warns(UserWarning, match="only the features of 39 pictures"):
        assert len(names(min_similarity=1)) == 2
