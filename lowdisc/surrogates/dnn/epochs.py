"""First-order training with JAX and Optax, in compiled blocks of epochs."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from lowdisc.backend import Backend
from lowdisc.backend.jax_devices import compiler_options, on_device
from lowdisc.surrogates.dnn.constraints import Limits, project
from lowdisc.surrogates.dnn.network import Activation, Layers, convert, from_named, named
from lowdisc.surrogates.dnn.task import Run, State, Task

_MOST_EPOCHS = 4096
# A block takes about this long, so that progress is live and a cancellation is seen.
_SECONDS = 0.1


class Recipe(NamedTuple):
    """Full-batch Adam on E_T² + l2 ‖θ‖² + mean((W₀[p, j] · steering[j])^power)."""

    learning_rate: float
    l2: float
    steering: Any
    """None for standard regularisation."""


def _loss(layers: Layers, activation: Activation, power: int, recipe: Recipe, data: Any) -> tuple[Any, Any]:
    # Unlike NumPy, XLA is fastest with a row for each point, and with its own logistic function.
    signals, targets = data
    activate = jax.nn.sigmoid if activation.name == "sigmoid" else partial(activation, jnp)
    for matrix, bias in layers[:-1]:
        signals = activate(signals @ matrix.T + bias)
    square = jnp.mean((signals @ layers[-1][0].T + layers[-1][1] - targets) ** 2)
    loss = square + recipe.l2 * sum(jnp.sum(part**2) for part in jax.tree.leaves(layers))
    if recipe.steering is not None:
        loss += jnp.mean((layers[0][0] * recipe.steering) ** power)
    return loss, square


@cache
def _block(backend: Backend, activation: Activation, power: int) -> Callable[..., Any]:
    def block(state: Any, epochs: int, recipe: Recipe, limits: Limits | None, data: Any) -> Any:
        """The mean square error before each of so many epochs and after the last, and the new state."""
        optimizer = optax.adam(recipe.learning_rate)

        def epoch(done: Any, carry: Any) -> Any:
            squares, (layers, moments) = carry
            gradient, square = jax.grad(_loss, has_aux=True)(layers, activation, power, recipe, data)
            updates, moments = optimizer.update(gradient, moments)
            layers = project(jnp, optax.apply_updates(layers, updates), activation, limits)
            return jax.lax.dynamic_update_index_in_dim(squares, square, done, 0), (layers, moments)

        squares, state = jax.lax.fori_loop(
            0, epochs, epoch, (jnp.zeros(_MOST_EPOCHS + 1, data[1].dtype), state)
        )
        return squares.at[epochs].set(_loss(state[0], activation, power, recipe, data)[1]), state

    return jax.jit(block, compiler_options=compiler_options(backend))


def adam(task: Task, recipe: Recipe, power: int, dtype: type, ceiling: float, state: State) -> Run:
    """The published recipe. It also stops when the training error passes `ceiling`."""

    def place(tree: Any) -> Any:
        return jax.tree.map(lambda part: jnp.asarray(np.asarray(part, dtype)), tree)

    block, size, done = _block(task.backend, task.activation, power), 1, int(state.get("epochs", 0))
    with on_device(task.backend):
        fixed = place((recipe, task.limits, (task.inputs.T, task.targets.T)))
        layers = place(from_named(state))
        moments, form = jax.tree.flatten(optax.adam(1).init(layers))
        saved = [jnp.asarray(state.get(f"moment{i}", part)) for i, part in enumerate(moments)]
        current = layers, jax.tree.unflatten(form, saved)
    while True:
        size, began = min(size, _MOST_EPOCHS, task.max_epochs - done), time.perf_counter()
        with on_device(task.backend):
            squares, advanced = block(current, size, *fixed)
            errors = np.sqrt(np.asarray(squares, float)[: size + 1])
            # A test after each epoch would slow them all, so a block that went too far is run again.
            stops = np.flatnonzero(~((task.tolerance < errors) & (errors < ceiling)))
            made = int(stops[0]) if len(stops) else size
            current = advanced if made == size else block(current, made, *fixed)[1]
            errors = errors[1 : made + 1]
        done += len(errors)
        layers, moments = jax.device_get(current)
        state = {f"moment{i}": part for i, part in enumerate(jax.tree.leaves(moments))}
        yield named(convert(layers, np.float64)) | state | {"epochs": np.asarray(done)}, errors
        if len(stops) or done == task.max_epochs:
            return
        size = max(1, min(16 * size, int(size * _SECONDS / (time.perf_counter() - began))))
