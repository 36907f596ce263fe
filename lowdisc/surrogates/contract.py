"""The name under which integration imports `Cost`."""

from lowdisc.surrogates.options import Cost

Demand = Cost
