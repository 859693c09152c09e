"""Reading and writing files. Every format is read into, and written from, the same records."""

from partialab.formats.native.serialiser import prediction_json
from partialab.formats.reading import read
from partialab.formats.registry import output_format, write

__all__ = ["output_format", "prediction_json", "read", "write"]
