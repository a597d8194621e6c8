"""Each study, on the real set that can show its effect. Only beijing-grid has more than one NWP cell."""

from real_data import Bench, show

import stationcast

SHORT = "tf-stnet:epochs=3"
STUDIES = {
    "ablation": ("hebei", SHORT, None),
    "cells": ("beijing-grid", "tf-stnet:epochs=2", "1,2,4,7,10"),
    "width": ("new-york", SHORT, "16,32,64,128"),
    "history": ("new-york", SHORT, None),
    "neighbours": ("brazil", "dlinear", None),
    "adapter": ("brazil", "dlinear", None),
}

if __name__ == "__main__":
    bench = Bench(__doc__, list(STUDIES))
    for kind in bench.parts:
        name, model, values = STUDIES[kind]
        options = bench.options(name, kind) | {"issue_every": 6}
        results = stationcast.study(kind, bench.dataset(name), model, values=values, **options)
        show(f"{kind} of {model} on {name}", results.study.dropna(axis=1, how="all"))
