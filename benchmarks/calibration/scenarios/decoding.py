"""Decoding.

All rows use the default ridge and 99 permutations. Unless a row says otherwise, a subject has 3 runs of 24
observations, two classes in a random order, and 8 units with noise of SD 1; a group has 6 subjects. "Blocks"
are stretches of 6 observations of one class. Vectors have 3 dimensions, and time courses 4 steps.

Where runs have one order, there are 4, and a ramp with half the noise's SD repeats in each. Shared stimuli
are 72 random patterns with arbitrary classes, seen by 8 subjects with noise of SD 0.5. Stimuli that are
repeated in each run are random patterns of SD 1 over 40 units.
"""

from functools import partial
from typing import Any

import numpy as np

import cogmap
from benchmarks.calibration import Scenario, covering
from benchmarks.calibration.scenarios._decoding_studies import (
    DRIFTS,
    few_blocks,
    in_sequence,
    lost_trials,
    one_order,
    place_cells,
    repeated,
    stimuli,
    study,
    walks,
)

ONE, GROUP = "one subject", "group"


def _p(table_row: Any, seed: int, **options: Any) -> float:
    return table_row(seed, **options)["p"]


def _designs() -> list[Scenario]:
    decode, named, vectors = "`decode`", "`decode`, `items`", "`decode_vectors`"
    same, shared = "one order in all runs", "shared stimuli in own orders"
    one, group = partial(one_order, n_subjects=1), partial(one_order, n_subjects=6)
    seen, drifting = partial(_p, stimuli), "independent random walks"
    return [
        Scenario(decode, ONE, f"{same}, with a ramp", one),
        Scenario(decode, GROUP, f"{same}, with a ramp", group),
        Scenario(decode, GROUP, shared, seen),
        Scenario(decode, GROUP, f"{shared}, mixed into 200 units of their own", partial(seen, own_units=200)),
        Scenario(
            named,
            GROUP,
            f"{shared}, mixed into 40 units of their own",
            partial(seen, named=True, own_units=40),
        ),
        Scenario(named, GROUP, shared, partial(seen, named=True)),
        Scenario(named, GROUP, f"{shared}, repeated in every run", partial(seen, named=True, repeats=True)),
        *(
            Scenario(decode, ONE, f"{same} ({order}), with a ramp", partial(one, order=order), "null")
            for order in ("two blocks", "8 classes, once each")
        ),
        *(
            Scenario(
                name,
                ONE,
                f"{same}, with a ramp and {n} trials lost",
                partial(lost_trials, n_lost=n, analysis=analysis),
                "null",
            )
            for name, analysis in ((decode, cogmap.decode), (vectors, cogmap.decode_vectors))
            for n in (3, 8)
        ),
        Scenario(vectors, ONE, f"{drifting}, no runs", partial(walks, n_runs=1), "null"),
        Scenario(vectors, ONE, f"{drifting} in 4 runs", partial(walks, n_runs=4), "null"),
        Scenario(
            vectors,
            ONE,
            f"{drifting} in 4 runs, under white noise",
            partial(walks, n_runs=4, noise=2),
            "null",
        ),
        Scenario(
            decode,
            ONE,
            f"{drifting} in 4 runs, classes by the median",
            partial(walks, n_runs=4, classes=True),
            "null",
        ),
        Scenario(decode, GROUP, shared, covering(stimuli, 0.5), "coverage"),
        Scenario(named, GROUP, shared, covering(partial(stimuli, named=True), 0.5), "coverage"),
        Scenario(decode, ONE, f"{same}, class patterns of SD 0.2", partial(one, ramp=0, effect=0.2), "power"),
        Scenario(
            decode,
            ONE,
            f"{same} (8 classes, once each), class patterns of SD 0.5",
            partial(one, order="8 classes, once each", ramp=0, effect=0.5),
            "power",
        ),
        Scenario(decode, GROUP, f"{shared}, class difference of SD 0.4", partial(seen, effect=0.4), "power"),
        Scenario(
            named,
            GROUP,
            f"{shared}, class difference of SD 0.4",
            partial(seen, named=True, effect=0.4),
            "power",
        ),
        Scenario(decode, GROUP, f"{shared}, repeated in every run", partial(seen, repeats=True)),
        Scenario(decode, GROUP, f"{shared}, mixed into 40 units of their own", partial(seen, own_units=40)),
    ]


def _repeats() -> list[Scenario]:
    def row(data: str, kind: Any = "null", **how: Any) -> Scenario:
        test = "`decode_vectors`" if how.get("targets") == "vectors" else "`decode`"
        design = GROUP if "n_subjects" in how else ONE
        noise = f"noise of SD {how['noise']}" if how["noise"] else "identical rows"
        data = f"{how.get('n_items', 24)} stimuli repeated in each run, {data}, {noise}"
        return Scenario(test, design, data, partial(repeated, **how), kind)

    arbitrary, real = "arbitrary classes", "class difference of SD 1"
    return [
        *(row(arbitrary, noise=noise) for noise in (0, 0.5, 1, 1.5)),
        *(row(arbitrary, noise=noise, n_subjects=6) for noise in (1, 1.5)),
        *(row(f"{arbitrary}, 8 units", noise=noise, n_units=8) for noise in (0.5, 1)),
        *(row(f"{arbitrary}, 8 units", noise=noise, n_units=8, n_subjects=6) for noise in (1, 1.5)),
        row(arbitrary, noise=0.5, n_items=12),
        row("arbitrary vectors", noise=1, targets="vectors"),
        *(row(real, "strong", noise=noise, effect=1) for noise in (0, 1)),
        row(real, "strong", noise=1, effect=1, n_subjects=6),
        row("weights of SD 0.5", "strong", noise=1, effect=0.5, targets="vectors"),
        *(row("each its own class", "strong", noise=n, n_items=8, targets="stimuli") for n in (0, 1)),
    ]


def _sequences() -> list[Scenario]:
    cycle, blocks = np.arange(60) % 3, np.repeat([0, 1], 24)
    orders = {
        "3 classes in a cycle, no runs": (cycle, 1),
        "3 classes in a cycle, in 3 runs": (cycle[:12], 3),
        "alternating blocks in 3 runs": (np.arange(36) // 6 % 2, 3),
        "3 classes once in each of 12 runs": (cycle[:3], 12),
        "two blocks in 4 runs": (blocks[::2], 4),
        "two blocks, no runs": (blocks, 1),
    }
    cases: dict[str, dict[str, float]] = {
        "AR(0.8) noise": {"rho": 0.8},
        "a ramp of SD 0.25": {"ramp": 0.25},
        "a ramp of SD 2": {"ramp": 2},
        "an exponential drift of SD 0.5": {"decay": 0.5},
        "class patterns of SD 2": {"effect": 2},
    }
    rows = [
        Scenario(
            "`decode`",
            ONE,
            f"{design}, {case}",
            partial(in_sequence, order=order, n_runs=n_runs, **how),
            "strong" if "effect" in how else "null",
        )
        for design, (order, n_runs) in orders.items()
        for case, how in cases.items()
    ]
    for n_runs, where in ((1, "no runs"), (4, "in 4 runs")):
        walk, test = partial(place_cells, n_runs=n_runs), "`decode_vectors`"
        rows.append(Scenario(test, ONE, f"place cells along a walk, {where}", walk, "strong"))
        rows.append(
            Scenario(test, ONE, f"place cells of another walk, {where}", partial(walk, unrelated=True))
        )
    return rows


def _few_blocks() -> list[Scenario]:
    def row(n_blocks: int, length: int, drift: str, sd: float, effect: float = 0, n: int = 1) -> Scenario:
        data = f"{n_blocks} blocks of {length} in each run, {drift} of SD {sd}"
        data += f", class difference of SD {effect}" * bool(effect)
        how: dict[str, Any] = {"n_blocks": n_blocks, "length": length, "drift": drift, "sd": sd}
        run = partial(few_blocks, effect=effect, n_subjects=n, **how)
        return Scenario("`decode`", ONE if n == 1 else GROUP, data, run, "strong" if effect else "null")

    ramp, decay, bend = DRIFTS
    return [
        *(row(2, 50, ramp, sd) for sd in (0.1, 1)),
        row(3, 25, decay, 1),
        *(row(4, 25, bend, sd) for sd in (0.5, 2)),
        row(6, 20, decay, 2),
        row(4, 8, bend, 1, n=6),
        row(2, 50, ramp, 0, effect=2),
        row(6, 20, ramp, 1, effect=2),
    ]


def _rows() -> list[Scenario]:
    rows = []

    def add(
        analysis: Any, designs: list[str], data: str, kind: Any = "null", label: str = "", **how: Any
    ) -> None:
        for design in designs:
            run: Any = partial(study, analysis=analysis, n_subjects=1 if design == ONE else 6, **how)
            run = covering(partial(run, column=None)) if kind == "coverage" else run
            rows.append(Scenario(f"`{analysis.__name__}`{label}", design, data, run, kind))

    both, decode, vectors, over_time = (
        [ONE, GROUP],
        cogmap.decode,
        cogmap.decode_vectors,
        cogmap.decode_over_time,
    )
    blocks: dict[str, Any] = {"targets": "blocks", "rho": 0.9}
    varying: dict[str, Any] = {"effect": 1.0, "second_set": "flipped"}
    in_blocks, around_zero = "blocks, AR(0.9) noise", "effects vary around zero"
    one_map, any_step = "subjects share one map, unrelated to the classes", ", any `p_corrected`"
    add(
        decode,
        both,
        "unbalanced classes that differ by run, run offsets of SD 3",
        targets="unbalanced",
        offsets=3.0,
    )
    add(decode, both, in_blocks, **blocks)
    add(decode, [ONE], f"{in_blocks}, no runs", with_runs=False, **blocks)
    add(
        decode,
        both,
        "unbalanced classes, no runs",
        label=', `cv=4`, `permutation="shuffle"`',
        targets="unbalanced",
        with_runs=False,
        cv=4,
        permutation="shuffle",
    )
    add(
        decode,
        [ONE],
        "the two sets carry unrelated codes",
        label=", `test`",
        effect=1.0,
        second_set="unrelated",
    )
    add(decode, [GROUP], around_zero, label=", `test`", **varying)
    add(decode, [GROUP], one_map, shared=True)
    add(
        vectors,
        both,
        "AR(0.9) targets and noise, run offsets of SD 3",
        targets="smooth vectors",
        rho=0.9,
        offsets=3.0,
    )
    add(over_time, both, in_blocks, label=any_step, column="p_corrected", **blocks)

    add(decode, both, in_blocks, "coverage", **blocks)
    add(decode, [GROUP], "class difference of SD 0.4 per unit", "coverage", effect=0.4)
    add(decode, [GROUP], one_map, "coverage", shared=True)
    add(vectors, both, "weights of SD 0.15", "coverage", targets="vectors", effect=0.15)
    add(decode, both, "class difference of SD 0.4 per unit", "power", effect=0.4)
    add(vectors, both, "weights of SD 0.15", "power", targets="vectors", effect=0.15)
    add(
        over_time,
        both,
        "class difference of SD 0.4 per unit",
        "power",
        any_step,
        effect=0.4,
        column="p_corrected",
    )

    add(decode, [ONE], in_blocks, "misuse", ', `permutation="shuffle"`', permutation="shuffle", **blocks)
    add(decode, [GROUP], around_zero, "misuse", ", `test`, `p_fixed`", column="p_fixed", **varying)
    add(decode, [GROUP], one_map, "misuse", ", `p_subjects`", shared=True, column="p_subjects")
    return rows


SCENARIOS = _rows() + _designs() + _repeats() + _sequences() + _few_blocks()
