"""Finds the CPU workarounds of `Linear` in a traced program."""

from jax.extend.core import jaxprs_in_params


def list_equations(jaxpr, primitive_name):
    """Returns the equations of a primitive in `jaxpr` and in all nested programs."""
    equations = []
    for equation in jaxpr.eqns:
        if equation.primitive.name == primitive_name:
            equations.append(equation)
        for nested_jaxpr in jaxprs_in_params(equation.params):
            equations += list_equations(nested_jaxpr, primitive_name)
    return equations


def count_barriers(jaxpr):
    return len(list_equations(jaxpr, "optimization_barrier"))


def list_padded_row_counts(jaxpr):
    """Returns the row count before and after each `pad` that adds rows to a matrix."""
    shapes = [
        (equation.invars[0].aval.shape, equation.outvars[0].aval.shape)
        for equation in list_equations(jaxpr, "pad")
    ]
    return [(old[0], new[0]) for old, new in shapes if len(old) == 2 and new[0] > old[0]]
