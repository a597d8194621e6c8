"""M2Weather's backbones with and without the adapter on brazil, and TF-STNet against its baselines.

Every network has its default size and training budget, and is anchored.
"""

import pandas as pd
from real_data import Bench, headline, show

SCRATCH = ":pretrained=false"
BACKBONES = [
    *("dlinear", "patchtst", "xpatch", f"timer{SCRATCH}", f"time-moe{SCRATCH}"),
    *("itransformer", "tqnet", "duet", f"timer-xl{SCRATCH}", f"moirai{SCRATCH}"),
    *("corrformer", "s2transformer", "cdpnet", "stella", "easyst"),
    "histgnn",
]
RIVALS = [
    "tf-stnet",
    "tf-stnet:shortcut=false",
    "transformer",
    "graph-wavenet",
    "megacrn",
    "dlinear",
    "patchtst",
]


def backbones(bench: Bench) -> None:
    adapted = [f"{name}+adapter" for name in BACKBONES]
    results = bench.compare("brazil", "backbones", ["climatology", "anchor", *BACKBONES, *adapted])
    mse, timings = headline(results), results.timings.set_index("model")
    table = pd.DataFrame({"alone": mse[BACKBONES], "adapter": mse[adapted].to_numpy()})
    table["change %"] = 100 * (table["adapter"] / table["alone"] - 1)
    show("Standardised MSE on brazil", table.join(timings[["parameters", "fit_seconds", "summary"]]))
    show("References", mse[["climatology", "anchor"]])
    show("Paradigm means", results.paradigms)


def rivals(bench: Bench, name: str) -> None:
    results = bench.compare(name, "rivals", ["anchor", *RIVALS], issue_every=5)
    timings = results.timings.set_index("model")[["parameters", "fit_seconds", "summary"]]
    show(f"NMAE on {name}", results.ranking.set_index("model")[["mean", "low", "high"]].join(timings))


if __name__ == "__main__":
    bench = Bench(__doc__, ["brazil", "hebei", "new-york"])
    for part in bench.parts:
        backbones(bench) if part == "brazil" else rivals(bench, part)
