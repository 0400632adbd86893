"""The lowered form: integer tables in the hardware's vocabulary, independent of any front end."""
