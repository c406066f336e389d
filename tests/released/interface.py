"""What programs are written against: `python -m tests.released.interface` prints it as JSON."""

import inspect
import json

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import tfdata_ext as tfe
from tfdata_ext import callbacks
from tfdata_ext._base.native import ops


def public_callables():
    """Each function, class and method that the package defines, by its public name."""
    yield "callbacks.Resume", callbacks.Resume
    for name in set(tfe.__all__) - {"__version__"}:
        public = getattr(tfe, name)
        yield name, public
        for member, own in inspect.getmembers(public, callable) if inspect.isclass(public) else ():
            if not member.startswith("_") and own.__module__.startswith("tfdata_ext"):
                yield f"{name}.{member}", own


def _parameter(parameter):
    place = {parameter.KEYWORD_ONLY: "keyword ", parameter.VAR_KEYWORD: "**"}
    default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
    return place.get(parameter.kind, "") + parameter.name + default


def _tensor(kind, tensor):
    dtype = tensor.type_attr or tensor.type_list_attr or tf.as_dtype(tensor.type).name
    return f"{kind} {tensor.name}: {tensor.number_attr and tensor.number_attr + ' * '}{dtype}"


def _op(definition):
    tensors = [_tensor("input", tensor) for tensor in definition.input_arg]
    tensors += [_tensor("output", tensor) for tensor in definition.output_arg]
    return tensors + [
        f"attr {attr.name}: {attr.type}"
        + (f" from {attr.minimum}" if attr.has_minimum else "")
        + ("=" + "".join(str(attr.default_value).split()) if attr.HasField("default_value") else "")
        for attr in definition.attr
    ]


def describe():
    """For each function, class and op, its arguments in order. An optional one holds a "="."""
    described = {
        name: [_parameter(parameter) for parameter in inspect.signature(call).parameters.values()]
        for name, call in sorted(public_callables())
    }
    for name in dir(ops):
        if name.startswith("ext_") and not name.endswith("_eager_fallback"):
            op = "Ext>" + name.removeprefix("ext_").title().replace("_", "")
            described[op] = _op(op_def_registry.get(op))
    return described


if __name__ == "__main__":
    lines = [f" {json.dumps(name)}: {json.dumps(own)}" for name, own in describe().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
