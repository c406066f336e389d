"""A repository with a Python interpreter, and the TensorFlow and pyarrow installed for it."""

_VARIABLE = "TFDATA_EXT_PYTHON"

def _interpreter(ctx):
    local = ctx.workspace_root.get_child(".venv").get_child("bin").get_child("python")
    return ctx.os.environ.get(_VARIABLE) or (local if local.exists else "python3")

def _python_environment(ctx):
    python = _interpreter(ctx)
    result = ctx.execute([python, ctx.path(ctx.attr._describe)])
    if result.return_code:
        fail(("{} cannot build tfdata_ext:\n{}\nRun `make bazel-test`, or set {} to an " +
              "interpreter that has requirements/test.txt.").format(python, result.stderr, _VARIABLE))
    found = json.decode(result.stdout)
    for link, target in found["links"].items():
        ctx.symlink(target, link)
    ctx.file("built_for.json", json.encode(found["versions"]), executable = False)
    ctx.template("BUILD", ctx.attr._build, {"{python}": found["python"]}, executable = False)

python_environment = repository_rule(
    implementation = _python_environment,
    attrs = {
        "_build": attr.label(default = "//:tools/bazel/python_environment.BUILD"),
        "_describe": attr.label(default = "//:tools/bazel/describe_environment.py"),
    },
    environ = [_VARIABLE],
    local = True,
)
