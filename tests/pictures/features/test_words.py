import numpy as np
import pytest
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer

import savh_jax as savh
from savh_jax.checks import dense_rows
from savh_jax.pictures.features.settings import TextSettings
from savh_jax.pictures.features.words import fit_vocabulary, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A Red-shoe,\nblue_sky 42", ["red", "shoe", "blue", "sky", "42"]),
        ("Cafe\u0301 STRASSE Straße ＴＶ", ["café", "strasse", "strasse", "tv"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("红鞋子", ["红鞋", "鞋子", "红", "鞋", "子"]),
        ("nike鞋。", ["nike", "鞋"]),
        ("cat🐱🐶\ufe0f ©", ["cat", "🐱", "🐶"]),
        (" ?! ", []),
    ],
)
def test_split_words(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize(
    ("cat", "sleeping_cat", "other"),
    [
        ("猫", "一只猫在睡觉", "红色的汽车"),
        ("ネコ", "ネコが寝ている", "赤い自動車です"),
        ("แมว", "แมวกำลังนอน", "รถยนต์สีขาว"),
        ("고양이", "고양이가 잔다", "빨간 자동차"),
    ],
)
def test_a_word_finds_its_caption_in_a_script_without_spaces(cat, sleeping_cat, other):
    vocabulary = fit_vocabulary([sleeping_cat, other], TextSettings())
    shared = vocabulary([sleeping_cat, other]) @ vocabulary.vector(cat)[0]
    assert shared[0] > 0
    assert shared[1] == 0


def test_counts_are_of_pictures_and_the_most_frequent_words_stay():
    texts = ["cat cat cat", "dog, sea", "sea dog", "sea", ""]
    vocabulary = fit_vocabulary(texts, TextSettings(min_count=2))
    assert vocabulary.words == ("dog", "sea")
    assert vocabulary(["sea sea", "cat"]).toarray().tolist() == [[0, 1], [0, 0]]
    assert vocabulary.vector("sea sea").tolist() == [[0, 1]]
    assert fit_vocabulary(texts, TextSettings(max_words=1)).words == ("sea",)
    assert fit_vocabulary(["", "?"], TextSettings()) is None
    with pytest.raises(ValueError, match="'sea', is in the text of only 3"):
        fit_vocabulary(texts, TextSettings(min_count=4))


def test_the_emoji_captions_give_the_built_in_text():
    data = savh.load_dataset("emoji")
    vocabulary = fit_vocabulary(data.captions, TextSettings(min_count=3))
    np.testing.assert_array_equal(vocabulary(data.captions).toarray(), dense_rows(data.text))


def test_stored_topics_give_what_scikit_learn_gives():
    texts = ["cat dog pet pet", "dog pet", "car road", "road car bus", "bus road"] * 3
    counts = CountVectorizer().fit_transform(texts)
    expected = LatentDirichletAllocation(2, random_state=5).fit(counts).transform(counts)
    vocabulary = fit_vocabulary(texts, TextSettings(n_topics=2), seed=5)
    np.testing.assert_allclose(vocabulary(texts), expected, atol=1e-5)
    assert vocabulary.vector("unheard").tolist() == [[0, 0]]
