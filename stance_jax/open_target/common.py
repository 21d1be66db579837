"""The phrases that many texts of a table are about. They make better targets than a text's own."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from stance_jax.runtime import cache

_TEXTS_READ = 2000
_MOST_LENT, _LEAST_VOTES = 200, 3
# Chosen on TSE's dev rows. All but the count are in units of cosine.
_WEIGHT, _MOST_VOTES = 0.2, 50
_COST_OF_LENDING, _LEAST_COSINE = 0.1, 0.2


def sample(texts: Iterable[str]) -> list[str]:
    """The same distinct texts, whatever the order of the rows."""
    kept: list[str] = []
    rest = iter(texts)
    while more := list(itertools.islice(rest, 10 * _TEXTS_READ)):
        kept = sorted({*kept, *more}, key=cache.key)[:_TEXTS_READ]
    return kept


class CommonPhrases:
    def __init__(self, best_of_each_text: Iterable[Sequence[str]] = ()):
        spellings = Counter(phrase for best in best_of_each_text for phrase in best)
        usual: dict[str, str] = {}
        self._votes: Counter[str] = Counter()
        for phrase, count in spellings.most_common():
            usual.setdefault(phrase.lower(), phrase)
            self._votes[phrase.lower()] += count
        commonest = self._votes.most_common(_MOST_LENT)
        self.lent = [usual[key] for key, votes in commonest if votes >= _LEAST_VOTES]

    def best(self, own: Sequence[str], cosines: Sequence[float]) -> str:
        """`cosines` are those of the text to its own phrases, and then to the lent ones."""
        lent = zip(self.lent, cosines[len(own) :], strict=True)
        choices = [
            *zip(own, cosines, strict=False),
            *((phrase, c - _COST_OF_LENDING) for phrase, c in lent if c > _LEAST_COSINE),
        ]
        return max(choices, key=lambda one: one[1] + self._bonus(one[0]))[0]

    def _bonus(self, phrase: str) -> float:
        return _WEIGHT * math.log1p(min(self._votes[phrase.lower()], _MOST_VOTES))
