"""Ways to spoil a good input: by bytes, lines or tokens, or by the values in its structure."""

import copy
import json
import re

LONG = 5000
NUMBERS = [0, 1, -1, 2, 3, 7, 8, 31, 32, 33, 255, 256, 4096, 65536, 2**31, 2**63, 2**64, 10**30, 10**400]
NUMBERS += [0.5, -0.0, 5e-324, 1e-30, 1e308, float("nan"), float("inf"), float("-inf")]
TEXTS = [
    "",
    " ",
    "a",
    "\0",
    "\ud800",
    "\udc80",
    "\x1b[2J",
    "[bold]",
    "$\\frac{$",
    "%s{0}",
    "=1",
    "é字",
    "x" * LONG,
]
VALUES = [*NUMBERS, *TEXTS, None, True, False, [], {}, [[]], [0], [None], {"": {}}, [1] * 100]
# What cannot be made of Python's values, or only means something in text.
TOKENS = [
    *map(str, NUMBERS),
    *TEXTS,
    *"\"'[]{}=,;.#\t\r\n\\\ufeff\xa0\u2028",
    "true",
    "null",
    "NaN",
    "1e999",
    "1e-999",
]
TOKENS += [
    "9" * LONG,
    "0x" + "f" * LONG,
    "0." + "0" * LONG + "1",
    "1_0",
    "٣",
    "²",
    "1,5",
    "1979-05-27",
    '"\\ud800"',
]
TOKENS += ['"\\u0000"', "a." * LONG + "a", "," * LONG, " " * LONG, "\r" * LONG, "{a=" * LONG, '{"a":' * LONG]
TOKENS += ["[" * depth + "]" * depth for depth in (50, 400, 950, LONG)]


def spoil_bytes(rng, data):
    at = rng.randrange(len(data) + 1)
    end = at + rng.choice((1, 1, 2, 8, len(data)))
    middle = rng.choice((b"", rng.randbytes(1), rng.randbytes(4), b"\0", data[at:end] * 2))
    return data[:at] + middle + data[end:]


def spoil_lines(rng, text):
    lines = text.splitlines(keepends=True) or [""]
    at = rng.randrange(len(lines))
    other = rng.choice(lines)
    lines[at : at + 1] = rng.choice(
        ([], [other], [other, lines[at]], [lines[at].rstrip()], [lines[at].upper()])
    )
    return "".join(lines)


def spoil_tokens(rng, text):
    tokens = re.findall(r'"[^"\n]*"|[\w.+-]+|.|\n', text) or [""]
    words = [at for at, token in enumerate(tokens) if token[-1:].isalnum() or len(token) > 1]
    at = rng.choice(words) if words and rng.random() < 0.7 else rng.randrange(len(tokens))
    new = rng.choice(rng.choice((TOKENS, TOKENS, tokens, [str(rng.randrange(70))])))
    tokens[at] = rng.choice((new, new, new, f'"{new}"', new + tokens[at], tokens[at] + new))
    return "".join(tokens)


def spoil_text(rng, text):
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        text = rng.choice((spoil_lines, spoil_tokens, spoil_tokens))(rng, text)
    return text


def spoil_file(rng, text):
    """The bytes of a text file, in some encoding."""
    if rng.random() < 0.15:
        return spoil_bytes(rng, text.encode(rng.choice(("utf-8", "utf-8", "utf-16"))))
    encoding = rng.choice(["utf-8"] * 12 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
    return spoil_text(rng, text).encode(encoding, "surrogatepass")


def spoil_values(rng, document):
    """A copy of nested dicts and lists, in which a few members are hostile, missing or renamed."""
    document = copy.deepcopy(document)
    for _ in range(rng.choice((1, 1, 2, 3))):
        # A walk from the top finds the structure, and a draw among all members finds the figures.
        members = list(_members(document)) or [(document, "")]
        holder, key = _walk(rng, document) if document and rng.random() < 0.5 else rng.choice(members)
        if holder == []:  # the whole document, which an earlier round has emptied
            break
        choice = rng.random()
        if choice < 0.8 or not holder:
            holder[key] = copy.deepcopy(rng.choice(rng.choice((VALUES, NUMBERS))))
        elif choice < 0.9 or isinstance(holder, list):
            del holder[key]
        else:
            holder[rng.choice(TEXTS)] = holder.pop(key)
    return document


def spoil_json(rng, document):
    if rng.random() < 0.7:
        return json.dumps(spoil_values(rng, document)).encode()
    return spoil_file(rng, json.dumps(document, indent=0))


def _keys(value):
    return list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()


def _members(holder):
    for key in _keys(holder):
        yield holder, key
        yield from _members(holder[key])


def _walk(rng, holder):
    key = rng.choice(_keys(holder))
    return _walk(rng, holder[key]) if _keys(holder[key]) and rng.random() < 0.7 else (holder, key)
