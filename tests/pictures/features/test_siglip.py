import json
import shutil

import numpy as np
import pytest
from sentencepiece import SentencePieceProcessor

from savh_jax.pictures.features.extractors import make_extractor, text_features, with_weights
from savh_jax.pictures.features.settings import FeatureSettings
from tests.pictures.features import reference
from tests.pictures.features.samples import SIGLIP_CONFIG, save_checkpoint, write_siglip


def siglip(weights, size=None):
    return make_extractor(FeatureSettings(extractor="siglip", weights=weights, size=size), [])


@pytest.fixture
def tensors(tmp_path):
    return write_siglip(tmp_path)


@pytest.mark.parametrize("size", [None, 42])
def test_pictures_match_the_reference_at_the_trained_size_and_another(tmp_path, tensors, size):
    extractor = siglip(tmp_path, size)
    assert (extractor.size, extractor.n_features) == (size or 28, 24)
    pixels = np.random.default_rng(0).integers(0, 256, (2, *[extractor.size] * 2, 3), np.uint8)
    config = SIGLIP_CONFIG["vision_config"]
    expected = [reference.siglip_picture(config, tensors, picture) for picture in pixels]
    np.testing.assert_allclose(extractor.network()(pixels), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("red dog", "▁red▁dog"),
        ("  A\tT-Shirt!\n", "▁a▁tshirt"),
        ("a very long text indeed", "▁a▁very▁lon"),
        ("cat\udcff", "▁cat"),
    ],
)
def test_texts_match_the_reference(tmp_path, tensors, text, letters):
    pieces = [*letters, *["</s>"] * (12 - len(letters))]
    ids = SentencePieceProcessor(str(tmp_path / "spiece.model")).piece_to_id(pieces)
    expected = reference.siglip_text(SIGLIP_CONFIG["text_config"], tensors, ids)
    np.testing.assert_allclose(text_features(siglip(tmp_path), [text]), [expected], atol=1e-5)


def test_a_text_with_no_token_is_near_nothing(tmp_path, tensors):
    assert not text_features(siglip(tmp_path), ["", " ?! "]).any()


def test_dinov2_reads_no_text(tiny):
    assert text_features(make_extractor(FeatureSettings(**tiny), []), ["dog"]) is None


@pytest.mark.slow
def test_the_default_weights_give_the_features_that_transformers_gives():
    try:
        extractor = siglip(None, 64)
    except OSError as error:
        pytest.skip(str(error))
    y, x = np.mgrid[:64, :64]
    pixels = np.dstack([4 * x, 4 * y, x * y % 256]).astype(np.uint8)
    # Every 96th value of pooler_output at unit length, from transformers 5 on PyTorch 2.13.
    picture = [-0.0115, -0.05649, -0.02117, -0.00524, 0.00132, 0.02488, -0.04078, 0.05801]
    text = [0.00895, 0.00353, 0.01312, 0.03947, -0.0233, -0.03189, -0.0064, 0.04324]
    np.testing.assert_allclose(extractor.network()(pixels[None])[0, ::96], picture, atol=2e-5)
    np.testing.assert_allclose(
        extractor.embed_text("A red T-shirt, on a dog!")[::96], text, atol=2e-5
    )


@pytest.mark.parametrize(
    ("tower", "use"), [("text", lambda e: e.embed_text("dog")), ("vision", lambda e: e.network())]
)
def test_refuses_a_tower_that_changed(tmp_path, tensors, tower, use):
    extractor = siglip(tmp_path)
    name = f"{tower}_model.encoder.layers.0.mlp.fc1.bias"
    save_checkpoint(tmp_path, tensors | {name: tensors[name] + 1}, SIGLIP_CONFIG)
    with pytest.raises(ValueError, match=r"not those.*the tensors differ"):
        use(extractor)
    save_checkpoint(
        tmp_path, tensors, SIGLIP_CONFIG | {f"{tower}_config": {"num_hidden_layers": 2}}
    )
    with pytest.raises(ValueError, match=r"not those.*num_attention_heads was . and is now 12"):
        use(extractor)


def test_follows_weights_that_moved(tmp_path):
    write_siglip(tmp_path / "old")
    extractor = siglip(tmp_path / "old")
    expected = extractor.embed_text("dog")
    moved = with_weights(extractor, shutil.move(tmp_path / "old", tmp_path / "new"))
    np.testing.assert_array_equal(moved.embed_text("dog"), expected)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("spiece.model", "not a model", "spiece.model is damaged"),
        ("spiece.model", "", "spiece.model is damaged"),
        (
            "config.json",
            json.dumps(SIGLIP_CONFIG | {"text_config": {"hidden_act": "relu"}}),
            "relu",
        ),
        ("config.json", '{"model_type": "dinov2"}', "needs.*--extractor dinov2"),
    ],
)
def test_names_what_is_wrong_before_any_picture_is_read(tmp_path, tensors, file, content, message):
    (tmp_path / file).write_text(content)
    with pytest.raises(ValueError, match=message):
        siglip(tmp_path)


def test_refuses_the_tokenizer_of_a_larger_vocabulary(tmp_path, tensors):
    name = "text_model.embeddings.token_embedding.weight"
    save_checkpoint(tmp_path, tensors | {name: tensors[name][:20]}, SIGLIP_CONFIG)
    with pytest.raises(ValueError, match="not the tokenizer of the weights"):
        siglip(tmp_path)
