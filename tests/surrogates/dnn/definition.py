"""A network written from its definition, for complex numbers too, and checkpoints that stay in memory."""

import numpy as np

from lowdisc.surrogates.dnn.activation import Activation

ACTIVATIONS = [Activation("sigmoid"), Activation("tanh"), Activation("relu"), Activation("swish", 3)]


def outputs(layers, activation, inputs):
    for matrix, bias in layers[:-1]:
        x = matrix @ inputs + bias[:, None]
        inputs = {
            "sigmoid": 1 / (1 + np.exp(-x)),
            "tanh": np.tanh(x),
            "relu": x * (x.real > 0),
            "swish": x / (1 + np.exp(-activation.c * x)),
        }[activation.name]
    return layers[-1][0] @ inputs + layers[-1][1][:, None]


def flatten(layers):
    return np.concatenate([np.ravel(part) for layer in layers for part in layer])


def derivative(function, layers):
    """Of `function(layers)` by each weight, along the last axis, by the complex step: exact to rounding."""
    layers, columns = [tuple(part.astype(complex) for part in layer) for layer in layers], []
    for part in (part for layer in layers for part in layer):
        for index in np.ndindex(part.shape):
            part[index] += 1e-30j
            columns.append(function(layers).imag * 1e30)
            part[index] = part[index].real
    return np.stack(columns, axis=-1)


class Memory:
    """Checkpoints that are always due."""

    def __init__(self, saved=None):
        self.saved, self.all = saved, []

    def load(self):
        return self.saved

    def due(self):
        return True

    def save(self, arrays):
        self.all.append({name: np.array(array) for name, array in arrays.items()})
