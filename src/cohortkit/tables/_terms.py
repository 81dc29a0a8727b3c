"""The right side of a formula as a list of terms: ``a * b`` is ``a``, ``b`` and ``a:b``."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from cohortkit.errors import InputError
from cohortkit.tables._source import quoted
from cohortkit.tables._syntax import COMPARISONS, Node
from cohortkit.tables.limits import MAX_DESIGN_COLUMNS, check_limit

#: The expressions that a term multiplies. The intercept is the empty product.
Product: TypeAlias = tuple[Node, ...]


def expand(right_side: Node, unused_columns: Sequence[str]) -> list[Product]:
    """The terms of a right side without the intercept, main effects first; ``.`` is ``unused_columns``."""
    return sorted(filter(None, _expand(right_side, unused_columns)), key=len)


def _expand(node: Node, unused: Sequence[str]) -> list[Product]:
    if node.kind == "group":
        return _expand(node.arguments[0], unused)
    if node.kind == "dot":
        return [(Node("name", name),) for name in unused]
    if node.kind == "number" and node.text == "1":
        return [()]
    if node.written() in ("0", "-1"):
        raise _no_intercept()
    if node.kind in ("name", "call") or (node.kind == "chain" and node.signs[0] in COMPARISONS):
        if node.kind == "chain" and any(side.kind == "chain" for side in node.arguments):
            raise InputError(f"Put the comparison in {quoted(node.written())} inside I(), as in I(age > 60).")
        return [(node,)]
    if node.kind != "chain" or not set(node.signs) <= set("+-*:^"):
        raise _not_a_term(node)
    terms = _expand(node.arguments[0], unused)
    if node.signs == ("^",):
        return _power(node, terms)
    for sign, argument in zip(node.signs, node.arguments[1:], strict=True):
        others = _expand(argument, unused)
        if sign == "-":
            terms = _without(node, terms, others)
        elif sign == "+":
            terms += others
        else:
            terms = (terms + others if sign == "*" else []) + _crossed(terms, others)
    return _distinct(terms)


def _distinct(terms: Iterable[Product]) -> list[Product]:
    first: dict[frozenset[Node], Product] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
        check_limit("The formula", len(first), "terms", MAX_DESIGN_COLUMNS)
    return list(first.values())


def _crossed(left: list[Product], right: list[Product]) -> list[Product]:
    return _distinct(tuple(dict.fromkeys(one + other)) for one in left for other in right)


def _power(node: Node, terms: list[Product]) -> list[Product]:
    order = node.arguments[1].written()
    # R would read x^2 as plain x, which no one means.
    if len(terms) < 2 or not order.isdecimal() or int(order) < 1:
        raise _not_a_term(node)
    result = terms
    for _ in range(min(int(order), len(terms)) - 1):
        result = _distinct(result + _crossed(result, terms))
    return result


def _without(node: Node, terms: list[Product], removed: list[Product]) -> list[Product]:
    unwanted = set(map(frozenset, removed))
    if () in removed:
        raise _no_intercept()
    if not unwanted <= set(map(frozenset, terms)):
        raise InputError(
            f"{quoted(node.written())} removes a term that is not there. To subtract, write I(a - b)."
        )
    return [term for term in terms if frozenset(term) not in unwanted]


def _not_a_term(node: Node) -> InputError:
    return InputError(
        f"{quoted(node.written())} is not a term of a model. Arithmetic goes inside I(), as in I(age^2) "
        "or I(dose / weight), and an unusual name goes in backticks."
    )


def _no_intercept() -> InputError:
    return InputError("Every model has its own intercept or baseline: take 0 or -1 out of the formula.")
