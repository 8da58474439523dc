import json
import subprocess
import sys
import warnings

import pytest

import savh_jax as savh

CODE = """
import jax
import savh_jax as savh

@savh.record
class MyParams(savh.Params):
    shift: float = savh.weight(0.0, "moves the threshold")
    spare: float = savh.weight(0.0, "is never read")

def learn(params, image, text):
    weights = jax.random.normal(params.key(), (image.shape[1], params.n_bits))
    threshold = image.mean(0) @ weights + params.shift
    return savh.Fitted({"image": savh.LinearEncoder(weights, threshold)})

def learn_own(params, image, text):
    encoder = learn(params, image, text).encoders["image"]
    return savh.Fitted({"image": jax.tree_util.Partial(lambda one, rows: one(rows), encoder)})

MINE = savh.Method(name="mine", params=MyParams, learn=learn)
OWN = savh.Method(name="own", params=MyParams, learn=learn_own)
"""


@pytest.fixture
def code(home):
    (home / "mine.py").write_text(CODE)
    return home / "mine.py"


def test_an_index_works_without_its_methods_code_and_a_refit_asks_for_it(code, tiny):
    method = savh.get_method("mine.py:MINE")
    with pytest.warns(UserWarning, match="spare=1 has no effect"):
        made = savh.index_pictures("photos", "new", method=method, shift=0.01, spare=1, **tiny)
    code.unlink()
    script = (
        "import savh_jax; index = savh_jax.open_index('new'); index.update();"
        "print(index.encode_pictures(index.paths).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert json.loads(printed) == made.codes.tolist()
    index = savh.open_index("new")
    with pytest.raises(ValueError, match=r"fitted by 'mine'.*--method FILE\.py:NAME"):
        index.refit()
    with warnings.catch_warnings(action="error", category=UserWarning):
        index.refit(method=method, n_bits=16)
    assert (index.codes.shape, index.model.params.shift) == ((30, 2), 0.01)


def test_an_encoder_that_could_not_be_opened_is_never_saved(index, code):
    with pytest.raises(ValueError, match="'own' must return built-in encoders"):
        index.refit(method="mine.py:OWN")
    assert savh.open_index("index").model.method == "savh-plus"
