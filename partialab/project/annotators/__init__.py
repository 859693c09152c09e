"""Whatever answers a project's questions."""
