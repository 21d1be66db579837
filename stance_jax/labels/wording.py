"""Templates in which `{target}` stands for the target. Other braces are plain text."""

from stance_jax.runtime.errors import StanceError

PLACEHOLDER = "{target}"
TOPIC = "{topic}"  # In a run's template: the target, unless that is a hypothesis in itself.
NO_TARGET = "this"  # What a hypothesis is about where a row names nothing.
WORDS_IN_A_CLAIM = 6
AGREEMENT = "I agree."


def words_topics(template: str) -> bool:
    return TOPIC in template and PLACEHOLDER not in template


def fill(template: str, target: str) -> str:
    """Empty, so that the text stands alone, where the template needs a target and has none.

    A template with `{topic}` leaves a claim as it is, and makes plain agreement of no target.
    """
    if words_topics(template):
        is_topic = 0 < len(target.split()) < WORDS_IN_A_CLAIM
        return template.replace(TOPIC, target) if is_topic else target or AGREEMENT
    return "" if PLACEHOLDER in template and not target else template.replace(PLACEHOLDER, target)


def require_placeholder(template: str, setting: str) -> str:
    if PLACEHOLDER not in template:
        raise StanceError(f"{setting} must contain {PLACEHOLDER}, but is {template!r}.")
    return template
