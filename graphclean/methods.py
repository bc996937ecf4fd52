"""Methods by name."""

from graphclean.dualgraph.method import DualGraphMethod
from graphclean.errors import InputError

METHODS = {"dualgraph": DualGraphMethod}


def list_methods() -> list[str]:
    """The names that `method=` takes."""
    return list(METHODS)


def resolve_method(method: str | DualGraphMethod) -> DualGraphMethod:
    """The method object for a name or an object."""
    if not isinstance(method, str):
        return method
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. The methods are: {', '.join(METHODS)}.")
    return METHODS[method]()
