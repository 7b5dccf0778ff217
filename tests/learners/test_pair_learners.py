"""Each pair learner against a literal version of its equations, one episode at a time."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

import cogmap
from models.learners import LEARNERS

B, N, E, CUES = 3, 5, 8, 2


def begun(name, n_cues=CUES, n_choices=2, seed=0, **settings):
    entities = np.random.default_rng(0).standard_normal((B, N, E))
    entities /= np.linalg.norm(entities, axis=2, keepdims=True)
    agent = LEARNERS[name](seed, **settings)
    agent.reset(cogmap.Setup(entities, n_cues, n_choices), np.random.default_rng(0))
    return agent, entities


def play(agent, n_trials=60):
    """Random trials, some missed and some without feedback. Returns each episode's, with the policy."""
    rng, log = np.random.default_rng(1), []
    for _ in range(n_trials):
        first, second = np.array([rng.permutation(N)[:2] for _ in range(B)]).T
        trial = cogmap.Trial(first, second, rng.integers(CUES, size=B))
        choice, reward = rng.choice([-1, 0, 0, 1, 1], B), rng.choice([np.nan, 0, 0, 1, 1], B)
        log.append(zip(first, second, trial.cue, choice, reward, agent.policy(trial), strict=True))
        agent.update(trial, choice, reward)
    return list(zip(*log, strict=True))


def winner_and_loser(first, second, choice, reward):
    if choice == -1 or math.isnan(reward):
        return None
    picked, other = (first, second) if choice == 1 else (second, first)
    return (picked, other) if reward == 1 else (other, picked)


@pytest.mark.parametrize(
    ("name", "settings", "up", "down"),
    [
        ("value", {"rate": 0.3}, 0.3, 0.3),
        ("value-asymmetric", {"winner_rate": 0.5, "loser_rate": 0.15}, 0.5, 0.15),
    ],
)
def test_value_learners_follow_their_equations(name, settings, up, down):
    agent, _ = begun(name, **settings)
    for episode, trials in enumerate(play(agent)):
        values = np.zeros((N, CUES))
        for first, second, cue, choice, reward, policy in trials:
            above = 1 / (1 + math.exp(values[second, cue] - values[first, cue]))
            np.testing.assert_allclose(policy, [1 - above, above])
            if outcome := winner_and_loser(first, second, choice, reward):
                winner, loser = outcome
                q = 1 / (1 + math.exp(values[loser, cue] - values[winner, cue]))
                values[winner, cue] += up * (1 - q)
                values[loser, cue] -= down * (1 - q)
        np.testing.assert_allclose(agent.represent()["value"][episode], values)


def test_value_choice_is_value_told_that_each_choice_was_right():
    agent, _ = begun("value-choice", rate=0.5, choice_rate=0.2)
    for trials in play(agent):
        values = np.zeros((N, CUES))
        for first, second, cue, choice, reward, policy in trials:
            assert policy[0] == pytest.approx(1 / (1 + math.exp(values[first, cue] - values[second, cue])))
            for told, rate in [(1, 0.2), (reward, 0.5)]:
                if pair := winner_and_loser(first, second, choice, told):
                    values[pair, cue] += np.array([rate, -rate]) / (
                        1 + math.exp(-np.diff(values[pair, cue])[0])
                    )


def test_kalman_is_the_gaussian_posterior_given_all_feedback_at_once():
    agent, _ = begun("kalman", noise=0.7, drift=0.2)
    for trials in play(agent):
        seen = [[] for _ in range(CUES)]
        for now, (first, second, cue, choice, reward, policy) in enumerate(trials):
            times, *pairs = np.array([*seen[cue], (now, first, second)]).T
            contrasts = np.eye(N)[pairs[0]] - np.eye(N)[pairs[1]]
            joint = contrasts @ contrasts.T * (1 + 0.2**2 * np.minimum.outer(times, times))  # a random walk
            weights = np.linalg.solve(joint[:-1, :-1] + 0.7**2 * np.eye(len(times) - 1), joint[-1, :-1])
            z = weights.sum() / math.sqrt(joint[-1, -1] - weights @ joint[-1, :-1])
            np.testing.assert_allclose(policy, stats.norm.cdf([-z, z]))
            if outcome := winner_and_loser(first, second, choice, reward):
                seen[cue].append((now, *outcome))


@pytest.mark.parametrize("leak", [-0.4, 0.4])
def test_the_shared_map_is_values_map_read_along_a_tilted_axis(leak):
    (agent, _), (value, _) = begun("shared-map", rate=0.3, leak=leak), begun("value", rate=0.3)
    play(agent), play(value)
    positions = value.represent()["value"]
    np.testing.assert_array_equal(agent.represent()["map"], positions)
    policy = agent.policy(cogmap.Trial(*np.full((B, 3), [3, 2, 1]).T))
    np.testing.assert_allclose(
        np.log(policy[:, 1] / policy[:, 0]), (positions[:, 3] - positions[:, 2]) @ [leak, 1]
    )


def test_with_one_cue_the_shared_map_is_value():
    episodes = cogmap.tasks.relational("order:5").episodes(3, trials=30)
    agents = LEARNERS["shared-map"](0, leak=0.8), LEARNERS["value"](0)
    np.testing.assert_array_equal(*(cogmap.rollout(agent, episodes)["p_correct"] for agent in agents))


@pytest.mark.parametrize(
    ("name", "rule"),
    [("count-wins", lambda won, lost: won), ("two-flags", lambda won, lost: (won > 0) - (lost > 0))],
)
def test_the_reference_rules(name, rule):
    for trials in play(begun(name)[0]):
        wins, losses = [], []
        for first, second, cue, choice, reward, policy in trials:
            one, other = (
                rule(wins.count((item, cue)), losses.count((item, cue))) for item in (first, second)
            )
            assert math.log(policy[1] / policy[0]) == pytest.approx(one - other)
            if outcome := winner_and_loser(first, second, choice, reward):
                wins.append((outcome[0], cue))
                losses.append((outcome[1], cue))


def test_twin_is_gradient_descent_on_the_whole_weight_matrix():
    agent, entities = begun("twin", rate=0.3, scale=0.7, units=6)
    for episode, trials in enumerate(play(agent)):
        weights, readout = agent.first_weights(E, CUES)
        hidden, readout = (torch.tensor(w, requires_grad=True) for w in (0.7 * weights, readout))
        optimizer, inputs = torch.optim.SGD([hidden, readout], lr=0.3), torch.tensor(entities[episode])
        for first, second, cue, choice, reward, policy in trials:
            scores = torch.tanh(inputs @ hidden) @ readout[cue]
            np.testing.assert_allclose(policy, scores[[second, first]].softmax(0).detach())
            if outcome := winner_and_loser(first, second, choice, reward):
                optimizer.zero_grad()
                (-scores[list(outcome)].log_softmax(0)[0]).backward()
                optimizer.step()
        np.testing.assert_allclose(agent.represent()["hidden"][episode], torch.tanh(inputs @ hidden).detach())


def test_the_scaffold_chooses_as_value_does_and_reads_out_its_standardised_values():
    (scaffold, _), (value, _) = begun("grid-scaffold", rate=0.3), begun("value", rate=0.3)
    np.testing.assert_array_equal(*([trial[-1] for trial in play(agent)[0]] for agent in (scaffold, value)))
    values = value.represent()["value"]
    standard = (values - values.mean(1, keepdims=True)) / values.std(1, keepdims=True)
    np.testing.assert_allclose(scaffold.represent()["grid"], scaffold.cells(standard))


def test_a_scaffold_cell_peaks_on_a_hexagonal_lattice_and_nowhere_nearer():
    agent = LEARNERS["grid-scaffold"](3, spacing=2.0)
    angles = np.radians(agent.orientation + np.arange(360))
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    around = {radius: agent.cells(agent.peaks[0] + radius * ring)[:, 0] for radius in (1.0, 1.5, 2.0)}
    assert np.flatnonzero(around[2.0] > 1 - 1e-9).tolist() == [0, 60, 120, 180, 240, 300]
    assert max(around[1.0].max(), around[1.5].max()) < 0.5


@pytest.mark.parametrize("rate", [0.4, 1.6])
def test_the_scaffolds_spacing_is_two_and_a_half_ranks_whatever_the_rate(rate):
    agent = LEARNERS["grid-scaffold"](0, rate=rate)
    trace = cogmap.rollout(agent, cogmap.tasks.relational("grid:4x4").episodes(4, split="validation"))
    ranks = np.column_stack([trace["x"], trace["y"]]) - 1.5
    ideal = LEARNERS["grid-scaffold"](0, spacing=2.5)
    assert np.corrcoef(trace["grid"].values.ravel(), np.tile(ideal.cells(ranks).ravel(), 4))[0, 1] > 0.9


def test_the_scaffold_has_a_layer_before_learning_and_with_one_cue():
    assert np.isfinite(begun("grid-scaffold", n_cues=1)[0].represent()["grid"]).all()


@pytest.mark.parametrize("name", ["twin", "grid-scaffold"])
def test_the_seed_alone_draws_the_weights(name):
    same, again, other = (next(iter(begun(name, seed=s)[0].represent().values())) for s in (1, 1, 2))
    assert np.array_equal(same, again) and not np.allclose(same, other)


@pytest.mark.parametrize(
    "name", [n for n, make in LEARNERS.items() if make.kind == "pair" and make.parameters]
)
def test_they_learn_an_order_and_decline_a_tree(name):
    episodes = cogmap.tasks.relational("order:5").episodes(10, trials=300)
    assert cogmap.rollout(LEARNERS[name](0), episodes)["p_correct"][:, -50:].mean() > 0.9
    with pytest.raises(cogmap.NotApplicable, match=f"{name} cannot play this task: .* has 4"):
        cogmap.rollout(LEARNERS[name](0), cogmap.tasks.relational("tree:7").episodes(2, trials=5))


def test_the_scaffold_declines_three_cues():
    with pytest.raises(cogmap.NotApplicable, match="this task has 3"):
        begun("grid-scaffold", n_cues=3)


@pytest.mark.parametrize("name", ["value", "twin", "grid-scaffold"])
def test_what_was_asked_in_between_changes_nothing(name):
    episodes = cogmap.tasks.relational("grid:2x2").episodes(3, trials=12)
    plain, probed = (cogmap.rollout(LEARNERS[name](0), episodes, probes=at) for at in ((), range(12)))
    np.testing.assert_array_equal(plain["p_correct"], probed["p_correct"])
