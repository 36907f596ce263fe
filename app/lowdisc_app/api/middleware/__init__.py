"""What every request passes before it reaches a route: metrics, keys and the limits on bodies."""
