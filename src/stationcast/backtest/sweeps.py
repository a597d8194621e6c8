"""The studies of the two papers: each turns a base model into the variants to run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields

from stationcast._util.arguments import Several, items, whole_numbers
from stationcast._util.progress import log
from stationcast.backtest.plan import Entry, Settings
from stationcast.errors import StationcastError
from stationcast.models.registry import model_class
from stationcast.models.spec import Spec
from stationcast.replay.replay import LONGEST_WINDOW

ABLATIONS = {
    "nwp": "without NWP",
    "observations": "without observations",
    "time_pathway": "without the time pathway",
    "frequency_pathway": "without the frequency pathway",
    "anchor": "without the anchor",
}
ADAPTERS = {
    "calibration": ("calibration only", ":branches=calibration"),
    "interaction": ("interaction only", ":branches=interaction"),
    "full": ("full", ""),
    "matched": ("full, on size-matched origins", ":fit=matched"),
    "held_out": ("full, on held-out origins", ":fit=held-out"),
}


@dataclass(frozen=True)
class Variant:
    entry: Entry
    base: str
    name: str
    value: int | None = None


@dataclass(frozen=True)
class Design:
    """A base model, and the values that the user asked for, if any."""

    settings: Settings
    spec: Spec
    values: Several | None

    def variant(
        self, name: str, *, model: str = "", adapter: str | None = None, value: int | None = None
    ) -> Variant:
        """`model` and `adapter` are options to append, which override those of the base."""
        base = self.spec.base.text
        tail = self.spec.text[len(base) :]
        if adapter is not None:
            tail = (tail or "+adapter") + adapter
        return Variant(Entry(self.settings.spec(base + model + tail)), self.spec.text, name, value)

    def numbers(self, default: Sequence[int]) -> list[int]:
        return sorted(whole_numbers(default if self.values is None else self.values, "--values"))

    def words(self, choices: Mapping[str, object]) -> list[str]:
        if self.values is None:
            return list(choices)
        words = [word.lower().replace("-", "_") for word in items(self.values)]
        if not words or not set(words) <= choices.keys():
            raise StationcastError(f"--values is '{','.join(words)}'. Choose from {', '.join(choices)}.")
        return list(dict.fromkeys(words))


def _ablation(design: Design) -> Iterator[Variant]:
    yield design.variant("whole")
    options = design.spec.options
    present = {part.name for part in fields(options) if getattr(options, part.name) is True}
    if not design.settings.task.has_nwp:
        present.discard("nwp")
    for part in design.words(ABLATIONS):
        if part in present:
            yield design.variant(ABLATIONS[part], model=f":{part}=false")
        elif design.values is not None:
            raise StationcastError(
                f"{design.spec.text} has no {part} to remove here. Take it out of --values."
            )


def _cells(design: Design) -> Iterator[Variant]:
    stored = design.settings.task.cells
    for cells in design.numbers(range(1, max(stored, 2) + 1)):
        if cells > stored:
            raise StationcastError(
                f"The study needs {cells} NWP cells at each station, and the dataset has {stored}. "
                "Prepare it from gridded NWP, or give smaller --values."
            )
        yield design.variant(f"{cells} cell{'s' * (cells > 1)}", model=f":cells={cells}", value=cells)


def _width(design: Design) -> Iterator[Variant]:
    for width in design.numbers((16, 32, 64, 128, 256)):
        yield design.variant(f"width {width}", model=f":width={width}", value=width)


def _history(design: Design) -> Iterator[Variant]:
    for hours in design.numbers((24, 48, 72, 96)):
        if not 1 <= hours <= LONGEST_WINDOW:
            raise StationcastError(
                f"--values has a history of {hours}; it must be from 1 to {LONGEST_WINDOW} h."
            )
        yield Variant(Entry(design.spec, hours), design.spec.text, f"{hours} h", hours)


def _neighbours(design: Design) -> Iterator[Variant]:
    if not model_class(design.spec.name).paradigm.startswith("SS"):
        raise StationcastError(
            f"{design.spec.name} already couples stations, so its adapter has no neighbours. Give --models a "
            "single-station model, such as dlinear."
        )
    most = design.settings.stations - 1
    counts = design.numbers([count for count in (2, 4, 8, 12, 16) if count < most] + [min(max(most, 1), 16)])
    if counts[-1] > most:
        raise StationcastError(
            f"The study needs {counts[-1]} neighbours, and each station has only {most}. "
            "Give smaller --values, or use more stations."
        )
    for count in counts:
        yield design.variant(
            f"{count} neighbour{'s' * (count > 1)}", adapter=f":neighbours={count}", value=count
        )


def _adapter(design: Design) -> Iterator[Variant]:
    yield Variant(Entry(design.spec.base), design.spec.text, "none")
    for word in design.words(ADAPTERS):
        name, option = ADAPTERS[word]
        if word == "interaction" and model_class(design.spec.name).paradigm == "MSMV":
            log.info("%s lacks no interaction, so it has no interaction-only adapter.", design.spec.name)
        else:
            yield design.variant(name, adapter=option)


@dataclass(frozen=True)
class Kind:
    name: str
    vary: Callable[[Design], Iterator[Variant]]
    default_model: str = "tf-stnet"

    def variants(self, settings: Settings, models: Several | None, values: Several | None) -> list[Variant]:
        """For each base model in turn; the first of a base is what its others are measured against."""
        found: dict[str, Variant] = {}
        for text in items(models or ()) or [self.default_model]:
            spec = settings.spec(text)
            if spec.name == "auto":
                raise StationcastError(
                    "auto learns from the validation period, which therefore cannot judge its variants. "
                    "Study one of its members, such as ridge or tf-stnet."
                )
            variants = list(self.vary(Design(settings, spec, values)))
            if len(variants) < 2:
                raise StationcastError(
                    f"The {self.name} study of {text} has only one variant, and so nothing to compare. Give "
                    f"more --values, or other --models such as {self.default_model}."
                )
            for variant in variants:
                if found.setdefault(variant.entry.label, variant) is not variant:
                    raise StationcastError(
                        f"--models gives the variant {variant.entry.label} twice. Drop a base."
                    )
        return list(found.values())


KINDS = (
    Kind("ablation", _ablation),
    Kind("cells", _cells),
    Kind("width", _width),
    Kind("history", _history),
    Kind("neighbours", _neighbours, "dlinear"),
    Kind("adapter", _adapter, "dlinear"),
)


def find_kind(name: str) -> Kind:
    for kind in KINDS:
        if kind.name == name.strip().lower().replace("neighbors", "neighbours"):
            return kind
    raise StationcastError(
        f"There is no study called '{name}'. Choose from {', '.join(k.name for k in KINDS)}."
    )
