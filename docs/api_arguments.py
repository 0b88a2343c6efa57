"""A Griffe extension that shows the arguments which `hrl.settings.takes` adds on import.

Griffe reads only the source, where a component's settings stand as `**settings`.
"""

import inspect
import re

import griffe


class TakenArguments(griffe.Extension):
    def on_class_members(self, *, cls, **_):
        if (component := _imported(cls)) is not None:
            if "__init__" not in cls.members:
                cls.set_member("__init__", griffe.Function("__init__", parent=cls))
            _show(component, component.__init__, cls, cls.members["__init__"])

    def on_function_instance(self, *, func, **_):
        if (component := _imported(func)) is not None:
            _show(component, component, func, func)


def _imported(shown):
    """The real class or function, if it has the decorator."""
    if any(one.callable_path == "hrl.settings.takes" for one in shown.decorators):
        return griffe.dynamic_import(shown.path)
    return None


def _show(component, function, shown, shown_function):
    shown.docstring.value = component.__doc__
    written = {one.name: one.annotation for one in shown_function.parameters}
    shown_function.parameters = griffe.Parameters(
        *(
            griffe.Parameter(
                one.name,
                annotation=written.get(one.name) or _annotation(one),
                kind=griffe.ParameterKind(one.kind.description),
                default=None if one.default is one.empty else repr(one.default),
            )
            for one in inspect.signature(function).parameters.values()
        )
    )


def _annotation(parameter):
    """Its type as the source would spell it, without the modules' names."""
    if parameter.annotation is parameter.empty:
        return None
    return re.sub(r"(\w+\.)+(?=\w)", "", inspect.formatannotation(parameter.annotation))
