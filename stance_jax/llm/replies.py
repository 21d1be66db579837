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

_THINK = r"(?:seed:)?(?:think(?:ing)?|thought|reasoning)"
# Servers strip some or all of a channel's marks, which leaves "analysis...assistantfinal...".
_END_OF_THOUGHTS = re.compile(
    rf"(?i:[<\[\u25c1]/{_THINK}[>\]\u25b7])|<\|end_of_thought\|>|<channel\|>|assistant ?final"
    r"|<\|channel\|>\s*final(?:\s*<\|constrain\|>\s*\w+)?|^\s*final(?=[A-Z{]|<\|message)"
)
_START_OF_THOUGHTS = re.compile(
    rf"(?i:[<\[\u25c1]{_THINK}[>\]\u25b7])|<\|begin_of_thought\|>|<\|channel\|?>|<\|start\|>"
    r"|^\s*(?:assistant)?(?:analysis|commentary)(?=[A-Z{\"]|<\|message)"
)
_MARKUP = re.compile(r"```(?:json|text|plaintext|markdown)?|[`*]|(?<!\w)__|__(?!\w)|<\|\w+\|>|</s>")
_FIELD = re.compile(
    r"(?:(?<!\S)[12][.)] +)?(?<![^\W_])"
    r"(target|topic|stance|answer|label|sentiment)[\"']?[ \t]*[:=]",
    re.I,
)
_TARGET_FIELDS, _LABEL_FIELDS = ("target", "topic"), ("stance", "label", "sentiment", "answer")
_AFTER_LABEL = re.compile(r"[.,](?!\d)|[;:!(\[]|\s[-\u2013\u2014]\s|\sbecause\b", re.I)
_TAKES_IT_BACK = re.compile(r"\s*(?:(?:no|false)\W*$|I (?:cannot|can.t) (?:help|assist))", re.I)
_PAIRS = ('""', "''", "\u201c\u201d", "\u2018\u2019", "<>", "[]")
_MOST_TARGET_WORDS = 20  # More is prose about the text, and names nothing.
LONGEST_KEPT = 30_000  # What a workbook's cell can hold.
_LONGEST_ANSWER = 20_000  # Past it, a model is repeating itself.
_LEAD_IN = re.compile(
    r"^(?:(?:sure|okay|certainly|of course)[!.,]\s*)?(?:here(?: is|.s) [^\n:]*:\s*)?"
    r"(?:the (?:main )?(?:target|topic)(?: of (?:the|this) \w+)? is:?\s+)?",
    re.I,
)
_EXCUSE = re.compile(
    r"(?:I(?:['\u2019]m| am| can| could| do| apolog| won| will| need)"
    r"|sorry\b|as an ai\b|unfortunately\b).*",
    re.I,
)
_NO_TARGET = re.compile(r"<target>|n/a|unknown", re.I)


def _without_thoughts(reply: str) -> str:
    """Thoughts that never end leave nothing."""
    return _START_OF_THOUGHTS.split(_END_OF_THOUGHTS.split(reply)[-1], maxsplit=1)[0]


def _cleaned(reply: str, post: str) -> str:
    """Without thoughts and markup, and without the post, should the model have quoted it."""
    reply = _without_thoughts(reply)[:_LONGEST_ANSWER]
    if _FIELD.search(post):  # An answer may equal such a post, but a quotation is introduced.
        reply = re.sub(rf"(?i:text\W+|[\"\u201c>]\s*){re.escape(post.strip())}", "", reply)
    return _LEAD_IN.sub("", _MARKUP.sub("", reply).strip())


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _fields(reply: str) -> dict[str, list[str]]:
    """The values that the reply gives under each name, as JSON or as `Name: value`."""
    with contextlib.suppress(ValueError, RecursionError):
        given = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
        if named := {k.lower(): v for k, v in given.items() if _FIELD.fullmatch(f"{k}:")}:
            return {name: [str(v) if type(v) in (str, int) else ""] for name, v in named.items()}
    found: dict[str, list[str]] = {}
    parts = _FIELD.split(reply)[1:]
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        if line := _first_line(value):  # An empty one only introduces the next.
            found.setdefault(name.lower(), []).append(line)
    return found


def _unwrapped(value: str) -> str:
    value = value.strip().rstrip(",;|/(-\u2013 \t")
    value = re.sub(r"(?<=['\"]), *['\"]$", "", value)  # Up to the next key of a Python dict.
    value = value.removesuffix(".") if not re.search(r"\b\w\.\w\.$", value) else value  # U.S.
    for opening, closing in map(tuple, _PAIRS):
        if value.startswith(opening) and value.endswith(closing) and closing not in value[1:-1]:
            return _unwrapped(value[1:-1])
    return value


def wording(label: str) -> str:
    """As `label` looks a name up. A number keeps its sign."""
    return " ".join(
        re.sub(r"[\"'\u201c\u201d<>\])}_]|(?<=\w)-|-(?!\d)", " ", label).lower().split()
    )


def _offers_another(rest: str, label: str | None, names: Mapping[str, str]) -> bool:
    others = "|".join(re.escape(name) for name in names if names[name] != label)
    is_hedged = re.search(rf"\b(?:{others})\b(?:\W*(?:$|or\b)|:)", rest, re.I)
    return bool(is_hedged or _TAKES_IT_BACK.match(rest))


def _one_label(value: str, names: Mapping[str, str]) -> str | None:
    """A reason may follow the label, unless it offers another: "FAVOR, or AGAINST"."""
    if whole := names.get(wording(value.rstrip("."))):  # A name may itself hold a comma or a point.
        return whole
    first, *rest = _AFTER_LABEL.split(value, maxsplit=1)
    label = names.get(wording(first))
    return None if _offers_another("".join(rest), label, names) else label


def _agreed(values: list[str], names: Mapping[str, str]) -> str | None:
    labels = {_one_label(value.lstrip("[("), names) for value in values}
    return labels.pop() if len(labels) == 1 else None


def _as_target(value: str, has_side: bool = False) -> str:
    """A model that takes a side on "I can't breathe" means the slogan, and makes no excuse."""
    target = _unwrapped(value)
    is_name = any(map(str.isalnum, target)) and len(target.split()) <= _MOST_TARGET_WORDS
    refusals = (_NO_TARGET,) if has_side else (_NO_TARGET, _EXCUSE)
    is_excuse = any(r.fullmatch(one.strip(" ,")) for r in refusals for one in (target, value))
    return target if is_name and not is_excuse else ""


def label(reply: str, names: Mapping[str, str], post: str = "") -> str | None:
    """`names` maps each lower-case wording to its label."""
    reply = _cleaned(reply, post)
    fields = _fields(reply)
    stated = next((fields[name] for name in _LABEL_FIELDS if name in fields), [])
    first, _, later = reply.strip().partition("\n")
    found = _agreed(stated or [first], names)
    return None if not stated and _offers_another(later, found, names) else found


def target(reply: str, post: str = "") -> str:
    """Empty where the reply names none."""
    reply = _cleaned(reply, post)
    fields = _fields(reply)
    # A reason that follows the stance may speak of "the target:" too.
    answer = _fields(re.sub(r"(?is)^(.*\bstance[ \t]*:).*", r"\1", reply))
    for name in (*_TARGET_FIELDS, "answer"):
        if name in fields:
            has_side = _agreed(fields.get("stance", []), STANCES) in ("favor", "against")
            return _as_target((answer.get(name) or fields[name])[-1], has_side)
    line = _first_line(_FIELD.split(reply)[0])
    return "" if line.endswith(":") or line.startswith("{") else _as_target(line)


def target_and_stance(reply: str, post: str = "") -> tuple[str, str | None]:
    cleaned = _cleaned(reply, post)
    if _fields(cleaned).keys() - {"answer"}:
        return target(reply, post), label(reply, STANCES, post)
    # Without the field names: "gun control, AGAINST".
    named, _, stance = _FIELD.split(cleaned)[-1].strip().rpartition(",")
    found = _one_label(stance, STANCES)
    if found and "\n" not in cleaned and not _one_label(named, STANCES):
        return _as_target(named), found
    return "", None


def free_text(reply: str) -> str:
    return re.sub(r"<\|\w+\|>", "", _without_thoughts(reply)).strip()
