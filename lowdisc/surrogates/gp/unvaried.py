"""Advice on inputs that no run has varied, such as a rare discrete value or a setting that was held fixed."""

import numpy as np

from lowdisc.observations.observations import Observations

UNVARIED = "has one value in all the runs that worked"
"""Marks the advice that a summary repeats, since it limits every figure."""


def on_unvaried(data: Observations) -> list[str]:
    """Of the named inputs that their distribution lets vary, and the runs do not."""
    if (inputs := data.domain.inputs) is None:
        return []
    x = data.x[~np.isnan(data.values).all(axis=1)]
    names = [
        f"`{one.name}`"
        for one, same in zip(inputs.inputs, (x == x[:1]).all(axis=0), strict=True)
        if same and len(one.values or ()) != 1
    ]
    if not names:
        return []
    who = names[0] if len(names) == 1 else f"Each of {', '.join(names[:10])}{' …' * (len(names) > 10)}"
    return [
        f"{who} {UNVARIED}. Its effect is unknown, and no figure or interval allows for it. "
        "Add runs at other values of it."
    ]
