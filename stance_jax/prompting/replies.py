"""Reads a label, or a target and a stance, out of a reply. It never guesses."""

import contextlib
import json
import re
from collections.abc import Mapping

STANCES = {
    **dict.fromkeys(("favor", "favour", "in favor", "in favour"), "favor"),
    "against": "against",
    "none": "none",
}

_THOUGHTS = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.S | re.I)
_MARKUP = re.compile(r"```(?:json|text|plaintext|markdown)?|[`*]|(?<!\w)__|__(?!\w)")
_FIELD = re.compile(r"(?<![^\W_])(target|stance|answer|label|sentiment)[\"']?[ \t]*[:=]", re.I)
_AFTER_LABEL = re.compile(r"[.,;:!(\[]|\s[-\u2013\u2014]\s|\sbecause\b", re.I)
_PAIRS = ('""', "''", "\u201c\u201d", "\u2018\u2019", "<>", "[]")
_MOST_TARGET_WORDS = 20  # More is prose about the text, and names nothing.
_EXCUSE = re.compile(r"(i'?m sorry|i am sorry|sorry,|i can(no|'|\u2019)t|as an ai)\b", re.I)


def _cleaned(reply: str, post: str) -> str:
    """Without thoughts and markup, and without the post, should the model have quoted it."""
    reply = _THOUGHTS.sub("", reply)
    if _FIELD.search(post):  # An answer may equal such a post, but a quotation is introduced.
        reply = re.sub(rf"(?i:text\W+|[\"\u201c>]\s*){re.escape(post.strip())}", "", reply)
    return _MARKUP.sub("", reply).strip()


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _fields(reply: str) -> dict[str, list[str]]:
    """The values that the reply gives under each name, as JSON or as `Name: value`."""
    with contextlib.suppress(ValueError, RecursionError):
        given = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
        if named := {k.lower(): v for k, v in given.items() if _FIELD.fullmatch(f"{k}:")}:
            return {name: [v if isinstance(v, str) else ""] for name, v in named.items()}
    found: dict[str, list[str]] = {}
    parts = _FIELD.split(reply)[1:]
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        found.setdefault(name.lower(), []).append(_first_line(value))
    return found


def _unwrapped(value: str) -> str:
    value = value.strip().rstrip(",;|-\u2013 \t")
    value = value.removesuffix(".") if not re.search(r"\b\w\.\w\.$", value) else value  # U.S.
    for opening, closing in map(tuple, _PAIRS):
        if value.startswith(opening) and value.endswith(closing) and closing not in value[1:-1]:
            return _unwrapped(value[1:-1])
    return value


def _one_label(value: str, names: Mapping[str, str]) -> str | None:
    """A reason may follow the label, unless it names another: "FAVOR, or AGAINST"."""
    first, *rest = _AFTER_LABEL.split(value, maxsplit=1)
    label = names.get(" ".join(re.sub(r"[\"'\u201c\u201d<>\]}_-]", " ", first).lower().split()))
    others = [name for name in names if names[name] != label and name not in ("no", "a")]
    is_hedged = any(re.search(rf"\b{name}\b", "".join(rest), re.I) for name in others)
    return None if is_hedged else label


def _agreed(values: list[str], names: Mapping[str, str]) -> str | None:
    labels = {_one_label(value.lstrip("[("), names) for value in values}
    return labels.pop() if len(labels) == 1 else None


def _as_target(value: str) -> str:
    target = _unwrapped(value)
    is_name = any(map(str.isalnum, target)) and len(target.split()) <= _MOST_TARGET_WORDS
    return target if is_name and not _EXCUSE.match(target) else ""


def label(reply: str, names: Mapping[str, str], post: str = "") -> str | None:
    """`names` maps each lower-case wording to its label."""
    reply = _cleaned(reply, post)
    stated = [v for name, values in _fields(reply).items() if name != "target" for v in values]
    return _agreed(stated or [_first_line(reply)], names)


def target(reply: str, post: str = "") -> str:
    """Empty where the reply names none."""
    reply = _cleaned(reply, post)
    fields = _fields(reply)
    if "target" in fields:
        return _as_target(fields["target"][-1])
    line = _first_line(_FIELD.split(reply)[0])
    return "" if line.endswith(":") or line.startswith("{") else _as_target(line)


def target_and_stance(reply: str, post: str = "") -> tuple[str, str | None]:
    cleaned = _cleaned(reply, post)
    if _fields(cleaned):
        return target(reply, post), label(reply, STANCES, post)
    named, _, stance = cleaned.rpartition(",")  # Without the field names: "gun control, AGAINST".
    found = _one_label(stance, STANCES)
    if found and "\n" not in cleaned and not _one_label(named, STANCES):
        return _as_target(named), found
    return "", None


def free_text(reply: str) -> str:
    return _THOUGHTS.sub("", reply).strip()
