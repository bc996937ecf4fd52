"""Kim's text CNN (2014), trained from scratch."""

import re
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from graphclean.encoders.text import PADDING, TokenEncoder

# Scripts that are written without spaces are read a character at a time.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+|[^\w\s]")
MAX_WORDS = 30_000
WORD_WIDTH, MAPS, WINDOWS = 128, 100, (3, 4, 5)


def words(text: str) -> list[str]:
    """Lower-case words and punctuation marks."""
    return WORD.findall(text.casefold())


def vocabulary_of(texts: Sequence[str]) -> list[str]:
    """The commonest words. Those seen once share the unknown word's vector, which is how that one gets trained."""
    counts = Counter(word for text in texts for word in words(text))
    return sorted(word for word, count in counts.most_common(MAX_WORDS) if count > 1)


class TextCNN(TokenEncoder):
    """Convolutions over windows of words, each pooled by its maximum."""

    max_tokens = 256

    def __init__(self, vocabulary: list[str]) -> None:
        super().__init__()
        self.ids = {word: position for position, word in enumerate(vocabulary, 1)}
        self.embedding = nn.Embedding(len(vocabulary) + 1, WORD_WIDTH)
        nn.init.uniform_(self.embedding.weight, -0.25, 0.25)
        self.convs = nn.ModuleList(nn.Linear(window * WORD_WIDTH, MAPS) for window in WINDOWS)
        self.dropout = nn.Dropout(0.5)

    def tokenize(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        return [[self.ids.get(word, 0) for word in words(text)[:limit]] for text in texts]

    def forward(self, inputs: Tensor) -> Tensor:
        mask = (inputs != PADDING)[..., None]
        x = nn.functional.pad(self.embedding(inputs.clamp_min(0)) * mask, (0, 0, 0, max(WINDOWS) - 1))
        # One window starts at each word, so padding changes nothing.
        maps = [
            conv(x.unfold(1, window, 1)[:, : inputs.shape[1]].flatten(2))
            for window, conv in zip(WINDOWS, self.convs, strict=True)
        ]
        return self.dropout((torch.cat(maps, 2).relu() * mask).amax(1))
