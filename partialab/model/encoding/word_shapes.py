"""Word-shape features, such as capitalisation. An uncased encoder needs them to find names."""

import numpy as np
from numpy.typing import NDArray

from partialab.labels.sentence import Sentence


def word_shapes(sentence: Sentence) -> NDArray[np.float16]:
    """``[tokens, SHAPE_SIZE]`` flags for case, digits, punctuation and spacing."""
    text = sentence.text
    words = [text[start:end] for start, end in sentence.tokens]
    capitalised = sum(word[0].isupper() for word in words) / len(words)
    rows = []
    for index, (word, (start, _)) in enumerate(zip(words, sentence.tokens, strict=True)):
        opens = index == 0 or words[index - 1] in ".!?:"
        rows.append(
            (
                word[0].isupper(),
                # A capital is most informative where neither grammar nor title case requires it.
                word[0].isupper() * (not opens) * (1 - capitalised),
                len(word) > 1 and word.isupper(),
                not word.isupper() and any(letter.isupper() for letter in word[1:]),
                word.islower(),
                any(letter.isdigit() for letter in word),
                not any(letter.isalnum() for letter in word),
                word[0] in "#@",
                opens,
                start > 0 and not text[start - 1].isspace(),
            )
        )
    return np.array(rows, dtype=np.float16)
