"""Amounts of money in messages. A few answers cost far less than a cent."""

import math


def money(amount: float) -> str:
    """Format an amount to two decimals, or more if it is small, as in ``1.50`` or ``0.0042``."""
    decimals = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.1 else 2
    return f"{amount:,.{decimals}f}"
