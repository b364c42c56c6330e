"""The XLA options that speed up small networks on a CPU."""

import functools

import jax

Options = tuple[tuple[str, bool | int | str], ...]

# Use the whole width of AVX-512 registers.
WIDE_VECTORS = ("xla_cpu_prefer_vector_width", 512)
# Call the YNNPACK library for matrix products only. Its fused kernels are slower than XLA's own
# loops on networks this small.
LIBRARY_PRODUCTS = ("xla_cpu_experimental_ynn_fusion_type", "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT")
# The older code generator compiles faster, but its loops over a long axis run slowly.
OLD_EMITTERS = ("xla_cpu_use_fusion_emitters", False)

FOR_LONG_AXES: Options = (WIDE_VECTORS, LIBRARY_PRODUCTS)
FOR_SHORT_AXES: Options = (*FOR_LONG_AXES, OLD_EMITTERS)
LONGEST_SHORT_AXIS = 12_000


def cpu_options(longest_axis: int) -> Options:
    """The options for a program whose arguments have no axis longer than this."""
    return accepted(FOR_SHORT_AXES if longest_axis <= LONGEST_SHORT_AXIS else FOR_LONG_AXES)


@functools.cache
def accepted(options: Options) -> Options:
    """Those of the options that the installed XLA knows. It refuses one that it has dropped."""
    try:
        jax.jit(lambda: (), compiler_options=dict(options)).lower().compile()
    except jax.errors.JaxRuntimeError:
        return tuple(option for option in options if len(options) > 1 and accepted((option,)))
    return options
