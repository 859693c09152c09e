"""Which question to ask about which sentence, and what it will cost."""
