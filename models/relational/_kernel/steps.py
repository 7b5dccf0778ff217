"""The steps of a trial, each followed by its derivative. `w` holds the weights and `dw` their gradients.

`trials` holds one trial from each of a few domains. A trial is one long chain of dependent operations, so a
step is cut into short loops over the domains, whose turns the processor can overlap.
"""

from functools import partial
from typing import NamedTuple

from models._devices.simd import LANES
from models.relational._kernel import emit
from models.relational._kernel.emit import (
    INTEGER,
    Operand,
    Register,
    even_tiles,
    loop,
    reduce_pair,
    splat,
    tiles,
)
from models.relational._kernel.linear import (
    add_outer_pair,
    add_outers,
    add_products,
    combine,
    combine_pair,
    products,
    project,
    softmax_pairs,
    vectors,
    vectors_to_the_last,
    with_padding,
)
from models.relational._kernel.records import Array, Record, Records

PRIOR, POSTERIOR = 0, 1


class Constants(NamedTuple):
    write_rate: Operand
    prior_weight: Operand
    sigma: Operand


def _rows_of_items(trial: Record, matrix: Array) -> list[Array]:
    return [matrix[trial.first], matrix[trial.second]]


def infer_states(w: Record, trials: Records) -> None:
    """Equation 4, for both items."""
    softmax_pairs(trials, "read_addresses", lambda trial: _rows_of_items(trial, trial.domain.memory))
    for units in tiles(w.keys.shape[0], 4):
        for trial in trials:
            project(trial.states.pair(), w.keys, trial.read_addresses.pair(), units)


def infer_states_backward(w: Record, trials: Records) -> None:
    for trial in trials:  # a softmax's derivative needs address · d_address, which is state · d_state
        sums = [products(trial.states[side], trial.d_states[side]) for side in range(2)]
        trial.scratch.shifts.store_pair(reduce_pair(sums))
    for columns in even_tiles(w.keys.n_vectors, 5):
        for trial in trials:
            scratch, d_addresses = trial.scratch, combine_pair(trial.d_states.pair(), w.keys, columns)
            for side, d_row in enumerate(_rows_of_items(trial, scratch.d_memory)):
                shift = splat(scratch.shifts[side])
                for k, d_address in zip(columns, d_addresses[side], strict=True):
                    d_row.add(k, trial.read_addresses[side].load(k) * (d_address - shift))


def transform_state(w: Record, trials: Records) -> None:
    """What equations 1 and 2 multiply the first item's state by."""
    for trial in trials:
        relations = w.relations[trial.cue]
        for relation in loop(relations.shape[0]):
            combine(trial.expected[relation], trial.states[0], relations[relation])
        combine(trial.hidden, trial.states[0], w.hidden_weight)


def transform_state_backward(w: Record, trials: Records) -> None:
    for trial in trials:
        relations, d_state = w.relations[trial.cue], trial.d_states[0]
        for units in tiles(d_state.shape[0], 12):
            sums = [[Register() for _ in units]]
            add_products(sums, w.hidden_weight, [trial.hidden], units)
            for relation in loop(relations.shape[0]):
                add_products(sums, relations[relation], [trial.expected[relation]], units)
            for first in range(0, len(units), 4):
                d_state.store_four(units[first], emit.totals([x.get() for x in sums[0][first : first + 4]]))
    for trial in trials:
        d_state, d_written = trial.d_states[0], trial.scratch.d_write_states[0]
        for k in vectors(d_state):
            d_state.add(k, d_written.load(k))


def relation_likelihood(trials: Records, sigma: Operand) -> None:
    """Equation 1, without the normalising constant, which Bayes' rule cancels."""

    def normalise(trial: Record, relation: emit.Index) -> Operand:
        expected, squares = trial.expected[relation], Register()
        inverse_length = splat(trial.inverse_lengths[relation])
        for k in vectors(expected):
            expected.store(k, part := expected.load(k) * inverse_length)
            miss = trial.states[1].load(k) - part
            squares.add_product(miss, miss)
        return squares.get()

    for trial in trials:
        for relations in tiles(trial.expected.shape[0], 2):
            squares = reduce_pair([products(trial.expected[a], trial.expected[a]) for a in relations])
            trial.inverse_lengths.store_pair(1 / emit.call("sqrt", squares), relations)
    for trial in trials:
        for relations in tiles(trial.expected.shape[0], 2):
            squares = reduce_pair([normalise(trial, a) for a in relations])
            trial.log_likelihood.store_pair(squares * (-0.5 / (sigma * sigma)), relations)


def relation_likelihood_backward(trials: Records, sigma: Operand, d_log_sigma: Register) -> None:
    """Also takes the gradient of the imagined state (equation 6) back through the chosen relation."""
    for trial in trials:
        other, scratch, by_sigma = trial.states[1], trial.scratch, Register()
        for k in vectors(scratch.d_scores):
            by_sigma.add(-2 * scratch.d_scores.load(k) * trial.log_likelihood.load(k))
        for k in vectors(other):
            d_other, d_imagined = Register(), scratch.d_write_states[1].load(k)
            for relation in emit.unrolled(trial.expected.shape[0]):
                strength = scratch.d_scores[relation] * (1 / (sigma * sigma))
                pull = (other.load(k) - trial.expected[relation].load(k)) * strength
                scratch.d_expected[relation].store(k, pull)
                d_other.set(d_other.get() - pull)
            trial.d_states[1].store(k, d_other.get())
            scratch.d_expected[trial.choice].add(k, d_imagined)
            by_sigma.add((trial.imagined.load(k) - trial.expected[trial.choice].load(k)) * d_imagined)
        d_log_sigma.add(by_sigma.get())
    for trial in trials:
        for relations in tiles(trial.expected.shape[0], 2):
            sums = [products(trial.expected[a], trial.scratch.d_expected[a]) for a in relations]
            trial.scratch.along.store_pair(reduce_pair(sums), relations)
    for trial in trials:
        scratch = trial.scratch
        for relation in loop(trial.expected.shape[0]):
            expected, d_expected = trial.expected[relation], scratch.d_expected[relation]
            along, inverse_length = splat(scratch.along[relation]), splat(trial.inverse_lengths[relation])
            for k in vectors(expected):
                expected.store(k, (d_expected.load(k) - along * expected.load(k)) * inverse_length)


def prior_logits(w: Record, trials: Records) -> None:
    """Equation 2, up to its softmax and the output's bias."""
    for trial in trials:
        hidden = trial.hidden
        for k in vectors(hidden):
            power, rest = emit.split_exponent(
                emit.minimum(splat(88), 0 - hidden.load(k) - w.hidden_bias.load(k))
            )
            trial.scratch.powers[0].store(k, power)
            hidden.store(k, rest)
    for trial in trials:
        hidden = trial.hidden
        for columns in vectors_to_the_last(hidden, 4):
            for k in columns:
                part = emit.finish_exp(trial.scratch.powers[0].load(k), hidden.load(k))
                # Padding units would sit at 0.5, and learn like real ones.
                hidden.store(k, with_padding(hidden, k, 1 / (1 + part), 0))
    for trial in trials:
        for relations in tiles(w.output_weight.shape[1], 4):
            project([trial.beliefs[PRIOR]], w.output_weight[trial.cue], [trial.hidden], relations)


def prior_logits_backward(w: Record, dw: Record, trials: Records) -> None:
    for trial in trials:
        hidden, d_logits, cue = trial.hidden, trial.scratch.d_logits, trial.cue
        for k in vectors(d_logits):
            dw.output_bias[cue].add(k, d_logits.load(k))
        for k in vectors(hidden):
            activity, d_activity = hidden.load(k), Register()
            for relation in emit.unrolled(d_logits.shape[0]):
                d_logit = splat(d_logits[relation])
                dw.output_weight[cue][relation].add(k, d_logit * activity)
                d_activity.add(d_logit * w.output_weight[cue][relation].load(k))
            hidden.store(k, d_input := d_activity.get() * activity * (1 - activity))
            dw.hidden_bias.add(k, d_input)


def decide(w: Record, trials: Records) -> None:
    """Bayes' rule, and equation 5's sample."""
    for trial in trials:
        prior, posterior = trial.beliefs.pair()
        for k in vectors(prior):
            prior.store(k, logits := prior.load(k) + w.output_bias[trial.cue].load(k))
            posterior.store(k, logits + trial.log_likelihood.load(k))
    softmax_pairs(trials, "beliefs")
    for trial in trials:
        choice, cumulative = Register(0, INTEGER), Register(0, emit.FLOAT)
        for earlier in loop(trial.beliefs.shape[1] - 1):
            cumulative.add(trial.beliefs[POSTERIOR][earlier])
            choice.add(emit.where(cumulative.get(), "<=", trial.uniform[0]))
        trial.choice, trial.reward = choice.get(), emit.where(choice.get(), "==", trial.answer)


def loss(trial: Record, prior_weight: Operand) -> Operand:
    """Equations 8 and 9."""
    by_prior, by_posterior = (trial.reward - belief[trial.choice] for belief in trial.beliefs.pair())
    return by_posterior * by_posterior + prior_weight * (by_prior * by_prior)


def loss_backward(trials: Records, prior_weight: Operand) -> None:
    """Through both softmaxes, to the posterior's scores and the prior's logits."""
    for trial in trials:
        (prior, posterior), choice, scratch = trial.beliefs.pair(), trial.choice, trial.scratch
        by_posterior = 2 * (posterior[choice] - trial.reward) * posterior[choice]
        by_prior = 2 * prior_weight * (prior[choice] - trial.reward) * prior[choice]
        for k in vectors(prior):
            is_chosen = emit.where(emit.vector(range(LANES)), "==", choice - k * LANES)
            d_scores = by_posterior * (is_chosen - posterior.load(k))
            d_logits = d_scores + by_prior * (is_chosen - prior.load(k))
            scratch.d_scores.store(k, d_scores)
            scratch.d_logits.store(k, d_logits)


def imagine(trials: Records, sigma: Operand) -> None:
    """Equation 6."""
    for trial in trials:
        imagined, expected = trial.imagined, trial.expected[trial.choice]
        for k in vectors(imagined):
            imagined.store(k, expected.load(k) + sigma * imagined.load(k))


def bind(w: Record, trials: Records, rate: Operand, n_items: int) -> None:
    """Equations 3 and 7. Both recalls see the memory from before the update."""
    for columns in even_tiles(w.keys.n_vectors, 5):
        for trial in trials:
            logits = combine_pair([trial.states[0], trial.imagined], w.keys, columns)
            for address, parts in zip(trial.write_addresses.pair(), logits, strict=True):
                for k, part in zip(columns, parts, strict=True):
                    address.store(k, part)
    softmax_pairs(trials, "write_addresses")
    for items in tiles(n_items, 4):  # rows are updated while they are still in the cache
        for trial in trials:
            project(trial.recalled.pair(), trial.domain.memory, trial.write_addresses.pair(), items)
        for trial in trials:
            recalled = trial.recalled.pair()
            for side, overlaps in enumerate(_rows_of_items(trial, trial.domain.gram)):
                miss = overlaps.load_four(items[0]) - recalled[side].load_four(items[0])
                trial.errors[side].store_four(items[0], rate * miss)
        for trial in trials:
            add_outer_pair(trial.domain.memory, trial.errors.pair(), trial.write_addresses.pair(), items)


def bind_backward(w: Record, trials: Records, rate: Operand) -> None:
    """Undoes the update as it goes, which is cheaper than keeping each trial's memory."""
    for trial in trials:
        scratch = trial.scratch
        for items in tiles(scratch.d_memory.shape[0], 4):
            project(scratch.d_recalled.pair(), scratch.d_memory, trial.write_addresses.pair(), items)
    for trial in trials:
        scratch = trial.scratch
        shifts = [Register(), Register()]  # address · d_address, from its two terms' sums over the slots
        for side, (d_recalled, shift) in enumerate(zip(scratch.d_recalled.pair(), shifts, strict=True)):
            for k in vectors(d_recalled):
                d_error = d_recalled.load(k)
                d_recalled.store(k, (0 - rate) * d_error)
                shift.add(d_error * (trial.errors[side].load(k) - rate * trial.recalled[side].load(k)))
        scratch.shifts.store_pair(reduce_pair([shift.get() for shift in shifts]))
    for trial in trials:
        for columns in tiles(w.keys.n_vectors, 2):
            _unbind(trial, columns)
    for units in tiles(w.keys.shape[0], 4):
        for trial in trials:
            project(trial.scratch.d_write_states.pair(), w.keys, trial.write_addresses.pair(), units)


def _unbind(trial: Record, columns: list[emit.Index]) -> None:
    scratch, addresses = trial.scratch, trial.write_addresses.pair()
    parts = [[address.load(k) for address in addresses] for k in columns]
    sums = [[Register(), Register()] for _ in columns]
    # One column alone would wait for its sums, so it keeps its two terms apart.
    other_sums = sums if len(columns) > 1 else [[Register(), Register()]]
    for item in loop(scratch.memory.shape[0]):
        row, d_row = scratch.memory[item], scratch.d_memory[item]
        errors, d_recalled = (
            [splat(x[side][item]) for side in range(2)] for x in (trial.errors, scratch.d_recalled)
        )
        for place, (k, (first, second)) in enumerate(zip(columns, parts, strict=True)):
            before, d_after = row.load(k) - errors[0] * first - errors[1] * second, d_row.load(k)
            for side in range(2):
                sums[place][side].add(errors[side] * d_after)
                other_sums[place][side].add(d_recalled[side] * before)
            row.store(k, before)
            d_row.store(k, d_after + d_recalled[0] * first + d_recalled[1] * second)
    for place, k in enumerate(columns):
        for side, address in enumerate(addresses):
            d_address = sums[place][side].get()
            if other_sums is not sums:
                d_address += other_sums[place][side].get()
            address.store(k, parts[place][side] * (d_address - scratch.shifts[side]))


def add_matrix_gradients(dw: Record, trials: Records) -> None:
    """Left until many trials have gone backward, when each is one matrix product."""

    def reads(trial: Record) -> list[tuple[Array, Array]]:
        return [(trial.d_states[side], trial.read_addresses[side]) for side in range(2)]

    def writes(trial: Record) -> list[tuple[Array, Array]]:
        return [(trial.states[0], trial.write_addresses[0]), (trial.imagined, trial.write_addresses[1])]

    def moves(relation: emit.Index, trial: Record) -> list[tuple[Array, Array]]:
        return [(trial.states[0], trial.expected[relation])]

    add_outers(dw.keys, (trials, reads), (trials.having("reward", 1), writes))
    add_outers(dw.hidden_weight, (trials, lambda trial: [(trial.states[0], trial.hidden)]))
    for cue in loop(dw.relations.shape[0]):
        cued = trials.having("cue", cue)
        for relation in loop(dw.relations.shape[1]):
            add_outers(dw.relations[cue][relation], (cued, partial(moves, relation)))
