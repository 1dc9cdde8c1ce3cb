"""The part of ``skcfl learn`` that trades reward against price."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from skcfl.cli.options import bundled

if TYPE_CHECKING:
    from skcfl.data import BanditLog

_AMOUNT = click.FloatRange(0, float("inf"), max_open=True)


@dataclass(frozen=True)
class Pricing:
    price_column: str | None
    price_weight: float | None
    budget: float | None
    margin: float | None

    def __post_init__(self) -> None:
        if len(self.goals) > 1:
            raise click.UsageError("Give only one of --price-weight, --budget and --margin.")

    @property
    def goals(self) -> dict[str, float]:
        given = asdict(self) | {"price_column": None}
        return {name: value for name, value in given.items() if value is not None}


price_options = bundled(
    "pricing",
    Pricing,
    click.option(
        "--budget", type=_AMOUNT, metavar="PRICE", help="The most to spend on a mean request."
    ),
    click.option(
        "--margin",
        type=_AMOUNT,
        metavar="M",
        help="Find the cheapest policy whose mean reward is within M of the best one's.",
    ),
    click.option(
        "--price-weight",
        type=_AMOUNT,
        metavar="X",
        help="The reward that saving one unit of price is worth.",
    ),
    click.option(
        "--price-column",
        metavar="NAME",
        help="The column of each candidate's price, or of what each call cost. Prints the curve of "
        "reward against price.  [default: price, cost or the like]",
    ),
)


def price_in(logs: "BanditLog", column: str | None) -> str:
    """The name by which Python knows the prices of a log that was read with this --price-column."""
    from skcfl.features.routes import is_price

    own = [n for n in logs.feature_names if (n == column if column else is_price(n))]
    if len(own) == 1:
        return own[0]
    if not column and (own or logs.price is None):
        raise click.UsageError("Name the column of prices with --price-column.")
    return "price" if logs.price is not None else str(column)


def curve_table(priced: Any, has_explored: bool) -> str:
    from tabulate import tabulate

    points, own = priced.curve_, priced.price_weight_
    # Weights that pick alike get one row.
    is_new = [True, *(one.price != other.price for one, other in pairwise(points))]
    rows = [
        (
            f"{point.price_weight:.4g}",
            f"{point.price:.4g}",
            f"{point.reward.value:.3g}",
            f"{point.reward.low:.3g} to {point.reward.high:.3g}",
            "written" if point.price_weight == own else "",
        )
        for point, new in zip(points, is_new, strict=True)
        if new or point.price_weight == own
    ]
    reward = "Reward" if has_explored else "Reward, extrapolated"
    header = "--price-weight", "Mean price", reward, "95% interval", ""
    return tabulate(rows, header, "plain", disable_numparse=True)
