"""Latent Dirichlet allocation by scikit-learn, kept as plain arrays so that it needs no pickle."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from savh_jax.progress import track
from savh_jax.records import stored

__all__ = ["Topics", "fit_topics"]


@stored("lda-topics")
@dataclasses.dataclass(frozen=True, eq=False)
class Topics:
    """`components` holds the Dirichlet parameters of each topic's distribution over the words."""

    components: Float[np.ndarray, "n_topics n_words"]

    def __call__(self, counts: Any) -> Float[np.ndarray, "n n_topics"]:
        """Each text's share of each topic, from its word counts. No words give a row of zeros."""
        from scipy.special import digamma
        from sklearn.decomposition import LatentDirichletAllocation

        model = LatentDirichletAllocation(len(self.components))
        model.components_ = self.components
        model.doc_topic_prior_ = 1 / len(self.components)
        model.exp_dirichlet_component_ = np.exp(
            digamma(self.components) - digamma(self.components.sum(axis=1, keepdims=True))
        )
        has_words = counts.sum(axis=1)[:, None] > 0
        return np.where(has_words, model.transform(counts), 0).astype(np.float32)


def fit_topics(counts: Any, n_topics: int, seed: int = 0) -> Topics:
    """Learn topics from a sparse matrix of word counts, a row a text."""
    from sklearn.decomposition import LatentDirichletAllocation

    with track("Learning topics", None):
        return Topics(
            LatentDirichletAllocation(n_topics, random_state=seed).fit(counts).components_
        )
