"""Programs from their file to their result, on either kind of machine."""
