"""The front end for CSL, the language of the Cerebras SDK. docs/csl.md says what it supports.

Start at `compiler`. It evaluates the layout block, and has `kernels` translate each program that this places.
Each package uses only those before it: `syntax`, `language`, `device`, `builtins`, `evaluator`.
"""
