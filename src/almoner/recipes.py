"""Objects that remember how they were made, so that they can be shown, saved and made again."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

from almoner.errors import InputError


class Recipe:
    """Records the arguments of its constructor, defaults included, as plain data."""

    named: ClassVar[dict[str, type["Recipe"]]] = {}
    settings: dict[str, Any]

    def __init_subclass__(cls) -> None:
        Recipe.named[_name(cls)] = cls

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        recipe = super().__new__(cls)
        try:
            given = inspect.signature(cls.__init__).bind(recipe, *arguments, **options)
        except TypeError:
            return recipe  # Being copied, or `__init__` is about to say what is wrong.
        given.apply_defaults()
        recipe.settings = {name: _plain(value) for name, value in list(given.arguments.items())[1:]}
        return recipe

    def describe(self) -> dict[str, Any]:
        return {"name": _name(type(self)), **self.settings}

    def __repr__(self) -> str:
        return _show(self.describe())


def rebuild(description: Any) -> Any:
    """The inverse of `Recipe.describe`."""
    if isinstance(description, list):
        return [rebuild(item) for item in description]
    if not isinstance(description, Mapping):
        return description
    options = {key: rebuild(value) for key, value in description.items() if key != "name"}
    name = str(description.get("name"))
    # The package loads its classes on first use.
    maker = getattr(sys.modules["almoner"], name, None) or _find(name)
    if not (isinstance(maker, type) and issubclass(maker, Recipe)):
        raise InputError(f"{name!r} is not a known policy or pacer")
    try:
        inspect.signature(maker.__init__).bind(None, **options)
    except TypeError as error:
        raise InputError(f"{name}: {error}") from None
    return maker(**options)


def _find(name: str) -> Any:
    """What a user's class is called now. The latest one defined may be an unpickler's stand-in."""
    latest = Recipe.named.get(name)
    if latest is None:
        return None
    found: Any = sys.modules.get(latest.__module__)
    for step in latest.__qualname__.split("."):
        found = getattr(found, step, None)
    return found if isinstance(found, type) else latest


def _name(cls: type) -> str:
    ours = cls.__module__.startswith("almoner.")
    return cls.__name__ if ours else f"{cls.__module__}.{cls.__qualname__}"


def _plain(value: Any) -> Any:
    if isinstance(value, Recipe):
        return value.describe()
    if hasattr(value, "__array__"):
        return value.__array__().tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value


def _show(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_show, value))}]"
    if not isinstance(value, dict) or "name" not in value:
        return repr(value)
    shown = (f"{k}={_show(v)}" for k, v in value.items() if k != "name" and v is not None)
    return f"{value['name']}({', '.join(shown)})"
