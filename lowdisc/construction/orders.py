"""Names that live in `lowdisc.spaces.orders`."""

from lowdisc.spaces.orders import Orders, log_sum, mass_bounds

__all__ = ["Orders", "log_sum", "mass_bounds"]
