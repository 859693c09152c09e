"""Training, scoring and using a project's tagger."""
