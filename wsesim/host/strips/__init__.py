"""The host's way to the mesh, which lies in strips of rows: one here, or one in each of many processes."""
