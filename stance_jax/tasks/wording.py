"""How a target is written out for the model."""

from dataclasses import dataclass

from stance_jax.errors import StanceError

PLACEHOLDER = "{target}"
_WORDS_IN_A_CLAIM = 5


def is_claim(target: str) -> bool:
    """Tells "Cats make the best pets" from "gun control", by length and final punctuation."""
    return len(target.split(maxsplit=_WORDS_IN_A_CLAIM)) >= _WORDS_IN_A_CLAIM or target.endswith(
        (".", "!", "?")
    )


@dataclass(frozen=True)
class Wording:
    """Templates in which `{target}` stands for the target. Other braces are plain text."""

    topic: str = PLACEHOLDER
    claim: str = PLACEHOLDER

    @classmethod
    def always(cls, template: str) -> "Wording":
        return cls(template, template)

    @property
    def needs_target(self) -> bool:
        return PLACEHOLDER in self.topic

    def __call__(self, target: str) -> str:
        if self.needs_target and not target:
            return ""
        return (self.claim if is_claim(target) else self.topic).replace(PLACEHOLDER, target)


def require_placeholder(template: str, setting: str) -> str:
    if PLACEHOLDER not in template:
        raise StanceError(f"{setting} must contain {PLACEHOLDER}, but is {template!r}.")
    return template
