"""partialab's own JSON format, which can hold every kind of label."""
