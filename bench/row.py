"""What a row is: a function that gives its contenders, luad first. Calling one measures it once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]  # By unit.
Contenders = dict[str, Callable[[], Figures]]


@dataclass(frozen=True)
class Setup:
    build: Path
    divisor: int

    def size(self, full: int) -> int:
        return full // self.divisor


Row = Callable[[Setup], Contenders]
