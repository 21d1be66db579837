"""A backend of your own: a word list. It resumes, shares out, records and runs on Dask."""

import dataclasses

import pandas as pd

import stance_jax


class WordList(stance_jax.Backend):
    @dataclasses.dataclass(frozen=True)
    class Options(stance_jax.Backend.Options):  # Each field is a keyword of `predict`.
        praise: str = "love,great"

    def label(self, text, target):
        if target.lower() not in text.lower():
            return {"status": "target not named"}
        is_praise = any(word in text.lower() for word in self.options.praise.split(","))
        return {"prediction": "favor" if is_praise else "against"}


posts = pd.DataFrame({"text": ["I adore the trams", "Trams are awful", "It is raining"]})
print(stance_jax.predict(posts, backend=WordList, target="trams", praise="adore"))
