"""Money is exact: a Decimal from the user's text to the state."""

from contextlib import AbstractContextManager
from decimal import Context, Decimal, InvalidOperation, localcontext

from crowdwise.errors import InputError

Amount = Decimal | str | int | float
PLACES = 6
SHARE_PLACES = 6
LARGEST = Decimal(10**12)
"""Within these limits, sums stay exact in the digits of `exactly`."""
_EXACT = Context(prec=50)


def exactly() -> AbstractContextManager[Context]:
    """The caller's own decimal context may round to a few digits."""
    return localcontext(_EXACT)


def money(amount: Amount, what: str) -> Decimal:
    try:
        value = Decimal(str(amount).strip())
    except InvalidOperation:
        value = Decimal("NaN")
    if not value.is_finite() or value < 0 or "_" in str(amount):
        raise InputError(f"{what} must be an amount of 0 or more, such as 0.10, not {amount!r}.")
    with exactly():
        if value > LARGEST or value != round(value, PLACES):
            raise InputError(
                f"{what} must be at most {LARGEST:,} with at most {PLACES} decimals, not {amount!r}."
            )
        return Decimal(f"{abs(value):f}")


def share(amount: Amount, what: str) -> Decimal:
    """A share such as 0.2 or "20%"."""
    text = str(amount).strip()
    with exactly():
        try:
            value = money(text.removesuffix("%"), what) / (100 if text.endswith("%") else 1)
        except InputError:
            value = Decimal(2)
        if value > 1 or value != round(value, SHARE_PLACES):
            raise InputError(f"{what} must be a share from 0 to 1, such as 0.2 or 20%, not {amount!r}.")
    return value


def tidy(amount: Decimal) -> Decimal:
    """The same amount with two decimals, or as many more as it needs."""
    cents = amount.quantize(Decimal("0.01"))
    return cents if cents == amount else amount.normalize()


def written(amount: Decimal) -> str:
    return f"{tidy(amount):f}"


def in_currency(amount: Decimal, currency: str, places: int = 2) -> str:
    """For people to read: to at most so many decimals, or with two digits if it is less than they show."""
    with exactly():
        small = 0 < abs(amount) < Decimal(1).scaleb(-places)
        text = (
            f"{tidy(round(amount, 1 - amount.adjusted())):f}"
            if small
            else f"{tidy(round(amount, places)):,f}"
        )
    return f"{text} {currency}" if currency.isalpha() else f"{currency}{text}"
