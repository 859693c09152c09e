"""Sizes well above real use. Past them an input is refused before it can exhaust the machine."""

MAX_RECORD = 10_000_000
"""Characters in a line, a JSON record or a document."""

MAX_JSON_FILE = 1_000_000_000
"""Bytes in a JSON file that is one value, and so is held in memory."""

MAX_DEPTH = 100
"""Levels of JSON or XML."""

MAX_SENTENCE = 20_000
"""Characters in a sentence, after a document has been split."""

MAX_COLUMNS = 1_000
MAX_SHEET_CELLS = 20_000_000

MAX_PACKING = 200
"""How many times its own size a gzip or xlsx file may unpack to, beyond ``FREE_UNPACKED``."""

FREE_UNPACKED = 64_000_000
