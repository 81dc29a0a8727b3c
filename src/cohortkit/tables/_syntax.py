"""The text of a formula as a tree, with R's precedence. Nothing here or downstream runs Python code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from cohortkit.errors import InputError
from cohortkit.tables._source import folded, quoted
from cohortkit.tables.limits import MAX_FORMULA_LENGTH, check_limit

COMPARISONS = ("==", "!=", "<=", ">=", "<", ">")
_PRECEDENCE = {
    "~": 1,
    "|": 2,
    "&": 3,
    **dict.fromkeys(COMPARISONS, 5),
    "+": 6,
    "-": 6,
    "*": 7,
    "/": 7,
    ":": 8,
    "^": 10,
}
_PREFIX_PRECEDENCE = {"!": 4, "-": 9, "+": 9}
_DEEPEST = 60
# A Chinese keyboard types these in place of the plain signs.
_PLAIN_SIGNS = str.maketrans("（），～＋－−＊／：＝＜＞“”‘’", "(),~+--*/:=<>\"\"''")
_WORD = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!\w))|(?P<name>\w[\w.]*)"
    r"|`(?P<ticked>(?:[^`]|``)+)`|\"(?P<double>[^\"]*)\"|'(?P<single>[^']*)'"
    r"|(?P<sign>\*\*|[=!<>]=|[-+*/:^~(),=<>&|!.])"
)


@dataclass(frozen=True)
class Node:
    """One piece of a formula.

    ``kind`` is name, number, string, dot, group, call, keyword, prefix or chain. A chain joins its
    arguments, from the left, by ``signs`` of one precedence.
    """

    kind: str
    text: str = ""
    arguments: tuple["Node", ...] = ()
    signs: tuple[str, ...] = ()

    def written(self, *, ticks: bool = False) -> str:
        """The node as a label or, with names in backticks, as text that parses back to it."""
        parts = [argument.written(ticks=ticks) for argument in self.arguments]
        match self.kind:
            case "name" if ticks:
                return "`" + self.text.replace("`", "``") + "`"
            case "string":
                return f"'{self.text}'" if '"' in self.text else f'"{self.text}"'
            case "call" | "group":
                return f"{self.text}({', '.join(parts)})"
            case "keyword":
                return f"{self.text}={parts[0]}"
            case "prefix":
                return self.text + parts[0]
            case "chain":
                signs = [sign if sign in "^:" else f" {sign} " for sign in self.signs]
                return "".join(sign + part for sign, part in zip(["", *signs], parts, strict=True))
        return self.text

    def names(self) -> Iterator[str]:
        """The columns that the node reads."""
        if self.kind == "name":
            yield self.text
        for argument in self.arguments:
            yield from argument.names()

    def split_arguments(self) -> tuple[list["Node"], dict[str, "Node"]]:
        """A call's plain arguments, and its keywords."""
        keywords = {node.text: node.arguments[0] for node in self.arguments if node.kind == "keyword"}
        return [node for node in self.arguments if node.kind != "keyword"], keywords


@lru_cache(maxsize=4096)
def parse(text: str, columns: tuple[str, ...] = ()) -> Node:
    """Parse a formula or an expression. Knowing ``columns`` lets names like ``age (years)`` go unquoted."""
    check_limit("The formula", len(text), "characters", MAX_FORMULA_LENGTH)
    parser = _Parser(text, list(_tokens(text, columns)))
    tree = parser.expression(0, 0)
    parser.expect("")
    return tree


def _unusual_names(columns: tuple[str, ...]) -> re.Pattern[str] | None:
    """Matches the names that are no single word, except those that read as a formula in other columns."""
    known = {folded(column) for column in columns}
    unusual = []
    for column in columns:
        words = re.findall(rf"({_WORD})(?![\w.(])", column)
        is_formula = re.search(r"[-+*/:^~,<>=]|\w\(", column) and {folded(word) for word in words} <= known
        if re.search(_WORD, column) and not re.fullmatch(_WORD, column) and not (words and is_formula):
            unusual.append(re.escape(column.translate(_PLAIN_SIGNS)))
    if not unusual:
        return None
    return re.compile(rf"(?:{'|'.join(sorted(unusual, key=len, reverse=True))})(?![\w.])", re.IGNORECASE)


def _tokens(text: str, columns: tuple[str, ...]) -> Iterator[Node]:
    plain = text.translate(_PLAIN_SIGNS)
    unusual = _unusual_names(columns)
    position = 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        if unusual and (match := unusual.match(plain, position)):
            yield Node("name", text[position : match.end()])
        elif match := _TOKEN.match(plain, position):
            kind = str(match.lastgroup)
            typed = text[match.start(kind) : match.end(kind)]
            if kind == "sign":
                yield Node(kind, match[kind].replace("**", "^"))
            elif kind == "ticked":
                yield Node("name", typed.replace("``", "`"))
            else:
                yield Node("string" if kind in ("single", "double") else kind, typed)
        else:
            raise InputError(
                f"The formula cannot be read from {quoted(text[position:])} on. "
                "Put a name that holds unusual signs in backticks, as in `dose %`."
            )
        position = match.end()


class _Parser:
    def __init__(self, text: str, tokens: list[Node]) -> None:
        self.text = text
        self.tokens = [Node("sign"), *reversed(tokens)]

    def next_sign(self) -> str | None:
        """The next token if it is a sign; the end of the text is the empty sign."""
        return self.tokens[-1].text if self.tokens[-1].kind == "sign" else None

    def take(self, sign: str) -> bool:
        if found := self.next_sign() == sign:
            self.tokens.pop()
        return found

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise self.error(f"{quoted(sign)} is missing" if sign else "")

    def error(self, at_end: str) -> InputError:
        token = self.tokens[-1]
        if self.next_sign() == "":
            return InputError(f"The formula {quoted(self.text)} ends too early: {at_end}.")
        advice = "Join terms with +, and check the spelling of any name that has spaces in it."
        if token.kind == "sign":
            advice = "Check the brackets and signs; a comparison is written ==."
        return InputError(f"The formula {quoted(self.text)} has an unexpected {quoted(token.text)}. {advice}")

    def expression(self, weakest: int, depth: int) -> Node:
        check_limit("The formula", depth, "levels of nesting", _DEEPEST)
        node = self.operand(depth)
        while (level := _PRECEDENCE.get(self.next_sign() or "", 0)) > weakest:
            signs, operands = [], [node]
            while _PRECEDENCE.get(self.next_sign() or "") == level:
                signs.append(self.tokens.pop().text)
                # A power groups from the right.
                operands.append(self.expression(level - (signs[-1] == "^"), depth + 1))
            node = Node("chain", "", tuple(operands), tuple(signs))
        return node

    def operand(self, depth: int) -> Node:
        sign = self.next_sign()
        if sign in _PREFIX_PRECEDENCE:
            self.tokens.pop()
            return Node("prefix", sign, (self.expression(_PREFIX_PRECEDENCE[sign], depth + 1),))
        if self.take("("):
            inner = self.expression(1, depth + 1)
            self.expect(")")
            return Node("group", "", (inner,))
        if self.take("."):
            return Node("dot", ".")
        if sign is not None:
            raise self.error("a term is missing")
        token = self.tokens.pop()
        if token.kind == "name" and self.take("("):
            arguments = [self.argument(depth)]
            while self.take(","):
                arguments.append(self.argument(depth))
            self.expect(")")
            return Node("call", token.text.removeprefix("np."), tuple(arguments))
        return token

    def argument(self, depth: int) -> Node:
        node = self.expression(1, depth + 1)
        if node.kind == "name" and self.take("="):
            return Node("keyword", node.text, (self.expression(1, depth + 1),))
        return node
