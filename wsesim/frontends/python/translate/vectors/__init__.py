"""Vector statements.

`formulas.py` builds the tree of an expression, and `lowering.py` chooses the code for it: one operation of
the image (`operations.py`), several on blocks of elements (`blocks.py`), or a loop (`elements.py`).
"""
