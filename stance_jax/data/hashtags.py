"""Hashtags as words."""

import re

_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")


def split_hashtags(text: str) -> str:
    return re.sub(r"#(\w+)", lambda tag: _JOINT.sub(" ", tag[1]).replace("_", " "), text)
