"""Describes what programs are written against: `python -m tests.interface` prints it as JSON."""

import inspect
import json

from tensorflow.python.framework import op_def_registry

import tfdata_ext as tfe
from tfdata_ext._native import ops


def _functions():
    for name in tfe.__all__:
        public = getattr(tfe, name)
        if callable(public):
            yield name, public
        for member in vars(public) if inspect.isclass(public) else ():
            if not member.startswith("_") and callable(getattr(public, member)):
                yield f"{name}.{member}", getattr(public, member)


def _parameter(parameter):
    place = {parameter.KEYWORD_ONLY: "keyword ", parameter.VAR_KEYWORD: "**"}
    default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
    return place.get(parameter.kind, "") + parameter.name + default


def _op(definition):
    inputs = [
        f"input {tensor.name}: {tensor.type} {tensor.type_attr}{tensor.type_list_attr}".strip()
        for tensor in definition.input_arg
    ]
    return inputs + [
        f"attr {attr.name}: {attr.type}"
        + ("=" + "".join(str(attr.default_value).split()) if attr.HasField("default_value") else "")
        for attr in definition.attr
    ]


def describe():
    """For each function, class and op, its arguments in order. An optional one holds a "="."""
    described = {
        name: [_parameter(parameter) for parameter in inspect.signature(call).parameters.values()]
        for name, call in _functions()
    }
    for name in dir(ops):
        if name.startswith("ext_") and not name.endswith("_eager_fallback"):
            op = "Ext>" + name.removeprefix("ext_").title().replace("_", "")
            described[op] = _op(op_def_registry.get(op))
    return described


if __name__ == "__main__":
    lines = [f" {json.dumps(name)}: {json.dumps(own)}" for name, own in describe().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
