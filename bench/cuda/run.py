"""Checks and times a bundle from `cargo xtask bench --bundle DIR` on an NVIDIA GPU.

It needs Python 3.11, NumPy, CuPy and PyTorch. The exit status is 1 if any plan fails or is wrong.
"""

import argparse
import json
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import figures
import numpy as np
from formulas import FORMULAS, Scalars
from plans import Arrays, Plan, Wrong, compare, load, overlay

BUNDLE = Path(__file__).resolve().parent


@dataclass
class Case:
    """An entry of `cases.json`."""

    name: str
    exact: bool
    # The bytes that the fused plan moves at full size. A hazard is not timed, and has none.
    moved: int | None

    def plans(self, size: str) -> dict[str, Plan]:
        folder = BUNDLE / "plans" / self.name / size
        rivals = {figures.PLAIN: "unfused", figures.HAND: "hand", figures.KFUSE: "fused"}
        plans = {who: Plan(folder / it) for who, it in rivals.items() if (folder / it).exists()}
        for plan in plans.values():
            plan.check_arguments()
        return plans

    def saved(self, which: str) -> Arrays:
        """The small size's `inputs`, or the results `expected` from kfuse's host device."""
        arrays = load(BUNDLE / "plans" / self.name / "small" / which)
        if not arrays:
            raise Wrong(f"the bundle has no {which}")
        return arrays


def scalars(plan: Plan) -> Scalars:
    return {name: float(value.item()) for name, value in plan.scalars.items()}


def inputs(plans: dict[str, Plan], given: Arrays) -> Arrays:
    for plan in plans.values():
        given = given | plan.inputs(given)
    return given


def check_without_gpu(case: Case) -> None:
    plan = case.plans("small")[figures.PLAIN]
    data, expected = case.saved("inputs"), case.saved("expected")
    if case.moved is not None:
        case.plans("full")
        changed = FORMULAS[case.name](np, {it: data[it] for it in plan.kept()}, scalars(plan))
        compare("the formula", overlay(data, changed), expected)


def check(case: Case) -> None:
    from gpu import Buffers

    plans, expected = case.plans("small"), case.saved("expected")
    buffers = Buffers(inputs(plans, case.saved("inputs")))
    for who, plan in plans.items():
        compare(who, buffers.results(buffers.bind(plan), list(expected)), expected, case.exact)


def measure(case: Case, rounds: int, rows: list[figures.Row]) -> None:
    import gpu

    plans = case.plans("full")
    plain = plans[figures.PLAIN]
    buffers, kept = gpu.Buffers(inputs(plans, {})), plain.kept()
    works = {who: buffers.bind(plan) for who, plan in plans.items()}
    expected = buffers.results(works[figures.PLAIN], kept)
    works[figures.GRAPH] = gpu.graph(works[figures.PLAIN])
    for who, work in works.items():
        compare(who, buffers.results(work, kept), expected)

    data = {name: buffers.data[name] for name in kept}
    try:
        compiled = gpu.compile_formula(FORMULAS[case.name], data, scalars(plain))
        changed = {name: tensor.cpu().numpy() for name, tensor in compiled().items()}
    except (RuntimeError, ImportError) as error:
        # It needs Triton and a C compiler, which the other rivals do not.
        print(f"note   {case.name}: no {figures.TORCH}: {error!r}", file=sys.stderr)
    else:
        compare(figures.TORCH, overlay(data, changed), expected)
        works[figures.TORCH] = compiled
    works[figures.COPY] = gpu.copy

    laps: dict[str, list[float]] = {who: [] for who in works}
    order = random.Random(1)
    for _ in range(rounds):
        for who in order.sample(list(works), len(works)):
            laps[who].append(gpu.time(works[who]))
    rows.append(figures.Row(case.name, case.moved or 0, 2 * gpu.COPY_BYTES, laps))


def holds(name: str, action: Callable[[], None]) -> bool:
    try:
        action()
    except Wrong as wrong:
        print(f"WRONG  {name}: {wrong}", file=sys.stderr)
        return False
    except RuntimeError as error:
        # CuPy's errors are of this kind. One plan's must not cost the table of the others.
        print(f"FAILED {name}: {error!r}", file=sys.stderr)
        return False
    print(f"ok     {name}", file=sys.stderr)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="starts of the plans' names")
    parser.add_argument("--rounds", type=int, default=101, help="how often to time each")
    parser.add_argument(
        "--no-gpu",
        action="store_true",
        help="only check the arguments against the PTX, and the formulas with NumPy 2",
    )
    args = parser.parse_args()
    listed = json.loads((BUNDLE / "cases.json").read_text(encoding="utf-8"))
    cases = [Case(**it) for it in listed if it["name"].startswith(tuple(args.names))]
    if not cases or args.rounds < 1:
        parser.error("--rounds must be at least 1" if cases else "no plan has such a name")

    first_step = check_without_gpu if args.no_gpu else check
    right = [case for case in cases if holds(case.name, partial(first_step, case))]
    wrong = len(cases) - len(right)
    rows: list[figures.Row] = []
    for case in right:
        if case.moved is not None and not args.no_gpu:
            action = partial(measure, case, args.rounds, rows)
            wrong += not holds(f"{case.name} at full size", action)
    if rows:
        import gpu

        print(figures.table(gpu.NAME, rows), end="\n\n")
    print(f"{len(cases) - wrong} of {len(cases)} plans hold" + " without a GPU" * args.no_gpu)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
