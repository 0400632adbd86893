"""Parsing CSL, by recursive descent. Its grammar and its operators' precedence follow Zig's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.syntax.tokens import Token, literal, tokenize
from wsesim.frontends.csl.syntax.tree import Declaration, Definition, File, Node, Parameter

MAX_NESTING = 200

T = TypeVar("T")

_LEVELS = ("or", "and", "== != < > <= >=", "& ^ |", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_BLOCK_LIKE = {"{", "if", "while", "for", "switch", "inline"}
_ENDS = {";", ",", "}", ")", "else"}


def parse(text: str, path: str) -> File:
    return _Parser(tokenize(text, path)).file(path)


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._at, self._depth = tokens, 0, 0
        self._addressed: tuple[set[str], set[str]] = set(), set()

    @property
    def _next(self) -> Token:
        return self._tokens[self._at]

    def _sees(self, *kinds: str) -> bool:
        return tuple(token.kind for token in self._tokens[self._at : self._at + len(kinds)]) == kinds

    def _take(self, *kinds: str) -> Token | None:
        if (token := self._next).kind not in kinds:
            return None
        self._at += 1
        return token

    def _need(self, kind: str) -> Token:
        if token := self._take(kind):
            return token
        if kind == ";":  # it belongs on the line before
            last = self._tokens[self._at - 1]
            is_as_in_c = last.kind == self._next.kind == "name" and last.source == self._next.source
            fix = f"add it, or declare a variable as var {self._next.text}: {last.text}"
            raise CslError("a ';' is missing after this", fix if is_as_in_c else "add it", last.source)
        raise self._unexpected("a name" if kind == "name" else f"'{kind}'")

    def _unexpected(self, wanted: str) -> CslError:
        token = self._next
        found = token.text if token.kind == "end" else f"'{token.text:.40}'"
        return CslError(f"expected {wanted}, and found {found}", "check the brackets before it", token.source)

    def _list(self, item: Callable[[], T], end: str) -> list[T]:
        items = []
        while not self._take(end):
            items.append(item())
            if not self._take(","):
                self._need(end)
                break
        return items

    def _in_parentheses(self) -> Node:
        self._need("(")
        node = self._assignment()
        self._need(")")
        return node

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise CslError(f"this is nested over {MAX_NESTING} deep", "split it up", self._next.source)

    # Declarations

    def file(self, path: str) -> File:
        file = File(path)
        while not self._take("end"):
            if self._take(";"):
                continue
            if self._take("comptime"):
                file.comptime_blocks.append(self._block())
            elif token := self._take("layout"):
                if file.layout:
                    raise CslError("a file has only one layout block", "merge the two", token.source)
                file.layout = self._block()
            else:
                member = self._member()
                if earlier := file.members.get(member.name):
                    rule = f"{member.name} is already declared on line {earlier.source.line}"
                    raise CslError(rule, "rename one", member.source)
                file.members[member.name] = member
        return file

    def _member(self) -> Declaration | Definition:
        storage_class = self._take("export", "extern")
        inlining = self._take("inline", "noinline")
        member: Declaration | Definition
        if self._next.kind in ("fn", "task"):
            member = self._definition(inlining is not None and inlining.kind == "inline")
        elif self._next.kind in ("const", "var", "param"):
            member = self._declaration()
        elif self._next.text == "color" and self._sees("name", "name", ";"):
            type, name = self._type(), self._need("name")
            member = Declaration("param", name.text, name.source, type)
        else:
            raise self._unexpected("a declaration, a function, or a comptime or layout block")
        member.storage_class = storage_class.kind if storage_class else ""
        return member

    def _declaration(self) -> Declaration:
        word, first = self._take("const", "var", "param"), self._at
        assert word
        name = self._need("name")
        declaration = Declaration(word.kind, name.text, name.source)
        if self._take(":"):
            declaration.type = self._type()
        while attribute := self._take("align", "linkname", "linksection"):
            argument = self._in_parentheses()
            if attribute.kind == "align":
                declaration.align = argument
            elif attribute.kind == "linkname":
                declaration.link_name = argument
        if self._take("="):
            declaration.value = self._expression()
        self._need(";")
        words = {token.text for token in self._tokens[first : self._at]}
        declaration.has_effects = not words.isdisjoint(("@import_module", "@allocate_fifo"))
        return declaration

    def _definition(self, is_inline: bool) -> Definition:
        is_task = self._next.kind == "task"
        self._at += 1
        name = self._need("name")
        self._need("(")
        parameters = self._list(self._parameter, ")")
        link_name = self._take("linkname") and self._in_parentheses()
        if self._sees("{"):
            raise CslError(f"{name.text} has no result type", "write void before the brace", name.source)
        result = self._type()
        link_name = link_name or (self._take("linkname") and self._in_parentheses())
        if self._take("linksection"):
            self._in_parentheses()
        self._addressed = set(), set()
        body = None if self._take(";") else self._block()
        definition = Definition(name.text, name.source, is_task, is_inline, parameters, result, body)
        definition.end = self._tokens[self._at - 1].source
        definition.link_name = link_name or None
        definition.addressed, definition.addressed_within = self._addressed
        self._addressed = set(), set()
        return definition

    def _parameter(self) -> Parameter:
        is_comptime, source, name = bool(self._take("comptime")), self._next.source, "_"
        if self._sees("name", ":"):
            name = self._next.text
            self._at += 2
        return Parameter(name, None if self._take("anytype") else self._type(), is_comptime, source)

    # Statements

    def _block(self, label: str = "") -> Node:
        source, statements = self._need("{").source, []
        while not self._take("}"):
            if not self._take(";"):
                statements.append(self._statement())
        return Node("block", source, label, statements)

    def _statement(self) -> Node:
        is_comptime = self._sees("comptime", "var") or self._sees("comptime", "const")
        if is_comptime:
            self._need("comptime")
        if self._next.kind in ("const", "var"):
            declaration = self._declaration()
            declaration.is_comptime = is_comptime
            return Node("declare", declaration.source, declaration)
        node = self._body()
        if self._tokens[self._at - 1].kind != "}" or node.kind == "assign":
            self._need(";")
        return node

    def _body(self) -> Node:
        """What starts as a block ends with it, whatever sign comes next."""
        if self._next.kind in _BLOCK_LIKE or self._sees("comptime", "{") or self._sees_label():
            self._deeper()
            node = self._primary()
            self._depth -= 1
            return node
        return self._assignment()

    def _sees_label(self) -> bool:
        return any(self._sees("name", ":", kind) for kind in ("{", "while", "for", "inline"))

    def _assignment(self) -> Node:
        target = self._expression()
        if sign := self._take(*_ASSIGNMENTS):
            return Node("assign", sign.source, sign.kind[:-1], target, self._expression())
        return target

    def _if(self, token: Token) -> Node:
        """A chain of `else if` is flat, so that its length does not count as nesting."""
        arms = []
        while True:
            arms.append((self._in_parentheses(), self._body()))
            if self._sees(";", "else"):
                self._need(";")
            if not self._take("else"):
                return Node("if", token.source, arms, None)
            if not self._take("if"):
                return Node("if", token.source, arms, self._body())

    def _loop(self, label: str) -> Node:
        is_inline = bool(self._take("inline"))
        if token := self._take("while"):
            condition, step = self._in_parentheses(), self._take(":") and self._in_parentheses()
            return Node("while", token.source, label, is_inline, condition, step, self._body())
        token = self._need("for")
        if self._sees("(", "var"):
            raise CslError("CSL has no such for loop", "write for (@range(i16, n)) |i|", token.source)
        items = self._in_parentheses()
        self._need("|")
        names = self._list(lambda: self._need("name").text, "|")
        if len(names) not in (1, 2):
            raise CslError(
                "a for loop names an element, and perhaps its index", "write |x| or |x, i|", token.source
            )
        return Node("for", token.source, label, is_inline, items, names, self._body())

    def _switch(self, token: Token) -> Node:
        def arm() -> tuple[list[Node] | None, Node]:
            cases = None if self._take("else") and self._need("=>") else self._list(self._expression, "=>")
            return cases, self._body()

        subject = self._in_parentheses()
        self._need("{")
        return Node("switch", token.source, subject, self._list(arm, "}"))

    def _leave(self, token: Token) -> Node:
        label = self._need("name").text if token.kind != "return" and self._take(":") else ""
        value = None if self._next.kind in _ENDS else self._expression()
        return Node("leave", token.source, token.kind, label, value)

    # Expressions

    def _expression(self, level: int = 0) -> Node:
        node, depth = self._prefixed(has_values=True), self._depth
        while (own := _PRECEDENCE.get((sign := self._next).kind, -1)) >= level:
            self._deeper()
            if own == _PRECEDENCE["=="]:
                self._at += 1
                node = Node("logic", sign.source, sign.kind, node, self._expression(own + 1))
            elif own < _PRECEDENCE["=="]:
                node = Node("logic", sign.source, sign.kind, node, *(each for _, each in self._chain(own)))
            else:
                node = Node("binary", sign.source, node, self._chain(own))
        self._depth = depth
        return node

    def _chain(self, level: int) -> list[tuple[Token, Node]]:
        """The further operands of one precedence. They are flat, so that a long sum is not nested."""
        links = []
        while _PRECEDENCE.get((sign := self._next).kind) == level:
            self._at += 1
            links.append((sign, self._expression(level + 1)))
        return links

    def _type(self) -> Node:
        """A brace after a type may open a function's body."""
        return self._prefixed(has_values=False)

    def _prefixed(self, has_values: bool) -> Node:
        depth = self._depth
        self._deeper()
        if sign := self._take("-", "~", "!", "&", "+"):
            operand = self._prefixed(has_values)
            kind = {"!": "logic", "&": "address"}.get(sign.kind, "unary")
            node = Node(kind, sign.source, sign.kind, operand)
            if kind == "address":
                self._note_address(operand)
        else:
            node = self._suffixed(self._primary(), has_values)
        self._depth = depth
        return node

    def _note_address(self, node: Node) -> None:
        whole, within = self._addressed
        names = whole if node.kind == "name" else within
        while node.kind in ("field", "index"):
            node = node.parts[0]
        if node.kind == "name":
            names.add(node.parts[0])

    def _suffixed(self, node: Node, has_values: bool) -> Node:
        suffixes = (".", ".*", "(", "[", "{") if has_values else (".", ".*", "(", "[")
        while token := self._take(*suffixes):
            self._deeper()
            if token.kind == ".":
                name = self._field_name()
                node = Node("field", name.source, node, name.text)
            elif token.kind == ".*":
                node = Node("target", token.source, node)
            elif token.kind == "(":
                node = Node("call", node.source, node, self._list(self._expression, ")"))
            elif token.kind == "[":
                node = Node("index", token.source, node, self._list(self._expression, "]"))
            else:
                node = Node("compound", token.source, node, self._list(self._item, "}"))
        return node

    def _field_name(self) -> Token:
        """A keyword may name a field."""
        if not (self._next.text.isidentifier() and self._next.kind != "end"):
            raise self._unexpected("a field's name")
        self._at += 1
        return self._tokens[self._at - 1]

    def _item(self) -> tuple[str | None, Node]:
        name = None
        if self._next.kind == "." and not self._sees(".", "{"):
            self._at += 1
            name = self._field_name().text
            self._need("=")
        return name, self._expression()

    def _primary(self) -> Node:
        token, label = self._next, ""
        if self._sees_label():
            self._at += 2
            label = token.text
        if self._next.kind == "{":
            return self._block(label)
        if self._next.kind in ("while", "for", "inline"):
            return self._loop(label)
        self._at += 1
        source = token.source
        match token.kind:
            case "name":
                return Node("name", source, token.text)
            case "int" | "float" | "string" | "character":
                return Node("literal", source, literal(token))
            case "builtin":
                return self._builtin(token)
            case "(":
                self._at -= 1
                return self._in_parentheses()
            case "." if self._take("{"):
                return Node("compound", source, None, self._list(self._item, "}"))
            case "if":
                return self._if(token)
            case "switch":
                return self._switch(token)
            case "return" | "break" | "continue":
                return self._leave(token)
            case "comptime":
                return Node("comptime", source, self._body())
            case "|":
                return self._tensor_access(token)
            case "asm":
                return self._assembly(token)
        self._at -= 1
        return self._composite_type()

    def _assembly(self, token: Token) -> Node:
        """It is skipped, and refused only if the evaluator comes to it."""
        self._take("name")  # volatile
        self._need("(")
        depth = 1
        while depth:
            if self._sees("end"):
                raise self._unexpected("')'")
            depth += self._sees("(") - self._sees(")")
            self._at += 1
        return Node("assembly", token.source)

    def _builtin(self, token: Token) -> Node:
        self._need("(")
        arguments = self._list(self._expression, ")")
        if token.text != "@field":
            return Node("builtin", token.source, token.text[1:], arguments)
        if len(arguments) != 2:
            raise CslError("@field takes a struct and a name", "give both", token.source)
        return Node("field", token.source, *arguments)  # it names a place, as `owner.name` does

    def _tensor_access(self, token: Token) -> Node:
        names = self._list(lambda: self._need("name").text, "|")
        self._need("{")
        lengths = self._list(self._expression, "}")
        self._need("->")
        element = self._type()
        if element.kind != "index" or not 0 < len(names) == len(lengths):
            fix = "write it as |i, j|{rows, columns} -> array[i, j]"
            raise CslError(
                "a tensor access needs a length for each variable, and an index", fix, token.source
            )
        return Node("tensor_access", token.source, names, lengths, *element.parts)

    def _composite_type(self) -> Node:
        source = self._next.source
        if (is_many := self._sees("[", "*", "]")) or self._sees("*"):
            self._at += 3 if is_many else 1
            is_const = bool(self._take("const"))
            return Node("pointer_type", source, self._type(), is_many, is_const)
        if self._take("["):
            return Node("array_type", source, self._list(self._expression, "]"), self._type())
        if self._take("fn", "task"):
            self._need("(")
            return Node("function_type", source, self._list(self._parameter, ")"), self._type())
        if self._take("enum"):
            base = self._in_parentheses() if self._sees("(") else None
            self._need("{")
            return Node("enum_type", source, base, self._list(lambda: self._entry("="), "}"))
        is_packed = bool(self._take("packed"))
        if word := self._take("struct", "union"):
            self._need("{")
            fields = self._list(lambda: self._entry(":"), "}")
            return Node("struct_type", source, fields, word.kind == "union", is_packed)
        raise self._unexpected("an expression")

    def _entry(self, sign: str) -> tuple[str, Any]:
        name = self._field_name().text
        has_part = self._need(sign) if sign == ":" else self._take(sign)
        return name, self._expression() if has_part else None
