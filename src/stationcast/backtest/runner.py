"""Fitting and scoring the entries of a backtest, repeating nothing that has already finished."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from stationcast import __version__
from stationcast._util import cluster, outputs
from stationcast._util.clock import describe
from stationcast._util.fingerprint import fingerprint
from stationcast._util.progress import log, track
from stationcast.backtest.cache import Costs, FitCache
from stationcast.backtest.plan import Backtest, Entry
from stationcast.backtest.resources import ResourceMonitor
from stationcast.errors import StationcastError
from stationcast.models.base import Model
from stationcast.models.forecaster import Forecaster
from stationcast.replay.replay import Batch, Replay
from stationcast.verification.cases import Scope
from stationcast.verification.sums import Scorer, ScoreSums
from stationcast.writers.forecasts import ForecastFile, named_columns


@dataclass(frozen=True, eq=False)
class ScoringPass:
    """Forecasting and scoring one period, with or without the held-out stations' observations."""

    scope: Scope
    observed: bool = True  # whether held-out stations' observations reach the model
    keep_forecasts: bool = False  # of the first seed


@dataclass(frozen=True, eq=False)
class Run:
    sums: ScoreSums
    costs: Costs
    forecasts: Path | None


@dataclass(frozen=True)
class Job:
    """One fit, and the entries that share it: a model, with or without adapters."""

    family: Sequence[Entry]
    seed: int

    @property
    def label(self) -> str:
        return self.family[0].base.label


@dataclass(eq=False)
class Runner:
    backtest: Backtest
    folder: Path | None  # keeps finished work
    runs: dict[tuple[Entry, ScoringPass], dict[int, Run]] = field(default_factory=lambda: defaultdict(dict))

    def __post_init__(self) -> None:
        replay = self.backtest.replay
        filled = None if replay.observed is replay.verifying else replay.observed.measured
        self._observations = cache(lambda: fingerprint(replay.sites, replay.verifying, filled))
        self._data = cache(lambda: fingerprint(self._observations(), replay.guidance))
        self._guidance: dict[int, str] = {}

    def run(self, entries: Sequence[Entry], passes: Sequence[ScoringPass], seeds: Sequence[int]) -> None:
        """Entries that differ only in their adapter share a fit. One that fails does not stop the others."""
        families = defaultdict(list)
        for entry in entries:
            families[entry.spec.name, entry.spec.options, entry.history].append(entry)
        jobs = [Job(family, seed) for family in families.values() for seed in seeds]
        failures: dict[str, str] = {}
        for job, failure in track(self._attempts(jobs, passes), "Models", len(jobs)):
            if failure is None or job.label in failures:
                continue
            if self.folder is None or len(families) == 1:
                raise failure
            log.warning("%s failed: %s", job.label, failure)
            failures[job.label] = f"{job.label} failed: {failure}"
        if failures:
            raise StationcastError(
                f"{' '.join(failures.values())} The other models' results are kept: run again with corrected "
                "--models and the same --out, and they will not be repeated."
            )

    def _attempts(
        self, jobs: Sequence[Job], passes: Sequence[ScoringPass]
    ) -> Iterator[tuple[Job, StationcastError | None]]:
        """Do the jobs, here or on the cluster. Yields each with its failure, if any."""
        workers = cluster.current()
        remote = [job for job in jobs if any(self._pending(job, passes).values())] if workers else []
        failed = set()
        for job in jobs:
            if job not in remote:
                failure = None if job.family[0] in failed else self._attempt(job, passes)
                failed |= {job.family[0]} if failure else set()
                yield job, failure
        if not (workers and remote):
            return
        folder = self.folder and self.folder.resolve()
        if folder:
            with outputs.reporting_failure(folder):
                folder.mkdir(parents=True, exist_ok=True)
        start = partial(Runner._on_worker, self.backtest.replan, self._data(), folder, passes)
        for job, (failure, runs) in zip(remote, workers.map(start, remote), strict=True):
            for (entry, position), run in runs.items():
                self.runs[entry, passes[position]][job.seed] = run
            yield job, failure
        for key, by_seed in self.runs.items():  # seeds done earlier were loaded first
            self.runs[key] = {seed: by_seed[seed] for seed in self.backtest.settings.seeds if seed in by_seed}

    @classmethod
    def _on_worker(
        cls, replan: Callable[[], Backtest], data: str, folder: Path | None, passes: Sequence[ScoringPass]
    ) -> Callable[[Job], tuple[StationcastError | None, dict[tuple[Entry, int], Run]]]:
        """Load the data once, for all of a worker's jobs. Passes go back by position, as these are copies."""
        if folder:
            cluster.check_shared(folder)
        runner = None
        with suppress(OSError, StationcastError):
            runner = cls(replan(), folder)
        if runner is None or runner._data() != data:
            raise StationcastError(
                "A worker does not see the same dataset. Put it on a file system that all machines have at "
                "the same path, and leave it unchanged during the run."
            )

        def do(job: Job) -> tuple[StationcastError | None, dict[tuple[Entry, int], Run]]:
            runner.runs.clear()
            failure = runner._attempt(job, passes)
            done = {(entry, passes.index(scoring)): runs for (entry, scoring), runs in runner.runs.items()}
            return failure, {key: runs[job.seed] for key, runs in done.items() if runs}

        return do

    def _attempt(self, job: Job, passes: Sequence[ScoringPass]) -> StationcastError | None:
        try:
            with outputs.reporting_failure(self.folder) if self.folder else nullcontext():
                self._run_job(job, passes)
        except outputs.WriteError:
            raise
        except StationcastError as error:
            return error
        return None

    def _pending(self, job: Job, passes: Sequence[ScoringPass]) -> dict[ScoringPass, list[Entry]]:
        """Load from the cache what is finished, and return the rest."""
        fit_cache = self._fit_cache(job.family[0], self.backtest.replay_for(job.family[0]), job.seed)
        return {
            scoring: [
                entry for entry in job.family if not self._load_cached(fit_cache, entry, scoring, job.seed)
            ]
            for scoring in passes
        }

    def _run_job(self, job: Job, passes: Sequence[ScoringPass]) -> None:
        replay, seed = self.backtest.replay_for(job.family[0]), job.seed
        fit_cache, pending = self._fit_cache(job.family[0], replay, seed), self._pending(job, passes)
        needed = dict.fromkeys(entry for entries in pending.values() for entry in entries)
        name = job.label + (f", seed {seed}" if len(self.backtest.settings.seeds) > 1 else "")
        if not needed:
            log.info("%s: already done.", name)
            return
        with ResourceMonitor() as monitor:
            base, fitted = self._fit(list(needed), replay, seed, fit_cache)
            for scoring, entries in pending.items():
                if entries:
                    self._score(
                        base, {entry: fitted[entry] for entry in entries}, replay, scoring, seed, fit_cache
                    )
        summary = fitted[next(iter(needed))][1]["summary"]
        log.info("%s: %.1f s%s", name, monitor.seconds, f"; {summary}" if summary else ".")

    def _fit_cache(self, entry: Entry, replay: Replay, seed: int) -> FitCache | None:
        if self.folder is None:
            return None
        backtest, cells = self.backtest, replay.task.cells
        if cells not in self._guidance:
            self._guidance[cells] = fingerprint(replay.guidance)
        data = (self._observations(), self._guidance[cells], replay.task, backtest.split, backtest.held_out)
        settings = (backtest.settings.seconds, backtest.settings.protocol.complete_windows, seed)
        key = fingerprint(__version__, data, settings, entry.spec.options)
        return FitCache(self.folder / f"{entry.spec.name}.{key}")

    def _key(self, entry: Entry, scoring: ScoringPass) -> str:
        silence = self.backtest.silence(scoring.observed)
        return fingerprint(entry.spec.adapter, scoring.scope.issues, self.backtest.settings.levels, silence)

    def _forecasts(
        self, fit_cache: FitCache | None, entry: Entry, scoring: ScoringPass, seed: int
    ) -> Path | None:
        wanted = scoring.keep_forecasts and seed == self.backtest.settings.seeds[0]
        return fit_cache.forecasts(self._key(entry, scoring)) if fit_cache and wanted else None

    def _load_cached(self, fit_cache: FitCache | None, entry: Entry, scoring: ScoringPass, seed: int) -> bool:
        forecasts = self._forecasts(fit_cache, entry, scoring, seed)
        found = fit_cache and fit_cache.find_scores(self._key(entry, scoring))
        if found and (forecasts is None or forecasts.is_file()):
            self.runs[entry, scoring][seed] = Run(*found, forecasts)
        return seed in self.runs[entry, scoring]

    def _fit(
        self, entries: Sequence[Entry], replay: Replay, seed: int, fit_cache: FitCache | None
    ) -> tuple[Model, dict[Entry, tuple[Forecaster, Costs]]]:
        spec = entries[0].spec.base
        training = self.backtest.training(replay, seed, fit_cache.checkpoints if fit_cache else None)
        if found := fit_cache and fit_cache.find_fit():
            base, costs = found
        else:
            with ResourceMonitor() as monitor:
                base = Forecaster.fit(spec, training)
            costs = _costs_of(base.model, monitor)
            if fit_cache:
                fit_cache.keep_fit(base, costs)
        shared = Forecaster(spec, cast(Model, _PredictsOnce(base.model)))
        fitted = {}
        for entry in entries:
            with ResourceMonitor() as monitor:
                forecaster = shared.adapted(entry.spec, training)
            adapter = {
                "parameters": int(forecaster.model.parameters),
                "fit_seconds": costs["fit_seconds"] + monitor.seconds,
                "adapter_seconds": monitor.seconds,
                "peak_memory_mb": max(costs["peak_memory_mb"], monitor.peak_mb),
            }
            fitted[entry] = forecaster, costs | (adapter if entry.spec.adapter else {})
        return shared.model, fitted

    def _score(
        self,
        base: Model,
        fitted: Mapping[Entry, tuple[Forecaster, Costs]],
        replay: Replay,
        scoring: ScoringPass,
        seed: int,
        fit_cache: FitCache | None,
    ) -> None:
        scope, levels = scoring.scope, self.backtest.settings.levels
        silence = self.backtest.silence(scoring.observed)
        scorers, monitors = (
            {entry: Scorer(scope, levels) for entry in fitted},
            defaultdict[Entry, ResourceMonitor](ResourceMonitor),
        )
        paths = {entry: self._forecasts(fit_cache, entry, scoring, seed) for entry in fitted}
        shared = ResourceMonitor()
        with ExitStack() as stack:
            files = {
                entry: stack.enter_context(
                    ForecastFile(
                        stack.enter_context(fit_cache.writing(path)), scope.sites, scope.issues, scope.leads
                    )
                )
                for entry, path in paths.items()
                if fit_cache and path
            }
            for batch in track(replay.batches(scope.issues), f"Scoring {next(iter(fitted)).base.label}"):
                batch = batch.silenced(silence)
                with shared:
                    base.predict(batch)
                cases = scope.cases(batch)
                for entry, (forecaster, _) in fitted.items():
                    with monitors[entry]:
                        forecast = forecaster.forecast(batch, levels)
                    point = _checked(entry, batch, scope.narrow(forecast.point))
                    quantiles = forecast.quantiles
                    quantiles = None if quantiles is None else _checked(entry, batch, scope.narrow(quantiles))
                    scorers[entry].add(cases, point, quantiles)
                    if entry in files:
                        files[entry].add(named_columns(scope.variables, point, quantiles, levels))
        for entry, (_, costs) in fitted.items():
            costs = costs | {
                "predict_seconds": shared.seconds + monitors[entry].seconds,
                "peak_memory_mb": max(costs["peak_memory_mb"], shared.peak_mb, monitors[entry].peak_mb),
            }
            self.runs[entry, scoring][seed] = run = Run(scorers[entry].finish(), costs, paths[entry])
            if fit_cache:
                fit_cache.keep_scores(self._key(entry, scoring), run.sums, costs)


class _PredictsOnce:
    """Stands in for a fitted model, so that it and its adapted forms share one forecast of each batch."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, batch: Batch) -> np.ndarray:
        return batch.remember(self, lambda: self._model.predict(batch))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def _costs_of(model: Model, monitor: ResourceMonitor) -> Costs:
    costs = {
        "parameters": int(model.parameters),
        "fit_seconds": monitor.seconds,
        "peak_memory_mb": monitor.peak_mb,
    }
    if np.isfinite(model.seconds_per_batch):
        costs["train_seconds_per_batch"] = model.seconds_per_batch
    if (record := getattr(model, "record", None)) and record.epochs > 0:
        # The record includes the epochs from before an interruption.
        costs |= {
            "fit_seconds": max(monitor.seconds, record.seconds),
            "epoch_seconds": record.seconds / record.epochs,
        }
    return costs | {"summary": model.summary()}


def _checked(entry: Entry, batch: Batch, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        issue = batch.issue[np.argwhere(np.isnan(values))[0, 0]]
        raise StationcastError(
            f"{entry.label} left part of its forecast of {describe(issue)} empty, and scoring only the "
            "rest would flatter it. Change its options, or leave it out of --models."
        )
    return values
