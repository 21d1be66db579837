"""Options that are declared once, as a dataclass, and become keywords, flags and help."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

_Call = TypeVar("_Call", bound=Callable)
_Declared = TypeVar("_Declared")


def option(default: Any, purpose: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": purpose})


def fields_of(kind: Any) -> dict[str, dataclasses.Field]:
    return {field.name: field for field in dataclasses.fields(kind)}


def pick(kind: type[_Declared], given: Mapping[str, Any]) -> _Declared:
    """Those of the keywords that `kind` declares. None stands for the default."""
    return kind(**{n: given[n] for n in fields_of(kind) if given.get(n) is not None})


def purposes_of(*kinds: Any) -> dict[str, str]:
    """Each option's help. Of two with one name, the first counts."""
    fields = [field for kind in kinds for field in dataclasses.fields(kind) if field.metadata]
    return {field.name: field.metadata["help"] for field in fields[::-1]}


def taking(
    *kinds: Any, without: Collection[str] = (), and_others: bool = False
) -> Callable[[_Call], _Call]:
    """Spells a call's `**options` out as these dataclasses' fields, in its signature and help."""
    purposes = purposes_of(*kinds)
    fields = (field for kind in kinds for field in dataclasses.fields(kind) if field.metadata)
    declared = {field.name: field for field in fields if field.name not in without}

    def decorate(call: _Call) -> _Call:
        own = inspect.signature(call)
        *named, others = own.parameters.values()
        named += [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
            )
            for name, f in declared.items()
        ]
        signature = own.replace(parameters=[*named, others] if and_others else named)

        @functools.wraps(call)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            signature.bind(*arguments, **keywords)
            return call(*arguments, **keywords)

        listed = "\n".join(f"    {name}: {purposes[name]}" for name in declared)
        checked.__doc__ = f"{inspect.getdoc(call)}\n\nKeyword Args:\n{listed}"
        vars(checked).update(__signature__=signature, purposes=purposes)
        return cast(_Call, checked)

    return decorate
