"""The commands that score forecasts: `compare`, `study` and `verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stationcast.cli.options import DatasetPath, History, Horizon, Quantiles, TimeBudget, ValidationFrom

if TYPE_CHECKING:
    import pandas as pd

    from stationcast.verify.results import Results

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables and the report.")]
Protocol = Annotated[
    str | None, typer.Option(metavar="NAME", help="Take the defaults from a paper: tf-stnet or m2weather.")
]
TestFrom = Annotated[
    str | None, typer.Option(metavar="TIME", help="Where the test begins, in UTC.  [default: the last 15 %]")
]
IssueEvery = Annotated[
    int, typer.Option(metavar="H", help="Hours between scored forecasts; 6 means 00, 06, 12 and 18 UTC.")
]
Seeds = Annotated[
    list[str] | None, typer.Option(metavar="S,S", help="Fit once with each seed.  [default: 0]")
]
KeepForecasts = Annotated[
    bool, typer.Option("--keep-forecasts", help="Write the first seed's test forecasts to DIR/forecasts.")
]
HoldOutStations = Annotated[
    list[str] | None,
    typer.Option(
        metavar="N|SHARE|ID,ID",
        help="Keep these stations out of training and score only them, with their observations and without.",
    ),
]
WithholdHours = Annotated[
    int | None,
    typer.Option(metavar="H", help="Hide the latest 1 to 24 hours of observations from each forecast."),
]


def compare(
    context: typer.Context,
    dataset: DatasetPath,
    out: Out,
    models: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC,SPEC", help="May repeat.  [default: the baselines, ridge and auto]"),
    ] = None,
    protocol: Protocol = None,
    validation_from: ValidationFrom = None,
    test_from: TestFrom = None,
    history: History = None,
    horizon: Horizon = None,
    issue_every: IssueEvery = 1,
    seeds: Seeds = None,
    quantiles: Quantiles = None,
    time_budget: TimeBudget = None,
    keep_forecasts: KeepForecasts = False,
    hold_out_stations: HoldOutStations = None,
    withhold_hours: WithholdHours = None,
) -> None:
    """Backtest models on a dataset, and say which is best and by how much."""
    from stationcast.workflows.compare import compare

    show(compare(**_arguments(context)), out)


def _arguments(context: typer.Context) -> dict:
    """The command's parameters, with the repeats of an option joined as one list with commas."""
    return {
        name: (",".join(value) if value else None) if isinstance(value, list | tuple) else value
        for name, value in context.params.items()
    }


def show(results: "Results", out: Path) -> None:
    """Print the ranking or the study's table, the verdict, and where the rest is."""
    from stationcast.variables import UNITS

    headline = results.verdict.headline
    if len(results.study):
        table = results.study.assign(chosen=results.study["chosen"].map({True: "yes", False: ""}))
        columns = {"validation": f"validation {headline}", "test": f"test {headline}"}
        columns |= {"relative_mae": "relative MAE", "chosen": "chosen"}
    else:
        table = results.ranking
        columns = {"mean": headline, "sd": "sd", "low": "95 % from", "high": "to"}
        columns |= {f"mae_{name}": f"MAE {UNITS[name]}" for name in results.provenance.variables}
    print(_layout(table.set_index("model")[list(columns)].rename(columns=columns)), end="\n\n")
    print(results.verdict.sentence, *results.provenance.notes, sep="\n")
    report = out / "report.html"
    print(f"The report is {report}" if report.exists() else f"The tables are in {out}")


def _layout(table: "pd.DataFrame") -> str:
    return table.dropna(axis=1, how="all").rename_axis(None).to_string(float_format="%.3f", na_rep="-")
