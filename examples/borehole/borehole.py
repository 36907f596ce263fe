"""A simulator as a program of its own: the flow of water through a borehole, in m³ a year.

It takes the eight inputs as arguments, and prints the flow. It knows nothing of Lowdisc.
"""

import math
import sys

radius, reach, t_upper, head_upper, t_lower, head_lower, length, conductivity = map(float, sys.argv[1:])

log = math.log(reach / radius)
losses = 1 + 2 * length * t_upper / (log * radius**2 * conductivity) + t_upper / t_lower
print("flow =", 2 * math.pi * t_upper * (head_upper - head_lower) / (log * losses))
