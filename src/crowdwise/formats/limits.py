"""How large an input may be. Each limit is far above real use, and is checked before the costly step."""

from dataclasses import dataclass

from crowdwise.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    of: str
    cure: str

    def check(self, amount: int, where: str) -> None:
        if amount > self.most:
            raise self.passed(where)

    def passed(self, where: str) -> InputError:
        return InputError(f"{where} is over the limit of {self.most:,} {self.of}. {self.cure}")


FILE = Limit(2_000_000_000, "bytes in a file", "Split it, or remove the columns that are not needed.")
UNPACKED = Limit(1_000_000_000, "bytes when unpacked", "Save the table alone, as CSV.")
COLUMNS = Limit(20_000, "columns", "Give labels one to a row, and items fewer features.")
CELLS = Limit(500_000_000, "cells", "Give labels one to a row, or split the file.")
CELL = Limit(1_000_000, "characters in a cell", "Shorten the cell, or look for a stray quote.")
NESTING = Limit(100, "levels of nesting", "Save the table as a list of flat records.")
