"""Types of command-line arguments."""

import argparse
from collections.abc import Callable, Sequence


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(choices):
            raise argparse.ArgumentTypeError(
                f"{', '.join(sorted(unknown))}: choose from {', '.join(choices)}"
            )
        return text.split(",")

    return parse
