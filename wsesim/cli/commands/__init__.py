"""A module for each command of `wsesim`, with `main(parser, words)`."""
