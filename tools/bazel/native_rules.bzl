"""A repository that offers Bazel's built-in rules under the name of a rule set."""

def _native_rules(ctx):
    macros = ["def {0}(**attrs):\n    native.{0}(**attrs)\n".format(rule) for rule in ctx.attr.rules]
    ctx.file(ctx.attr.package + "/BUILD")
    ctx.file(ctx.attr.package + "/defs.bzl", "\n".join(macros))

native_rules = repository_rule(
    implementation = _native_rules,
    attrs = {"package": attr.string(), "rules": attr.string_list()},
)
