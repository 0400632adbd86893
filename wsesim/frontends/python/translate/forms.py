"""Finding an arithmetic function by the way in which PE code writes it."""

from __future__ import annotations

import ast

from wsesim.image.functions import Function

_TREES = {function: ast.parse(function.meaning.form, mode="eval").body for function in Function}

BY_OPERATOR: dict[type, Function] = {
    type(tree.op): function
    for function, tree in _TREES.items()
    if isinstance(tree, ast.BinOp) and isinstance(tree.right, ast.Name)
}
BY_NAME = {
    ast.unparse(tree.func): function for function, tree in _TREES.items() if isinstance(tree, ast.Call)
}
