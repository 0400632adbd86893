"""The HTML report of a mesh's profile. `page` gathers its data, and the scripts in assets/ draw them."""
