"""The shortcuts in drawing must leave every seeded number as plain NumPy gives it."""

import numpy as np
import pytest

from models._zoo import ZOO
from models.relational._draws import INITIAL_MEMORY_SD, Stream
from models.relational._normal import standard_normal
from models.relational._trainee import RelationalTrainee


@pytest.mark.parametrize("words_before", [0, 1])
def test_normal_numbers_and_the_generator_afterwards_are_numpys(words_before):
    ours, theirs = np.random.default_rng(5), np.random.default_rng(5)
    for rng in (ours, theirs):
        rng.random(words_before, dtype=np.float32)
    expected = theirs.standard_normal((1000, 3000), dtype=np.float32)
    assert np.abs(expected).max() > 4.5  # well into the tail
    assert standard_normal(ours, expected.shape).tobytes() == expected.tobytes()
    assert ours.bit_generator.state == theirs.bit_generator.state


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.Philox])
def test_short_draws_follow_one_another_as_numpys_do(bits):
    ours, theirs = np.random.Generator(bits(1)), np.random.Generator(bits(1))
    for size in [0, 1, 2, 3, 4, 7] * 50:
        assert standard_normal(ours, (size,)).tobytes() == theirs.standard_normal(size, np.float32).tobytes()


def test_a_domain_is_reduced_once_and_an_epoch_is_as_if_drawn_afresh():
    config = ZOO["grid-h50"].recipe.config.changed({"trials": 10, "training_domains": 3})
    trainee = RelationalTrainee(config, "cpu")
    for seed, epoch in [(0, 0), (1, 0), (0, 1), (1, 1)]:
        rng, shape = Stream.TRAINING_TRIALS.generator(seed, epoch), (5, 10)
        entities = trainee.task.domains(rng.integers(3, size=5), "training", seed).astype(float)
        gram = entities @ entities.mT
        variances, axes = np.linalg.eigh(gram)
        root = (axes * np.sqrt(variances)[:, None]) @ axes.mT
        expected = (
            gram.astype(np.float32),
            (INITIAL_MEMORY_SD * root @ rng.standard_normal((5, 16, 50))).astype(np.float32),
            trainee.structure.draw_trials(shape, rng),
            rng.random(shape, dtype=np.float32),
            rng.standard_normal((*shape, 20), dtype=np.float32),
        )
        np.testing.assert_equal(tuple(trainee.training_episodes(seed, epoch)), expected)
    assert trainee._training_domain.cache_info().misses <= 6
