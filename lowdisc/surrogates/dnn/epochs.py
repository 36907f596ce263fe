"""First-order training with JAX and Optax, in compiled blocks of epochs."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from lowdisc.backend import Backend
from lowdisc.backend.jax_devices import compiler_options, on_device
from lowdisc.surrogates.dnn.constraints import Limits, project
from lowdisc.surrogates.dnn.network import Activation, Layers, convert, forward, from_named, named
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
    inputs, targets = data
    square = jnp.mean((forward(jnp, layers, activation, inputs) - targets) ** 2)
    loss = square + recipe.l2 * sum(jnp.sum(part**2) for part in jax.tree.leaves(layers))
    if recipe.steering is not None:
        loss += jnp.mean((layers[0][0] * recipe.steering) ** power)
    return loss, square


@cache
def _block(backend: Backend, activation: Activation, power: int) -> Callable[..., Any]:
    def block(state: Any, epochs: int, span: Any, recipe: Recipe, limits: Limits | None, data: Any) -> Any:
        """Up to so many epochs, while the training error stays within `span`. It is noted after each."""
        optimizer = optax.adam(recipe.learning_rate)

        def measure(layers: Layers) -> tuple[Any, Layers]:
            gradient, square = jax.grad(_loss, has_aux=True)(layers, activation, power, recipe, data)
            return jnp.sqrt(square), gradient

        def epoch(carry: Any) -> Any:
            done, errors, _, (layers, moments) = carry
            error, gradient = measure(layers)
            updates, advanced = optimizer.update(gradient, moments)
            moved = project(jnp, optax.apply_updates(layers, updates), activation, limits)
            going = (done < epochs) & (span[0] < error) & (error < span[1])
            # The pass that ends a block only measures.
            layers, moments = jax.tree.map(
                lambda new, old: jnp.where(going, new, old), (moved, advanced), (layers, moments)
            )
            return done + 1, errors.at[done].set(error), going, (layers, moments)

        start = (0, jnp.zeros(_MOST_EPOCHS + 1, data[1].dtype), True, state)
        done, errors, _, state = jax.lax.while_loop(lambda carry: carry[2], epoch, start)
        return done, errors, state

    return jax.jit(block, compiler_options=compiler_options(backend))


def adam(task: Task, recipe: Recipe, power: int, dtype: type, ceiling: float, state: State) -> Run:
    """The published recipe. It also stops when the training error passes `ceiling`."""

    def place(tree: Any) -> Any:
        return jax.tree.map(lambda part: jnp.asarray(np.asarray(part, dtype)), tree)

    block, size, done = _block(task.backend, task.activation, power), 1, int(state.get("epochs", 0))
    with on_device(task.backend):
        fixed = place(((task.tolerance, ceiling), recipe, task.limits, (task.inputs, task.targets)))
        layers = place(from_named(state))
        moments, form = jax.tree.flatten(optax.adam(1).init(layers))
        saved = [jnp.asarray(state.get(f"moment{i}", part)) for i, part in enumerate(moments)]
        current = layers, jax.tree.unflatten(form, saved)
    while True:
        size, began = min(size, _MOST_EPOCHS, task.max_epochs - done), time.perf_counter()
        with on_device(task.backend):
            passes, errors, current = block(current, size, *fixed)
            errors = np.asarray(errors, float)[1 : int(passes)]
        done += len(errors)
        layers, moments = jax.device_get(current)
        state = {f"moment{i}": part for i, part in enumerate(jax.tree.leaves(moments))}
        yield named(convert(layers, np.float64)) | state | {"epochs": np.asarray(done)}, errors
        if len(errors) < size or done == task.max_epochs:
            return
        size = max(1, min(16 * size, int(size * _SECONDS / (time.perf_counter() - began))))
