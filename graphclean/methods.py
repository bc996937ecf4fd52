"""Methods by name."""

from importlib import import_module
from typing import Any

from graphclean.errors import InputError
lazy from graphclean.training.method import Method

REGISTRY = {
    "dualgraph": "graphclean.dualgraph.method:DualGraphMethod",
    **{
        name: f"graphclean.baselines.{name.replace('-', '_')}:{kind}"
        for name, kind in {
            "cross-entropy": "CrossEntropy",
            "mixup": "Mixup",
            "nnaqc": "NNAQC",
            "noise-layer": "NoiseLayer",
            "dropout-noise": "DropoutNoise",
            "trace": "Trace",
            "bootstrap": "Bootstrap",
            "f-correction": "FCorrection",
            "co-teaching": "CoTeaching",
            "co-teaching-plus": "CoTeachingPlus",
            "joint-optimization": "JointOptimization",
            "pencil": "Pencil",
            "curriculum": "Curriculum",
            "mentornet": "MentorNet",
            "mentormix": "MentorMix",
            "dividemix": "DivideMix",
            "elr": "ELR",
            "gcn-cleaner": "GCNCleaner",
            "gcn-relevance": "GCNRelevance",
            "facegraph": "FaceGraph",
        }.items()
    },
}


def list_methods() -> list[str]:
    """The names that `method=` takes."""
    return list(REGISTRY)


def create_method(method: str | Method, **options: Any) -> Method:
    """A new method object from a name or another object, with these options changed."""
    if isinstance(method, Method):
        return type(method)(**method.get_params()).set_params(**options)
    if not isinstance(method, str) or method not in REGISTRY:
        raise InputError(f"There is no method {method!r}. The methods are: {', '.join(REGISTRY)}.")
    module, _, kind = REGISTRY[method].partition(":")
    return getattr(import_module(module), kind)().set_params(**options)
