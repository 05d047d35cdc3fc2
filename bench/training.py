"""Wall time of a PyTorch training step. A host's speed drifts, so the runs take short turns."""

import contextlib
import functools
import itertools
import math
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tools import GPUVET, PEER, PLAIN, TRACE, Bench, BenchError, NoGpuError, print_table

WARM_UP_STEPS = 5
Ask = Callable[[str], list[str]]
Turns = list[list[str]]


@dataclass
class Plan:
    """For each tool, its processes and its turns; and the steps in a turn."""

    tools: dict[str, tuple[int, int]]
    steps: int
    untimed_steps: int = 0


CHECKED = Plan({PLAIN: (5, 30), GPUVET: (5, 30), PEER: (1, 2)}, 10)
# A trace costs little more than two plain processes differ by, so it takes many pairs of them.
# In its first step a process also spends the timers that it saved up while the others had a turn.
PAIRS, ROUNDS = 10, 6
TRACED = Plan({PLAIN: (PAIRS, 160), TRACE: (PAIRS, 160)}, steps=5, untimed_steps=1)


def at_once(jobs: list[Callable[[], object]]) -> None:
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: job(), jobs))


def take_turns(asks: dict[str, list[Ask]], plan: Plan, kind: str) -> dict[str, Turns]:
    """Each tool's answer for each turn. Its processes differ in speed, so they take turns too."""
    everyone = list(itertools.chain(*asks.values()))
    at_once([functools.partial(ask, f"{kind} {WARM_UP_STEPS} 0") for ask in everyone])
    question = f"{kind} {plan.steps} {plan.untimed_steps}"
    answers: dict[str, Turns] = {tool: [] for tool in asks}
    for turn in range(plan.tools[PLAIN][1]):
        for tool in list(asks)[:: -1 if turn % 2 else 1]:
            processes, turns = plan.tools[tool]
            if turn < turns:
                answers[tool].append(asks[tool][turn % processes](question))
    return answers


def play_round(bench: Bench, plan: Plan, attention: list[str]) -> dict[str, dict[str, Turns]]:
    """Starts the plan's processes, and gives their answers for each kind of attention."""
    asks: dict[str, list[Ask]] = {tool: [] for tool in bench.among(plan.tools)}
    ends: list[Callable[[], object]] = []
    with contextlib.ExitStack() as stack:
        for tool, processes in asks.items():
            for _ in range(plan.tools[tool][0]):
                own = stack.enter_context(contextlib.ExitStack())
                processes.append(own.enter_context(bench.talk(tool, "transformer.py")))
                ends.append(own.close)
        kinds = {kind: take_turns(asks, plan, kind) for kind in attention}
        at_once(ends)  # each takes seconds
    # Fused attention adds in any order, so its losses differ from run to run.
    losses = {tool: [loss for _, loss in turns] for tool, turns in kinds["unfused"].items()}
    for tool in losses.keys() - {PEER}:
        if losses[tool] != losses[PLAIN]:
            raise BenchError(f"the losses under {tool} differ from a plain run's")
    return kinds


@contextlib.contextmanager
def unless_missing() -> Iterator[None]:
    try:
        yield
    except NoGpuError as error:
        print(f"bench: PyTorch is left out: {error}", file=sys.stderr)


def ratios_of(turns: Turns, plain: Turns) -> list[float]:
    return [float(own[0]) / float(base[0]) for own, base in zip(turns, plain, strict=False)]


def median_time(turns: Turns) -> str:
    return f"{statistics.median(float(turn[0]) for turn in turns):.1f}"


def compare_turns(turns: Turns, plain: Turns) -> list[str]:
    """The median time, and the quartiles of the turns' ratios."""
    low, middle, high = statistics.quantiles(ratios_of(turns, plain), method="inclusive")
    return [median_time(turns), f"{middle:.3f}", f"{low:.2f} to {high:.2f}"]


def bench_checked(bench: Bench) -> None:
    with unless_missing():
        kinds = play_round(bench, CHECKED, ["fused", "unfused"])
        print_table(
            f"A PyTorch training step on {bench.device}",
            ["Attention", "Run", "Step (ms)", "Times plain", "Middle half of the turns"],
            [
                [kind, tool, *compare_turns(turns, answers[PLAIN])]
                for kind, answers in kinds.items()
                for tool, turns in answers.items()
            ],
        )


def bench_traced(bench: Bench) -> None:
    """The turns of one pair of processes are not independent, so each pair counts once."""
    with unless_missing():
        rounds = [play_round(bench, TRACED, ["unfused"])["unfused"] for _ in range(ROUNDS)]
        pairs = [
            statistics.median(ratios_of(answers[TRACE], answers[PLAIN])[pair::PAIRS])
            for answers in rounds
            for pair in range(PAIRS)
        ]
        mean, margin = statistics.mean(pairs), 2 * statistics.stdev(pairs) / math.sqrt(len(pairs))
        times = [
            median_time([turn for answers in rounds for turn in answers[tool]])
            for tool in (PLAIN, TRACE)
        ]
        print_table(
            f"A traced PyTorch training step on {bench.device}",
            ["Attention", "Plain (ms)", "Traced (ms)", "Times plain", "95% interval"],
            [["unfused", *times, f"{mean:.3f}", f"{mean - margin:.3f} to {mean + margin:.3f}"]],
        )
