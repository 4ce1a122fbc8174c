"""Time the variants in rounds, and pick each kernel's winner.

Noise only ever adds time, so a launch counts with the least that it took in any run. Variants take
turns, so that a busy spell hits all alike, and those far behind drop out after each round. A winner
must be clearly ahead of the default build, and stay ahead when the winners are built together.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from polylift.diagnostics import CompileError
from polylift.driver.device_job import KernelReport
from polylift.driver.options import Options
from polylift.driver.tuner import variants
from polylift.driver.tuner.agreement import changed_kernels, disagreement
from polylift.driver.tuner.runs import Run, Runner
from polylift.driver.tuner.variants import Variant
from polylift.driver.tuning import Choice, Entry, Tuning

Progress = Callable[[str, int, int], None]  # what is being done, the steps finished, all steps

_MARGIN = 0.97  # of the default's time, that a winner must be under
_FAR_BEHIND = (3.0, 1.3)  # times the leader's, after the first round and after later ones
_CHEAP_SECONDS = 1.0  # a program this short is not judged by one run
_PATIENCE = 20  # times the default build's run, after which a variant's is stopped
_REFERENCE_RUNS = 2  # before the rounds, which add one each


@dataclass
class Trial:
    """One kernel in one variant."""

    choice: Choice
    times: list[list[int]] = field(default_factory=list)  # of each launch, in each run
    rejected: str = ""

    @property
    def seconds(self) -> float:
        """A first launch pays for cold caches and compilation, so it counts only among few."""
        counts = {len(each) for each in self.times}
        start = min(counts) > 4
        if len(counts) > 1:
            return min(sum(each[start:]) for each in self.times) / 1e9
        return sum(list(map(min, zip(*self.times, strict=True)))[start:]) / 1e9

    @property
    def typical_seconds(self) -> float:
        return median(Trial(self.choice, [each]).seconds for each in self.times)

    def latest(self, runs: int) -> Trial:
        return Trial(self.choice, self.times[-runs:])

    def beats(self, default: Trial) -> bool:
        """Against the runs made beside its own: more runs would give a lower least time."""
        default = default.latest(len(self.times))
        ahead = self.seconds < _MARGIN * default.seconds
        return ahead and self.typical_seconds < _MARGIN * default.typical_seconds


@dataclass
class Outcome:
    """Of the kernels that share one symbol."""

    kernels: Sequence[KernelReport]
    trials: list[Trial]  # the default's first
    winner: Trial

    def entries(self, device: str, fixed: Choice) -> Iterable[Entry]:
        choice = replace(self.winner.choice, **fixed.made())
        seconds = [float(f"{each.seconds:.4g}") for each in (self.winner, self.trials[0])]
        for kernel in self.kernels:
            source = Path(kernel.location.file).name
            yield Entry(kernel.name, device, kernel.digest, choice, source, *seconds)


class Search:
    def __init__(self, options: Options, device: str, rounds: int, progress: Progress) -> None:
        self._options, self._device, self._rounds = options, device, rounds
        self._progress, self._fixed = progress, options.settings.tuning.fixed
        self._references: list[Run] = []
        self._outcomes: dict[str, Outcome] = {}
        self.default = variants.build(options, Choice(), Tuning(self._fixed))
        if not self.default.kernels:
            raise CompileError.at(None, "the sources have no kernels to tune")

    def run(self, runner: Runner) -> list[Outcome]:
        """For the kernels that the program launches."""
        for done in range(_REFERENCE_RUNS):
            self._progress("running the program", done, _REFERENCE_RUNS)
            self._run_default(runner)
        if not self._outcomes:
            raise CompileError.at(None, "the program launched none of its kernels")
        built = self._build_all()
        for number in range(self._rounds):
            built = [each for each in built if self._live(each)]
            for done, variant in enumerate(built):
                self._progress(f"timing, round {number + 1} of {self._rounds}", done, len(built))
                self._time(runner, variant)
            self._run_default(runner)
            is_cheap = min(each.seconds for each in self._references) < _CHEAP_SECONDS
            if number + 1 < self._rounds and (number or not is_cheap):
                self._drop_slow(_FAR_BEHIND[number > 0], number + 1)
        for outcome in self._outcomes.values():
            default, *others = outcome.trials
            ahead = [each for each in others if not each.rejected and each.beats(default)]
            outcome.winner = min(ahead, key=lambda each: each.seconds, default=default)
        self._confirm(runner)
        return list(self._outcomes.values())

    def _run_default(self, runner: Runner) -> None:
        run = runner.run(self.default.program)
        if run.status != 0:
            said = "".join(f"\n{line}" for line in (run.output + run.errors).splitlines()[-10:])
            ending = (
                f"status {run.status}" if (run.status or 0) > 0 else f"signal {-(run.status or 0)}"
            )
            raise CompileError.at(None, f"the program ended with {ending} before any tuning{said}")
        for symbol, launches in run.kernels.items():
            if symbol in self.default.kernels and not self._references:
                trial = Trial(Choice())
                self._outcomes[symbol] = Outcome(self.default.kernels[symbol], [trial], trial)
            if outcome := self._outcomes.get(symbol):
                outcome.trials[0].times.append(launches.nanoseconds)
        self._references.append(run)

    def _build_all(self) -> list[Variant]:
        def build(choice: Choice) -> Variant:
            whole = replace(choice, **self._fixed.made())
            try:
                return variants.build(self._options, choice, Tuning(whole))
            except CompileError as error:  # the target may have no room for this variant
                reason = f"it does not build: {str(error).splitlines()[0]}"
                return Variant(choice, Path(), {}, dict.fromkeys(self.default.kernels, reason))

        choices, built = variants.candidates(self._options.settings), [self.default]
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            self._progress("building variants", 0, len(choices))
            for variant in pool.map(build, choices):
                variants.prune(variant, built)
                self._progress("building variants", len(built), len(choices))
                built.append(variant)
                for symbol, outcome in self._outcomes.items():
                    reason = variant.pruned.get(symbol, "")
                    outcome.trials.append(Trial(variant.choice, rejected=reason))
        finally:
            pool.shutdown(cancel_futures=True)
        return built[1:]

    def _live(self, variant: Variant) -> dict[str, Trial]:
        return {
            symbol: trial
            for symbol, outcome in self._outcomes.items()
            for trial in outcome.trials
            if trial.choice == variant.choice and not trial.rejected
        }

    def _run_checked(self, runner: Runner, variant: Variant) -> tuple[Run, dict[str, str]]:
        """The run, and the kernels that it rules out. A kernel that is to blame spares the rest."""
        limit = 10 + _PATIENCE * max(each.seconds for each in self._references)
        run = runner.run(variant.program, limit)
        changed = changed_kernels(run, self._references)
        faults = dict.fromkeys(changed, "its results differ")
        if problem := disagreement(run, self._references):
            usual = self._references[0].kernels
            for symbol in self._outcomes.keys() - changed:
                launches = run.kernels.get(symbol)
                if not (changed and launches and launches.effects == usual[symbol].effects != []):
                    faults[symbol] = problem
        return run, faults

    def _time(self, runner: Runner, variant: Variant) -> None:
        run, faults = self._run_checked(runner, variant)
        for symbol, trial in self._live(variant).items():
            launches = run.kernels.get(symbol)
            if symbol in faults or launches is None:
                trial.rejected = faults.get(symbol, "it was not launched")
            elif self._options.settings.gpu and not launches.any_coarsened:
                trial.rejected = "none of its launches fits these factors"
            else:
                trial.times.append(launches.nanoseconds)

    def _drop_slow(self, ratio: float, runs: int) -> None:
        for outcome in self._outcomes.values():
            live = [each for each in outcome.trials if not each.rejected]
            best = min(each.latest(runs).seconds for each in live)
            for trial in live[1:]:
                if trial.seconds > ratio * best:
                    trial.rejected = "too slow to time again"

    def _confirm(self, runner: Runner) -> None:
        """Fresh runs of the winners together: the best of many timings may have been luck."""
        won = {s: o for s, o in self._outcomes.items() if o.winner is not o.trials[0]}
        if not won:
            return
        self._progress("checking the winners together", 0, self._rounds)
        entries = (e for each in won.values() for e in each.entries(self._device, self._fixed))
        together = variants.build(self._options, Choice(), Tuning(self._fixed, "", tuple(entries)))
        fresh = {symbol: Trial(outcome.winner.choice) for symbol, outcome in won.items()}
        for done in range(self._rounds):
            self._progress("checking the winners together", done, self._rounds)
            run, faults = self._run_checked(runner, together)
            self._run_default(runner)
            for symbol, trial in fresh.items():
                if faults or symbol not in run.kernels:
                    trial.rejected = "the results differ when the winners run together"
                else:
                    trial.times.append(run.kernels[symbol].nanoseconds)
        for symbol, trial in fresh.items():
            outcome = won[symbol]
            if trial.rejected or not trial.beats(outcome.trials[0]):
                outcome.winner.rejected = trial.rejected or "its lead did not hold"
                outcome.winner = outcome.trials[0]
            else:
                outcome.winner.times += trial.times
