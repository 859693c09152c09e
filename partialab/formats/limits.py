"""Size limits, well above real use, which reject an input before it can exhaust the machine."""

MAX_RECORD = 10_000_000
"""Characters in a line, a JSON record or a document."""

MAX_JSON_FILE = 1_000_000_000
"""Bytes in a JSON file that is a single value, and is therefore held in memory."""

MAX_DEPTH = 100
"""Levels of nesting in JSON or XML."""

MAX_SENTENCE = 20_000
"""Characters in a sentence, after a document has been split."""

MAX_COLUMNS = 1_000
MAX_SHEET_CELLS = 20_000_000

ENCODING_SAMPLE = 32_000_000
"""Bytes that are held in memory to detect a file's encoding."""

MAX_PACKING, FREE_UNPACKED = 200, 64_000_000
TOO_COMPRESSED = f"the file unpacks to more than the limit of {MAX_PACKING} times its size"


def max_unpacked(size: int) -> int:
    """How many bytes a compressed file of ``size`` bytes may unpack to."""
    return max(FREE_UNPACKED, MAX_PACKING * size)
