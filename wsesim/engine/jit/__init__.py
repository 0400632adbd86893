"""All that is about LLVM, and not about the chip.

The engines are written in a small part of Python, which `expressions` and `statements` translate to
LLVM's text. `library` turns that into machine code for the host, and `cache` keeps it on disk.
"""
