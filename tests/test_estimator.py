import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import savh_jax as savh
from tests.methods.small import quick_compilation as quick_compilation
from tests.samples import SMALL_SAVH, clustered

DATA = clustered(n=200)
FOLDS = KFold(2)


def test_it_gives_the_codes_of_fit_in_each_form():
    image, text = DATA.image[:100], DATA.text[:100]
    model, hasher = savh.fit(image, text, **SMALL_SAVH), savh.Hasher(**SMALL_SAVH)
    with pytest.raises(NotFittedError):
        hasher.transform(image)
    real = savh.project(model, image)
    np.testing.assert_array_equal(hasher.fit_transform(image, text=text), real > 0)
    hasher = pickle.loads(pickle.dumps(hasher))
    np.testing.assert_array_equal(hasher.set_params(output="real").transform(image), real)
    packed = hasher.set_params(output="packed").transform(image)
    np.testing.assert_array_equal(packed, savh.encode(model, image))
    assert clone(hasher).get_params() == {"output": "packed", "k": 100, **SMALL_SAVH}
    with pytest.raises(ValueError, match="did you mean 'lam'"):
        hasher.set_params(lamda=1)


def test_a_grid_search_scores_each_fold_with_its_own_rows_of_text():
    search = GridSearchCV(
        savh.Hasher(**SMALL_SAVH, k=20), {"eta": [0.0, 8.0]}, cv=FOLDS, refit=False
    )
    search.fit(DATA.image, DATA.labels, text=DATA.text)
    splits = [savh.Split(test, train, train) for train, test in FOLDS.split(DATA.image)]
    for eta, found in zip([0.0, 8.0], search.cv_results_["mean_test_score"], strict=True):
        models = [savh.fit_split(DATA, split, **SMALL_SAVH, eta=eta) for split in splits]
        scores = [savh.score(m, DATA, s, k=20)["map"] for m, s in zip(models, splits, strict=True)]
        assert found == pytest.approx(np.mean(scores))
    assert search.best_params_ == {"eta": 8.0}


def test_it_is_a_step_of_a_pipeline_under_a_grid_search():
    steps = StandardScaler(), savh.Hasher(**SMALL_SAVH), KNeighborsClassifier(metric="hamming")
    grid = {"hasher__xi": [0.1, 10]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=FOLDS, error_score="raise")
    search.fit(DATA.image, DATA.labels, hasher__text=DATA.text)
    assert search.best_score_ > 0.7
    assert search.best_estimator_["hasher"].model_.params.xi == search.best_params_["hasher__xi"]
    assert search.best_estimator_[:-1].get_feature_names_out()[-1] == "bit7"
