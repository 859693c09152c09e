"""Machines that label text: an LLM, a token classifier and a term list."""
