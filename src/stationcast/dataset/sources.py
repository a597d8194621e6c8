"""What a dataset was made from, kept inside it so that new files can be added without the old ones."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from stationcast.dataset.store import SOURCES, damaged, write_part
from stationcast.errors import StationcastError
from stationcast.quality.alignment import AGREEMENT

TABLES = ("reports", "described", "listed", "oscar")


@dataclass
class Ledger:
    """The size and date of each file that was read for one option, and the places it was read for."""

    files: dict[str, list[int]] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)
    skipped: int = 0
    changed: bool = False  # whether something read before is being read again

    def forget(self) -> None:
        self.changed |= bool(self.files)
        self.files = {}

    def skipper(self) -> Callable[[Path], bool]:
        """A function that notes each file, and says whether it was read before and is unchanged."""
        earlier = dict(self.files)

        def skip(path: Path) -> bool:
            if not path.is_file():
                return False
            name, status = str(path.resolve()), path.stat()
            self.files[name] = [status.st_size, status.st_mtime_ns]
            unchanged = earlier.get(name) == self.files[name]
            self.skipped += unchanged
            self.changed |= name in earlier and not unchanged
            return unchanged

        return skip


@dataclass
class Sources:
    reports: pd.DataFrame | None = None
    described: pd.DataFrame | None = None  # what the observation files say of their stations
    listed: pd.DataFrame | None = None
    oscar: pd.DataFrame | None = None
    reanalysis: xr.Dataset | None = None
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def ledger(self, option: str) -> Ledger:
        return self.ledgers.setdefault(option, Ledger())

    def add_reports(
        self, reports: pd.DataFrame | None, described: pd.DataFrame | None, replace: bool
    ) -> None:
        """With `replace`, a new value takes the place of an old one for the same station and moment."""
        if described is not None:
            joined = pd.concat([self.described, described]) if self.described is not None else described
            self.described = joined.groupby("station", as_index=False).last()
        if reports is None:
            return
        if self.reports is not None:
            if replace:
                self.reports = _without(self.reports, reports)
            reports = pd.concat([self.reports, reports], ignore_index=True)
        self.reports = compact(reports)

    def save(self, store: Path) -> None:
        folder = store / SOURCES
        folder.mkdir()
        for name in TABLES:
            if (table := getattr(self, name)) is not None:
                table.to_parquet(folder / f"{name}.parquet", index=False, compression="zstd")
        if self.reanalysis is not None:
            write_part(self.reanalysis.drop_attrs(), folder / "reanalysis")
        record = {
            "tables": [name for name in TABLES if getattr(self, name) is not None],
            "ledgers": {option: [ledger.files, ledger.places] for option, ledger in self.ledgers.items()},
            "settings": self.settings,
        }
        (folder / "record.json").write_text(json.dumps(record), encoding="utf-8")

    @classmethod
    def load(cls, store: Path) -> Self:
        folder = store / SOURCES
        if not folder.is_dir():
            raise StationcastError(f"{store} does not hold its reports. Prepare it again, without --append.")
        try:
            record = json.loads((folder / "record.json").read_text(encoding="utf-8"))
            sources = cls(settings=record["settings"])
            sources.ledgers = {option: Ledger(*entries) for option, entries in record["ledgers"].items()}
            for name in set(TABLES) & set(record["tables"]):
                setattr(sources, name, pd.read_parquet(folder / f"{name}.parquet"))
            if (folder / "reanalysis").exists():
                sources.reanalysis = xr.open_zarr(
                    folder / "reanalysis", chunks=None, consolidated=False
                ).load()
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise damaged(store, str(error)) from error
        return sources


def compact(reports: pd.DataFrame) -> pd.DataFrame:
    """The rows that hold a value, in the smallest types that serve."""
    variables = [name for name in AGREEMENT if name in reports]
    with np.errstate(over="ignore"):  # absurd values become infinite, and fail the range test
        table = reports[["time", "station", *variables]].astype(
            {"station": "category"} | dict.fromkeys(variables, np.float32)
        )
    useful = table[variables].notna().any(axis=1) & table["time"].notna() & table["station"].notna()
    return table if useful.all() else table[useful]


def _without(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    moments = pd.MultiIndex.from_frame(old[["station", "time"]])
    renewed = {
        name: moments.isin(pd.MultiIndex.from_frame(new.loc[new[name].notna(), ["station", "time"]]))
        for name in AGREEMENT.keys() & set(old) & set(new)
    }
    return old.assign(**{name: old[name].mask(mask) for name, mask in renewed.items()})
