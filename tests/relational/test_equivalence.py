"""The PyTorch module and the fused kernel against the literal equations, on the same random numbers."""

import dataclasses
from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.literal_cases import CASES, TOLERANCE, errors_against_literal, make_case
from benchmarks.literal_model import LiteralModel
from models.relational import _kernel as kernel
from models.relational import _module_epoch as module_epoch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
ENGINES = ["kernel", "cpu", pytest.param("cuda", marks=needs_gpu)]


def train(engine, state, episodes, config, epoch=0):
    if engine == "kernel":
        return kernel.train_epoch(state, episodes, config, epoch)
    return module_epoch.train_epoch([state], [episodes], config, epoch, engine)[0]


def assert_close(actual, expected, tolerance, name=""):
    assert np.abs(expected).max() > 0, name
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), err_msg=name
    )


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES)
def test_rewards_loss_memory_and_every_gradient(engine, case):
    errors = errors_against_literal(make_case(case, trials=25), partial(train, engine))
    assert {name: error for name, error in errors.items() if not error <= TOLERANCE} == {}


@pytest.mark.parametrize("engine", ENGINES)
def test_weights_after_two_epochs_that_end_in_a_short_window(engine):
    config, state, entities, memory, episodes = make_case("odd sizes", trials=60)
    literal, after = LiteralModel(state, config, torch.float64), state
    for epoch in range(2):
        rewards, _, _ = literal.train_epoch(entities, memory, episodes)
        after, outcome = train(engine, after, episodes, config, epoch)
        np.testing.assert_array_equal(outcome.rewards, rewards)
    for name, weight in literal.weights.items():
        assert_close(after[name] - state[name], weight.detach().numpy() - state[name], 5e-3, name)


@pytest.mark.parametrize("engine", ENGINES)
def test_training_leaves_its_inputs_unchanged(engine):
    config, state, _, _, episodes = make_case("order", trials=30)
    inputs = [*state.values(), *episodes]
    copies = [array.copy() for array in inputs]
    train(engine, state, episodes, config)
    assert all(np.array_equal(*pair) for pair in zip(inputs, copies, strict=True))


@pytest.mark.parametrize("device", ENGINES[1:])
def test_seeds_in_one_batch_train_as_they_do_alone(device):
    configs, states, _, _, episodes = zip(*(make_case("order", 50, seed) for seed in range(3)), strict=True)
    together = module_epoch.train_epoch(states, episodes, configs[0], 0, device)
    for state, own_episodes, (after, outcome) in zip(states, episodes, together, strict=True):
        alone, alone_outcome = train(device, state, own_episodes, configs[0])
        np.testing.assert_array_equal(outcome.rewards, alone_outcome.rewards)
        for name in alone:
            assert_close(after[name], alone[name], 1e-4, name)


def test_running_without_learning_is_training_at_rate_zero():
    config, state, _, _, episodes = make_case("grid", trials=60)
    _, trained = kernel.train_epoch(state, episodes, dataclasses.replace(config, learning_rate=0.0), 0)
    run = kernel.run_episodes(state, episodes, config)
    np.testing.assert_array_equal(run.rewards, trained.rewards)
    np.testing.assert_array_equal(run.memory, trained.memory)


def test_the_kernel_refuses_episodes_of_another_shape():
    config, state, *_ = make_case("order", trials=25)
    with pytest.raises(ValueError, match="not drawn for a model of this shape"):
        kernel.run_episodes(state, make_case("grid", trials=25)[-1], config)


@pytest.mark.parametrize("domains", [1, 11])
def test_domains_that_are_played_alone_or_in_groups_of_unequal_size(domains):
    errors = errors_against_literal(make_case("order", trials=25, domains=domains), partial(train, "kernel"))
    assert {name: error for name, error in errors.items() if not error <= TOLERANCE} == {}


def test_saturated_softmaxes_and_hidden_units():
    case = make_case("order", trials=25)
    case.state["hidden_bias"][:2] = -200, 200
    case.memory[..., 0] *= 100  # which puts logits beyond the range of a float's exponential, on either side
    case.episodes.memory[..., 0] *= 100
    errors = errors_against_literal(case, partial(train, "kernel"))
    assert {name: error for name, error in errors.items() if not error <= TOLERANCE} == {}
