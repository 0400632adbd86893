"""Cutting CSL into tokens."""

from __future__ import annotations

import re
from typing import NamedTuple

from wsesim.errors import Source
from wsesim.frontends.csl.errors import CslError

MAX_DIGITS = 1000
MAX_TOKENS = 2_500_000  # enough to spell out the largest array. With its node, each takes about 300 bytes

_KEYWORDS = frozenset(
    """align and anytype asm break const continue comptime else enum export extern fn for if inline layout
    linkname linksection noinline or packed param return struct switch task union var while""".split()  # noqa: SIM905
)
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
    |(?P<float>\d[\d_]*(?:\.(?![*{])[\d_]*(?:[eE][-+]?\d+)?|[eE][-+]?\d+))
    |(?P<int>\d\w*)
    |(?P<name>[A-Za-z_]\w*)
    |(?P<builtin>@[A-Za-z_]\w*)
    |(?P<string>"(?:[^"\\\n]|\\.)*+")  # possessive, or the matcher keeps a state for each character
    |(?P<character>'(?:[^'\\\n]|\\.)++')
    |(?P<foreign>&&|\|\||/\*|\+\+)
    |(?P<sign>\.\*|=>|->|<<=?|>>=?|[-+*/%&|^=!<>]=?|[~.,:;(){}\[\]])
    |(?P<other>.)""",
    re.VERBOSE | re.ASCII,
)
_FOREIGN = {"&&": "write and", "||": "write or", "/*": "start each line with //", "++": "write += 1"}
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"0": b"\0", b"\\": b"\\", b'"': b'"', b"'": b"'"}


class Token(NamedTuple):
    """The kind of a keyword or a sign is its text."""

    kind: str
    text: str
    source: Source


def tokenize(text: str, file: str) -> list[Token]:
    tokens: list[Token] = []
    line, line_start = 1, 0
    for match in _TOKEN.finditer(text):
        kind, word = str(match.lastgroup), match[0]
        if kind == "space":
            if "\n" in word:
                line, line_start = line + word.count("\n"), match.start() + word.rindex("\n") + 1
            continue
        source = Source(file, line, match.start() - line_start + 1)
        if kind in ("other", "foreign"):
            if word in "\"'":
                raise CslError("this quotation does not end on its line", f"close it with {word}", source)
            raise CslError(f"{word!r} has no meaning in CSL", _FOREIGN.get(word, "remove it"), source)
        if len(tokens) == MAX_TOKENS:
            raise CslError(f"a file has over {MAX_TOKENS:,} tokens", "copy its data from the host", source)
        tokens.append(Token(word if kind == "sign" or word in _KEYWORDS else kind, word, source))
    return [*tokens, Token("end", "the end of the file", tokens[-1].source if tokens else Source(file, 1, 1))]


def literal(token: Token) -> int | float | bytes:
    """The value of a number, a character or a string."""
    text = token.text
    try:
        if token.kind == "float":
            return float(text)
        if token.kind == "int":
            if len(text) > MAX_DIGITS:
                raise CslError(f"a number has over {MAX_DIGITS:,} digits", "shorten it", token.source)
            return int(text, 10 if text.isdigit() else 0)
        data = _ESCAPE.sub(_unescaped, text[1:-1].encode())
        return data if token.kind == "string" else ord(data if len(data) == 1 else data.decode())
    except (KeyError, TypeError, ValueError):
        fix = "write a number as 12, 0xc or 1.5, and use only the escapes \\n \\t \\r \\\\ \\\" \\' and \\xNN"
        raise CslError(f"{text:.40} is no valid {token.kind}", fix, token.source) from None


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1][1:], 16)]) if len(escape[1]) == 3 else _ESCAPED[escape[1]]
