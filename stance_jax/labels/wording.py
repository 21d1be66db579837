"""Templates in which `{target}` stands for the target. Other braces are plain text."""

from stance_jax.runtime.errors import StanceError

PLACEHOLDER = "{target}"
NO_TARGET = "this"  # What a hypothesis is about where a row names nothing.


def fill(template: str, target: str) -> str:
    """Empty, so that the text stands alone, where the template needs a target and has none."""
    return "" if PLACEHOLDER in template and not target else template.replace(PLACEHOLDER, target)


def require_placeholder(template: str, setting: str) -> str:
    if PLACEHOLDER not in template:
        raise StanceError(f"{setting} must contain {PLACEHOLDER}, but is {template!r}.")
    return template
