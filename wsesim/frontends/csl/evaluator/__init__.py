"""The evaluator: it runs what is known at compile time, and leaves intermediate code for the rest.

It is one class, built up file by file: `places`, `expressions`, `statements`, `loops`, and `frame`.
A node of the kind `k` goes to the method `_k`.
"""
