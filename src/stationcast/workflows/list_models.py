"""The models there are."""

from dataclasses import asdict

import pandas as pd

from stationcast.models.registry import MODELS, model_class


def list_models() -> pd.DataFrame:
    """A row per model: name, paradigm, how it uses NWP, source, description, and options with defaults."""
    rows = []
    for name in MODELS:
        model = model_class(name)
        options = asdict(model.Options())
        nwp = "required" if model.needs_nwp else "input" if model.uses_nwp else "no"
        rows.append(
            {
                "name": name,
                "paradigm": model.paradigm,
                "nwp": "anchor" if nwp == "no" and options.get("anchor") else nwp,
                "source": model.source,
                "description": (model.__doc__ or "").strip().splitlines()[0],
                "options": options,
            }
        )
    return pd.DataFrame(rows)
