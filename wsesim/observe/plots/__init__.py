"""The U-shape and the roofline. Only `style` and `figures` need matplotlib."""
