"""Money is exact: a Decimal from the user's text to the books."""

from decimal import Decimal, InvalidOperation

from crowdwise.errors import InputError

Amount = Decimal | str | int | float
PLACES = 8
LARGEST = Decimal(10) ** 12
"""Within these limits, sums stay exact in Decimal's 28 digits."""


def money(amount: Amount, what: str) -> Decimal:
    try:
        value = Decimal(str(amount).strip())
    except InvalidOperation:
        value = Decimal("NaN")
    if not value.is_finite() or value < 0 or "_" in str(amount):
        raise InputError(f"{what} must be an amount of 0 or more, such as 0.10, not {amount!r}.")
    if value > LARGEST or value != round(value, PLACES):
        raise InputError(
            f"{what} must be at most {LARGEST:,} with at most {PLACES} decimals, not {amount!r}."
        )
    return Decimal(f"{abs(value):f}")
