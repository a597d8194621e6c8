"""The command, splits and versions that repeat a run."""

import pandas as pd

from stationcast.report.parts import Block, Code, Section
from stationcast.report.tables import Column, Table, fixed
from stationcast.report.wording import moment, words
from stationcast.verification.results import Provenance

HOUR = pd.Timedelta(hours=1)


def section(provenance: Provenance) -> Section:
    splits = pd.DataFrame(
        {"split": name, "first": period.first, "last": period.last}
        for name, period in provenance.periods.items()
    )
    splits["days"] = (splits["last"] - splits["first"] + HOUR) / (24 * HOUR)
    columns = [
        Column("split", "Period", words),
        Column("first", "First hour", moment),
        Column("last", "Last hour", moment),
        Column("days", "Days", fixed(1)),
    ]
    versions = ", ".join(f"{name} {version}" for name, version in provenance.versions.items())
    blocks: list[Block] = [
        Code("Command", provenance.command),
        Table("splits", "Splits", splits, columns),
        Code("Versions", versions),
    ]
    return Section("reproduction", "Reproduction", blocks)
