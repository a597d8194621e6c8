"""A study's table. Choices rest on validation scores alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stationcast._util import masked
from stationcast.backtest.sweeps import Variant
from stationcast.verification.comparison import Comparison, Method, spread_over_seeds
from stationcast.verification.rankings import estimate

COSTS = ["parameters", "fit_seconds", "adapter_seconds", "epoch_seconds"]


def study_table(
    variants: Sequence[Variant], validation: Comparison, test: Comparison, timings: pd.DataFrame
) -> pd.DataFrame:
    rows = []
    controls: dict[str, Method] = {}
    for variant in variants:
        label = variant.candidate.label
        method = test.method(label)
        control = controls.setdefault(variant.base, method)
        validated = validation.by_seed[validation.method(label)]["loss"][:, -1]
        tested = {name: values[-1] for name, values in estimate(test, method, test.headline).items()}
        ratios = masked.ratio(test.resampled[method]["mae"], test.resampled[control]["mae"])[:, :-1]
        relative = masked.mean(ratios, -1)
        low, high = test.bootstrap.interval(relative)
        rows.append(
            {"model": label, "base": variant.base, "variant": variant.name}
            | {"value": np.nan if variant.value is None else variant.value}
            | {"validation": validated.mean(), "validation_sd": float(spread_over_seeds(validated))}
            | {"test": tested.pop("mean")}
            | {f"test_{name}": value for name, value in tested.items()}
            | {"chosen": False, "relative_mae": relative[0]}
            | {"relative_mae_low": float(low), "relative_mae_high": float(high)}
            | {
                f"relative_mae_{name}": ratio
                for name, ratio in zip(test.eval_set.variables, ratios[0], strict=True)
            }
        )
    table = pd.DataFrame(rows).join(timings.groupby("model")[COSTS].mean(), on="model")
    table.loc[table["validation"].fillna(np.inf).groupby(table["base"]).idxmin(), "chosen"] = True
    return table.assign(adapter_epochs=table["adapter_seconds"] / table["epoch_seconds"]).astype(
        {"parameters": "int64"}
    )
