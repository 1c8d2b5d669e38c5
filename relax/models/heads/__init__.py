"""One head per module. `head.name` is the module's name, and it defines one subclass of `Head`."""

import importlib
import inspect
import pkgutil

from data_pipelines.errors import UserError
from relax.models.head import Head


def find_head(name: str) -> type[Head]:
    """Returns the head class of the module `name`. Raises `UserError` if there is no such head."""
    # `name` may come from an untrusted config.json, so only this package's modules are imported.
    head_names = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in head_names:
        raise UserError(f"head.name must be one of {', '.join(head_names)}, and is {name!r}.")
    module = importlib.import_module(f"{__name__}.{name}")
    (head_class,) = (
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Head) and member.__module__ == module.__name__
    )
    return head_class
