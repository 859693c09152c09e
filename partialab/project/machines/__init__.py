"""A project's machine annotators: adding, running, scoring and removing them."""
