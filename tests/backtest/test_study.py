import numpy as np
import pandas as pd
import pytest

from stationcast.errors import StationcastError
from stationcast.workflows.compare import compare
from stationcast.workflows.study import study

QUICK = {"validation_from": "2024-04-10", "test_from": "2024-04-17", "horizon": 6, "issue_every": 5}
TINY = "tf-stnet:epochs=1:steps=2:width=4:layers=1"


def test_an_ablation_removes_one_part_at_a_time(dataset, fits):
    results = study("ablation", dataset, TINY, **QUICK)
    parts = ["nwp", "observations", "time_pathway", "frequency_pathway", "anchor"]
    mae = results.scores.pivot(index="model", columns="variable", values="mae").loc[results.study["model"]]

    removed = [[part for part in parts if not getattr(spec.options, part)] for spec, _ in fits[1:]]
    assert removed == [[], *([part] for part in parts)]
    np.testing.assert_allclose(results.study["relative_mae"], (mae / mae.iloc[0]).mean(axis=1))
    assert results.scores.groupby("variable")["count"].nunique().eq(1).all()


@pytest.mark.parametrize(
    ("kind", "values", "seen", "expected"),
    [
        ("cells", None, lambda spec, training: training.replay.task.cells, [1, 2, 3]),
        ("width", "8,2", lambda spec, training: spec.options.width, [2, 8]),
        ("history", [12, 30], lambda spec, training: training.replay.task.history, [12, 30]),
    ],
)
def test_a_sweep_reaches_the_model(dataset, fits, kind, values, seen, expected):
    results = study(kind, dataset, TINY, values=values, **QUICK)
    assert [seen(*fit) for fit in fits[1:]] == results.study["value"].tolist() == expected
    assert results.scores.groupby("variable")["count"].nunique().eq(1).all()


def test_the_adapter_study_fits_its_base_once(without_nwp, fits):
    table = study("adapter", without_nwp, "dlinear:epochs=1:steps=2", **QUICK).study
    assert len(fits) == 2
    assert (table["parameters"] - table["parameters"][0]).tolist() == [6 * 2 * n for n in (0, 2, 3, 5, 5, 5)]
    assert table["adapter_epochs"].notna().tolist() == [False] + [True] * 5


def test_the_choice_rests_on_validation_alone(dataset):
    honest = study("adapter", dataset, "raw", values="calibration", **QUICK)
    rigged = dataset.copy(deep=True)
    test = {"time": slice("2024-04-17", None)}
    for name in honest.provenance.variables:
        nearest = dataset[f"nwp_{name}"].isel(cell=0).sel(nwp_time=test["time"]).to_numpy()
        rigged[f"{name}_measured"].loc[test] = nearest + 0.001
    results = study("adapter", rigged, "raw", values="calibration", **QUICK)

    pd.testing.assert_series_equal(results.study["validation"], honest.study["validation"])
    assert results.study["validation"].idxmin() == 1
    assert results.study["test"].idxmin() == 0
    assert results.study["chosen"].tolist() == [False, True]
    assert results.verdict.best == "raw+adapter:branches=calibration"


def test_a_study_reuses_the_fits_of_a_comparison(dataset, tmp_path, fits):
    compared = compare(dataset, TINY, cache=tmp_path, **QUICK)
    fits.clear()
    results = study("width", dataset, TINY, values="4,6", cache=tmp_path, **QUICK)
    assert [spec.options.width for spec, _ in fits] == [6]
    assert results.study["test"][0] == compared.ranking["mean"][0]


def test_the_command_writes_the_study(command, store, tmp_path):
    outcome = command(
        "study", "neighbours", store, "--models", "mean-bias", "--horizon", 3, "--out", tmp_path
    )
    assert outcome.code == 0
    assert "was chosen on validation" in outcome.out
    assert pd.read_csv(tmp_path / "study.csv")["value"].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("kind", "model", "values", "message"),
    [
        ("depth", None, None, "no study called"),
        ("cells", None, "1,4", "the dataset has 3"),
        ("width", "raw", None, "no option 'width'"),
        ("width", None, "8", "nothing to compare"),
        ("history", None, "0,24", "from 1 to"),
        ("ablation", "dlinear", "time-pathway", "no time_pathway to remove"),
        ("ablation", None, "graph", "Choose from"),
        ("neighbours", "tf-stnet", None, "already couples stations"),
        ("neighbours", None, "2,8", "only 4"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused_at_once(dataset, fits, kind, model, values, message):
    with pytest.raises(StationcastError, match=message):
        study(kind, dataset, model, values=values)
    assert not fits
