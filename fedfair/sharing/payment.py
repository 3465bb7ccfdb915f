"""Splitting money."""

from decimal import Decimal

from fedfair.data.partitions import apportion
from fedfair.vectors import Floats


def split_payment(amount: Decimal, shares: Floats) -> Floats:
    """Amounts in proportion to `shares` that sum to `amount`, to the cent."""
    return apportion(int(amount * 100), shares) / 100
