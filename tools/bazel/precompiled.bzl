"""NAME.h, which has some includes, and beside it the NAME.h.gch that GCC reads in its place."""

def _precompiled_header(ctx):
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(header, "".join(['#include "{}"\n'.format(own) for own in ctx.attr.includes]))
    files = [header]

    # Its flags must be those of the units that use it, so the toolchain gives them.
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    compiler = cc_common.get_tool_for_action(feature_configuration = features, action_name = "c++-compile")
    if "clang" not in compiler:
        files.append(ctx.actions.declare_file(header.basename + ".gch"))
        library = ctx.attr.library[CcInfo].compilation_context
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
            system_include_directories = library.system_includes,
            preprocessor_defines = library.defines,
            use_pic = True,
        )
        flags = cc_common.get_memory_inefficient_command_line(
            feature_configuration = features,
            action_name = "c++-compile",
            variables = variables,
        )
        ctx.actions.run(
            executable = compiler,
            arguments = flags + ["-x", "c++-header", header.path, "-o", files[1].path],
            inputs = depset([header], transitive = [library.headers, toolchain.all_files]),
            outputs = files[1:],
            use_default_shell_env = True,
            mnemonic = "Precompile",
        )
    return CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset(files)))

precompiled_header = rule(
    implementation = _precompiled_header,
    attrs = {
        "includes": attr.string_list(),
        "copts": attr.string_list(),
        "library": attr.label(providers = [CcInfo]),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
