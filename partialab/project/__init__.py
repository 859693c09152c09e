"""The live loop: a folder of text, labels, questions and models."""
