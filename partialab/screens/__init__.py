"""The Label Studio screen of each kind of question, and the parser of Label Studio's results."""
