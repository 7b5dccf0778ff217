"""The code of an epoch: windows of trials forward and backward, with an Adam update after each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from models._devices.simd import LANES
from models.relational._config import ADAM_BETAS, ADAM_EPSILON
from models.relational._kernel import emit, steps
from models.relational._kernel.emit import DOUBLE, Index, Operand, Register, loop
from models.relational._kernel.layout import Layouts
from models.relational._kernel.linear import vectors
from models.relational._kernel.records import Record, Records
from models.relational._kernel.steps import Constants


class EpochArguments(NamedTuple):
    """While the code is written, an `Array` stands for each array and an `Operand` for each number."""

    weights: Any  # one record; to train, also Adam's two moments and the gradient
    domains: Any
    scratch: Any  # its length is the number of domains that are played in step
    tape: Any
    facts: Any  # these three as in `Draws`
    uniform: Any
    noise: Any
    choices: Any
    p_correct: Any
    adam: Any  # for each window, the size of the step and the correction of the spread
    window: Any
    write_rate: Any
    prior_weight: Any


def _spans(count: Operand, length: Index) -> Iterator[tuple[Index, Index, Operand]]:
    """Each one's number, start and length."""
    for number in loop((count + length - 1) / length):
        start = length * number
        yield number, start, emit.minimum(count - start, length)


class Epoch:
    def __init__(self, given: EpochArguments, layouts: Layouts) -> None:
        self.given, self.summed_loss = given, Register(0, DOUBLE)
        self.w, self.domains, self.scratch, self.tape = (
            Record(array.pointer, layout) for array, layout in zip(given, layouts, strict=False)
        )
        (self.n_domains, self.n_trials), self.in_step = given.uniform.shape, given.scratch.shape[0]

    def run(self) -> Operand:
        """With no update to wait for, domains are played to their end while their memory is in the cache."""
        constants = self._constants()
        for _, first, count in _spans(self.n_domains, self.in_step):
            for t in loop(self.n_trials):
                self._forward(Records(self.tape.after, count), first, t, constants)
        return self.summed_loss.get()

    def train(self) -> Operand:
        dw = self.w.after(3)
        for window, start, length in _spans(self.n_trials, self.given.window):
            constants = self._constants()
            for _, first, count in _spans(self.n_domains, self.in_step):
                for t in loop(length):
                    self._forward(
                        Records(self.tape.after(t * count).after, count), first, start + t, constants
                    )
                self._backward(dw, count, length, constants)
            self._update(window)
        return self.summed_loss.get()

    def _constants(self) -> Constants:
        return Constants(
            self.given.write_rate, self.given.prior_weight, emit.call("exp", self.w.log_sigma[0])
        )

    def _forward(self, trials: Records, first_domain: Index, t: Index, constants: Constants) -> None:
        given, w = self.given, self.w
        for place in loop(trials.count):
            self._begin(trials.nth(place), place, first_domain + place, t)
        steps.infer_states(w, trials)
        steps.transform_state(w, trials)
        steps.prior_logits(w, trials)
        steps.relation_likelihood(trials, constants.sigma)
        steps.decide(w, trials)
        rewarded = trials.having("reward", 1)
        steps.imagine(rewarded, constants.sigma)
        for place in loop(trials.count):
            trial, domain = trials.nth(place), first_domain + place
            given.choices[domain][t] = trial.choice
            given.p_correct[domain][t] = trial.beliefs[steps.POSTERIOR][trial.answer]
            self.summed_loss.add(steps.loss(trial, constants.prior_weight))
        steps.bind(w, rewarded, constants.write_rate, self.domains.memory.shape[0])

    def _begin(self, trial: Record, place: Index, domain: Index, t: Index) -> None:
        trial.domain, trial.scratch = self.domains.after(domain), self.scratch.after(place)
        fact, noise = self.given.facts[domain][t], self.given.noise[domain][t]
        trial.first, trial.second, trial.cue, trial.answer = (fact[column] for column in range(4))
        trial.uniform[0] = self.given.uniform[domain][t]
        whole, rest = divmod(trial.imagined.shape[0], LANES)
        for k in emit.unrolled(whole):
            trial.imagined.store(k, noise.load(k))
        if rest:
            trial.imagined.store(whole, noise.load_first(whole, rest))

    def _backward(self, dw: Record, count: Operand, length: Operand, constants: Constants) -> None:
        w, d_log_sigma = self.w, Register()
        for trial in Records(self.tape.after, count):
            memory, scratch = trial.domain.memory, trial.scratch
            for item in loop(memory.shape[0]):
                for k in vectors(memory):
                    scratch.memory[item].store(k, memory[item].load(k))
                    scratch.d_memory[item].store(k, 0)
        for back in loop(length):
            trials = Records(self.tape.after((length - 1 - back) * count).after, count)
            steps.loss_backward(trials, constants.prior_weight)
            for trial in trials.having("reward", 0):
                for d_written in trial.scratch.d_write_states.pair():
                    for k in vectors(d_written):
                        d_written.store(k, 0)
            steps.bind_backward(w, trials.having("reward", 1), constants.write_rate)
            steps.prior_logits_backward(w, dw, trials)
            steps.relation_likelihood_backward(trials, constants.sigma, d_log_sigma)
            steps.transform_state_backward(w, trials)
            steps.infer_states_backward(w, trials)
        dw.log_sigma[0] += emit.lane(emit.reduce_pair([d_log_sigma.get()]), 0)
        for _, first, n_trials in _spans(length * count, Records.MOST):
            steps.add_matrix_gradients(dw, Records(self.tape.after(first).after, n_trials))

    def _update(self, window: Index) -> None:
        (beta1, beta2), adam = ADAM_BETAS, self.given.adam[window]
        step_size, spread_correction = adam[0], adam[1]
        weights, means, squares, gradients = (self.given.weights[row] for row in range(4))
        for k in loop(self.w.layout.size // (4 * LANES)):
            gradient = gradients.load(k)
            means.store(k, mean := beta1 * means.load(k) + (1 - beta1) * gradient)
            squares.store(k, square := beta2 * squares.load(k) + (1 - beta2) * gradient * gradient)
            spread = emit.call("sqrt", square) * spread_correction + ADAM_EPSILON
            weights.store(k, weights.load(k) - step_size * mean / spread)
            gradients.store(k, 0)
