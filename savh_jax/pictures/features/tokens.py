"""Texts to the token ids that SigLIP's text tower takes."""

import string
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Int

from savh_jax.pictures.features.extras import import_extra

__all__ = ["read_tokenizer"]

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def read_tokenizer(
    path: Path, n_tokens: int, length: int
) -> Callable[[str], Int[np.ndarray, " length"] | None]:
    """Return a function that gives a text's ids, or `None` if it has no token.

    As in training, a text is in lower case with no ASCII punctuation, and is padded with the token
    that ends it.

    Args:
        path: a SentencePiece model.
        n_tokens: how many different tokens the tower has embeddings for.
        length: how many it takes. A longer text is cut.
    """
    model = import_extra("sentencepiece").SentencePieceProcessor()
    try:
        model.LoadFromSerializedProto(path.read_bytes())
    except RuntimeError:
        raise ValueError(f"{path} is damaged") from None
    if not 0 <= model.eos_id() < len(model) <= n_tokens:
        raise ValueError(f"{path} is not the tokenizer of the weights beside it")

    def tokenize(text: str) -> np.ndarray | None:
        plain = " ".join(text.lower().translate(_NO_PUNCTUATION).split())
        ids = model.encode(plain.encode(errors="ignore"))[: length - 1]
        return np.array(ids + [model.eos_id()] * (length - len(ids)), np.int32) if ids else None

    return tokenize
