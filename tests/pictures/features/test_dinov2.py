import json

import huggingface_hub
import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import save_file

import savh_jax as savh
from savh_jax.pictures.features import pretrained
from savh_jax.pictures.features.extractors import make_extractor
from savh_jax.pictures.features.settings import FeatureSettings
from savh_jax.pictures.features.weights import find_checkpoint
from tests.pictures.features import reference
from tests.pictures.features.samples import CONFIG, write_checkpoint, write_pictures


def extractor_for(weights, size=28):
    return make_extractor(FeatureSettings(weights=weights, size=size), [])


@pytest.mark.parametrize(("size", "gated"), [(21, False), (35, False), (56, True)])
def test_matches_the_reference_on_a_smaller_equal_and_larger_grid(tmp_path, size, gated):
    tensors = write_checkpoint(tmp_path, gated=gated)
    pixels = np.random.default_rng(0).integers(0, 256, (2, size, size, 3), np.uint8)
    config = CONFIG | {"use_swiglu_ffn": gated}
    expected = [reference.dinov2(config, tensors, picture) for picture in pixels]
    np.testing.assert_allclose(extractor_for(tmp_path, size).network()(pixels), expected, atol=1e-4)


def test_the_default_weights_give_the_features_that_transformers_gives():
    try:
        extractor = extractor_for(None, 56)
    except OSError as error:
        pytest.skip(str(error))
    y, x = np.mgrid[:56, :56]
    pixels = np.dstack([4 * x, 4 * y, x * y % 256]).astype(np.uint8)
    # Every 48th value of pooler_output, from transformers 5 on PyTorch 2.13.
    expected = [0.1077, -1.8219, 0.3431, 0.5226, 0.5292, 0.9788, -7.3224, 0.7937]
    np.testing.assert_allclose(extractor.network()(pixels[None])[0, ::48], expected, atol=2e-3)


def test_reads_a_fine_tuned_checkpoint_in_bfloat16(tmp_path):
    tensors = write_checkpoint(tmp_path)
    halved = {f"dinov2.{name}": tensor.astype(jnp.bfloat16) for name, tensor in tensors.items()}
    save_file(halved, tmp_path / "model.safetensors")
    found = find_checkpoint(tmp_path, "dinov2").tensors()["layernorm.weight"]
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, tensors["layernorm.weight"], rtol=2**-8)


def test_refuses_weights_that_changed(tmp_path):
    write_checkpoint(tmp_path, seed=1)
    extractor = extractor_for(tmp_path)
    write_checkpoint(tmp_path, seed=2)
    with pytest.raises(ValueError, match="not those that the pictures were indexed with"):
        extractor.network()


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("config.json", {"num_attention_heads": 4}),
        ("config.json", {"num_hidden_layers": 2}),
        ("config.json", {"layer_norm_eps": 0.1}),
        ("preprocessor_config.json", {"image_mean": [0.5, 0.5, 0.5]}),
        ("preprocessor_config.json", {"rescale_factor": 0.5}),
    ],
)
def test_refuses_settings_that_changed(tmp_path, file, change):
    write_checkpoint(tmp_path)
    extractor = extractor_for(tmp_path)
    (tmp_path / file).write_text(json.dumps(CONFIG | change))
    assert extractor_for(tmp_path).fingerprint != extractor.fingerprint
    with pytest.raises(ValueError, match=f"not those.*{next(iter(change))} was"):
        extractor.network()


def test_a_setting_that_changes_no_feature_may_change(tmp_path):
    write_checkpoint(tmp_path)
    extractor = extractor_for(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"transformers_version": "9"}))
    assert extractor_for(tmp_path) == extractor


def test_pixels_are_normalised_as_the_checkpoint_says(tmp_path):
    tensors = write_checkpoint(tmp_path)
    settings = {"image_mean": 0.5, "image_std": [0.5, 0.25, 1]}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    pixels = np.random.default_rng(0).integers(0, 256, (1, 28, 28, 3), np.uint8)
    normal = (pixels[0] / 255 - 0.5) / settings["image_std"]
    for_imagenet = 255 * (normal * [0.229, 0.224, 0.225] + [0.485, 0.456, 0.406])
    expected = reference.dinov2(CONFIG | {"use_swiglu_ffn": False}, tensors, for_imagenet)
    np.testing.assert_allclose(extractor_for(tmp_path).network()(pixels)[0], expected, atol=1e-4)


def test_an_index_keeps_its_revision_when_the_hub_moves_on(tmp_path, monkeypatch):
    old, new = "a" * 40, "b" * 40
    newest = old

    def download(name, file, revision):
        return tmp_path / (revision or newest) / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    for seed, revision in enumerate((old, new)):
        write_checkpoint(tmp_path / revision, seed)
    photos = write_pictures(tmp_path / "photos", range(2))
    options = {"weights": "someone/moving", "size": 28, "method": "itq", "n_bits": 4}
    savh.index_pictures(photos, tmp_path / "index", **options)
    newest = new
    pretrained._load_dinov2.cache_clear()
    index = savh.open_index(tmp_path / "index")
    assert "revision aaaaaaaaaaaa" in index.describe()["features"]
    np.testing.assert_array_equal(index.encode_pictures(index.paths), index.codes)
    assert extractor_for("someone/moving").revision == new


def test_refuses_a_size_that_patches_do_not_fill(tmp_path):
    write_checkpoint(tmp_path)
    with pytest.raises(ValueError, match="patch size, 7, but it is 30; try 35"):
        extractor_for(tmp_path, 30)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", json.dumps(CONFIG | {"model_type": "vit"}), "a 'vit' model"),
        ("config.json", '{"model_type": "dinov2"}', "does not give hidden_size"),
        ("config.json", "[", "config.json is damaged"),
        ("preprocessor_config.json", '{"image_std": [1, 2]}', "r_config.json is damaged"),
        ("preprocessor_config.json", '{"image_std": 0}', "must be above 0"),
        ("model.safetensors", "not tensors", "model.safetensors is damaged"),
    ],
)
def test_names_what_is_wrong_with_a_checkpoint(tmp_path, file, content, message):
    write_checkpoint(tmp_path)
    (tmp_path / file).write_text(content)
    with pytest.raises(ValueError, match=message):
        extractor_for(tmp_path)


def test_names_weights_that_cannot_be_found(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise RuntimeError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(OSError, match=r"could not be downloaded.*--extractor sift"):
        extractor_for("someone/something")
    with pytest.raises(FileNotFoundError, match=r"has no config\.json"):
        extractor_for(tmp_path)
    with pytest.raises(FileNotFoundError, match="no weights folder"):
        extractor_for(str(tmp_path / "absent"))
