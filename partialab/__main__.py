"""``python -m partialab``."""

from partialab.cli import main

if __name__ == "__main__":
    main()
