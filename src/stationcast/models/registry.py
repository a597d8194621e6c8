"""Every model by name. A model's file is imported only when it is used."""

from difflib import get_close_matches
from importlib import import_module

from stationcast.errors import StationcastError
from stationcast.models.base import Model

DEFAULT_MODEL = "auto"

MODELS = {
    "auto": "auto:Auto",
    "raw": "baselines:Raw",
    "persistence": "baselines:Persistence",
    "climatology": "baselines:Climatology",
    "mean-bias": "baselines:MeanBias",
    "decaying-bias": "baselines:DecayingBias",
    "anchor": "baselines:AnchorAlone",
    "linear-mos": "linear_mos:LinearMos",
    "ridge": "ridge:Ridge",
    "boosting": "boosting:Boosting",
    "tf-stnet": "networks.tf_stnet:TfStNet",
    "joint": "networks.joint:Joint",
    "dlinear": "networks.dlinear:DLinear",
    "patchtst": "networks.patchtst:PatchTst",
    "xpatch": "networks.xpatch:XPatch",
    "timer": "networks.timer:Timer",
    "time-moe": "networks.time_moe:TimeMoe",
    "itransformer": "networks.itransformer:ITransformer",
    "tqnet": "networks.tqnet:TqNet",
    "duet": "networks.duet:Duet",
    "timer-xl": "networks.timer_xl:TimerXl",
    "moirai": "networks.moirai:Moirai",
    "corrformer": "networks.corrformer:Corrformer",
    "s2transformer": "networks.s2transformer:S2Transformer",
    "cdpnet": "networks.cdpnet:CdpNet",
    "stella": "networks.stella:Stella",
    "easyst": "networks.easyst:EasySt",
    "histgnn": "networks.histgnn:HiStGnn",
    "transformer": "networks.transformer:Transformer",
    "graph-wavenet": "networks.graph_wavenet:GraphWaveNet",
    "megacrn": "networks.megacrn:MegaCrn",
    "chronos": "networks.chronos:Chronos",
}


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        close = get_close_matches(name, MODELS, n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise StationcastError(f"There is no model called '{name}'. {hint}`stationcast models` lists them.")
    module, attribute = MODELS[name].split(":")
    found = getattr(import_module(f"stationcast.models.{module}"), attribute)
    if issubclass(found, Model):
        return found
    return import_module("stationcast.models.neural").NeuralModel.of(found)
