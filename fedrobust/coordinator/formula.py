"""Arithmetic typed on the command line, as a function of the inputs. It is parsed, never run as code."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fedrobust.public.errors import InputError
from fedrobust.public.settings import suggest

MAX_LENGTH = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Eq: lambda a, b: np.equal(a, b).astype(float),
}
_FUNCTIONS = {name: getattr(np, name) for name in ("abs", "cos", "exp", "log", "sin", "sqrt", "tanh")}


def formula(text: str) -> Callable[[Mapping[str, Any]], Any]:
    """An input whose name is not one word goes in backticks; a level is picked by `Sex == "f"`."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula has at most {MAX_LENGTH} characters; use Model.test_function for more")
    quoted = {f"_quoted{i}": name for i, name in enumerate(re.findall("`([^`]*)`", text))}
    aliases = iter(quoted)
    plain = re.sub("`[^`]*`", lambda _: next(aliases), text).replace("^", "**").strip()

    def function(inputs: Mapping[str, Any]) -> Any:
        def value(node: ast.expr) -> Any:
            match node:
                case ast.Constant(int() | float() as number):
                    return float(number)
                case ast.Name(word):
                    name, known = quoted.get(word, word), {"pi": np.pi, **inputs}
                    if name not in known:
                        raise InputError(f"the formula uses {name!r}; {suggest(name, [*inputs])}")
                    return known[name]
                case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                    return _OPERATORS[type(operator)](value(left), value(right))
                case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                    return _OPERATORS[type(operator)](value(operand))
                case ast.Compare(left, [ast.Eq()], [ast.Constant(str() as level)]) if level in value(left).tolist():
                    return _OPERATORS[ast.Eq](value(left), level)
                case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                    return _FUNCTIONS[name](value(argument))
            raise SyntaxError

        try:
            with np.errstate(all="ignore"):
                return np.multiply(value(ast.parse(plain, mode="eval").body), 1.0)
        except (SyntaxError, TypeError, AttributeError, OverflowError, RecursionError):
            raise InputError(
                f"cannot read the formula {text!r}; it may use numbers, inputs, + - * / ^, "
                f'{", ".join(_FUNCTIONS)}, and (Input == "level") for a level of the study'
            ) from None

    return function
