"""Names that live in `lowdisc.construction.plan`."""

from lowdisc.construction.plan import plan_construction as demand
from lowdisc.construction.plan import plan_evaluation as evaluation_demand

__all__ = ["demand", "evaluation_demand"]
