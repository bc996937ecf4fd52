"""The choice of device and precision, with stand-ins for the hardware that the tests do not run on."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch.overrides import TorchFunctionMode

from graphclean import Recipe, RobustClassifier, hardware
from tests.samples import blobs, sentences, shapes

CPU, MPS = torch.device("cpu"), torch.device("mps")
FEW_STEPS = Recipe(epochs=1)


def is_on_mps(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_mps")


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


class StandInMPS(TorchFunctionMode):
    """Computes on the processor, but marks the memory that would be on MPS, and refuses what goes wrong there."""

    linear_layers = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        inputs = tensors_in([args, list(kwargs.values())])
        on_mps = any(map(is_on_mps, inputs))
        if func == torch.Tensor.device.__get__ and on_mps:
            return MPS
        if name in ("__get__", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"):
            return func(*args, **kwargs)
        targets = {str(arg) for arg in (*args, kwargs.get("device")) if isinstance(arg, str | torch.device)}
        if "mps" in targets or (on_mps and (name == "cpu" or "cpu" in targets)):
            moves, on_mps = on_mps != ("mps" in targets), "mps" in targets
            assert not (moves and kwargs.get("non_blocking")), "The source may be freed before it is read."
            args = [CPU if isinstance(arg, torch.device) else arg for arg in args]
            result = func(*args, **kwargs | ({"device": CPU} if "device" in kwargs else {}))
            result = result.clone() if moves else result
        else:
            assert not on_mps or (name != "numpy" and all(is_on_mps(each) for each in inputs if each.ndim)), name
            result = func(*args, **kwargs)
        for tensor in tensors_in(result) if on_mps else ():
            assert tensor.dtype != torch.float64, "MPS has no float64."
            tensor.untyped_storage().on_mps = True
        self.linear_layers += on_mps and name == "linear"
        return result


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    hardware.fast_dtype.cache_clear()
    yield StandInMPS()
    hardware.fast_dtype.cache_clear()


def table():
    texts, topics = sentences()
    return pd.DataFrame({"text": texts, "size": np.arange(len(texts)) % 7 / 2}), topics


def pairs():
    texts, topics = sentences()
    return list(zip(texts, texts[1:] + texts[:1], strict=True)), topics


@pytest.mark.parametrize("sample", [sentences, table, pairs, lambda: shapes(4)], ids=["text", "table", "pair", "image"])
def test_mps_embeds_and_the_processor_does_the_rest(sample, mac, tmp_path, monkeypatch):
    x, y = sample()
    with mac:
        model = RobustClassifier(device="mps").fit(x, y)
        assert len(model.report_.table) == len(y)
        model.save(tmp_path / "model")
    assert mac.linear_layers
    expected = RobustClassifier.load(tmp_path / "model", device="cpu").predict_proba(x[:2])
    for run in range(2):
        monkeypatch.setenv("GRAPHCLEAN_CACHE", str(tmp_path / f"cache {run}"))
        with StandInMPS() as later:
            model = RobustClassifier.load(tmp_path / "model", device="mps") if run else model
            np.testing.assert_allclose(model.predict_proba(x[:2]), expected, atol=1e-3)
        assert later.linear_layers


@pytest.mark.parametrize("form", [np.float64, sparse.csr_matrix])
def test_a_matrix_gives_the_same_result_on_mps(form, mac):
    x, y = blobs([20, 20])
    x = form(np.tile(x, 1 + 300 // x.shape[1]).astype(float))
    expected = RobustClassifier(device="cpu").fit(x, y).predict_proba(x)
    with mac:
        np.testing.assert_array_equal(RobustClassifier(device="mps").fit(x, y).predict_proba(x), expected)


@pytest.mark.parametrize("options", [{"fine_tune": True}, {"encoder": "text-cnn"}], ids=["fine-tune", "scratch"])
def test_with_mps_an_encoder_trains_on_the_processor_and_a_notice_says_so(options, mac):
    x, y = (values[::8] for values in sentences())
    with mac:
        model = RobustClassifier("cross-entropy", recipe=FEW_STEPS, device="mps", **options).fit(x, y)
        assert model.refine(x, y, FEW_STEPS).predict_proba(x).shape == (len(y), len(set(y)))
    assert any("trained on the processor" in notice for notice in model.notices_)


@pytest.mark.parametrize(
    ("device", "onednn", "features", "dtype"),
    [
        pytest.param(CPU, True, {"avx2", "avx512f"}, torch.float32, id="older x86"),
        pytest.param(CPU, True, {"avx512_bf16"}, torch.bfloat16, id="Zen 4"),
        pytest.param(CPU, True, {"amx_bf16"}, torch.bfloat16, id="AMX"),
        pytest.param(CPU, True, {"bf16"}, torch.bfloat16, id="Linux on Arm"),
        pytest.param(CPU, False, {"bf16"}, torch.float32, id="macOS"),
        pytest.param(MPS, True, {"bf16"}, torch.float32, id="MPS"),
    ],
)
def test_bfloat16_takes_its_instructions_and_onednn(device, onednn, features, dtype, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True))
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: onednn)
    assert hardware.fast_dtype.__wrapped__(device) == dtype
