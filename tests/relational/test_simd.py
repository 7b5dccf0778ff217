import importlib
import sys

import numpy as np
import pytest

from models._devices import jit, simd
from models._devices.simd import LANES, exp, flush_denormals, restore_denormals
from models.stories._fused.lanes import empty, floats, kernel


@kernel
def exponentiate(values, flush):
    mode = flush_denormals()
    if not flush:
        restore_denormals(mode)
    vector = empty((1,))
    lanes = floats(vector).ravel()
    for start in range(0, len(values), LANES):
        for k in range(LANES):
            lanes[k] = values[start + k]
        vector[0] = exp(vector[0]) * 1e-3
        for k in range(LANES):
            values[start + k] = lanes[k]
    restore_denormals(mode)


def test_exp_is_accurate_over_its_whole_range():
    values = np.linspace(-80, 88, 1024 * LANES, dtype=np.float32)
    expected = np.exp(values.astype(float)) * 1e-3
    exponentiate(values, False)
    np.testing.assert_allclose(values, expected, rtol=5e-7)


def test_exp_keeps_nan_and_sends_masked_lanes_to_zero():
    values = np.resize(np.array([np.nan, -np.inf, -1e30, 0], dtype=np.float32), LANES)
    exponentiate(values, False)
    np.testing.assert_array_equal(values[:4], np.array([np.nan, 0, 0, 1e-3], dtype=np.float32))


def test_flushing_denormals_ends_with_the_kernel():
    exponentiate(np.full(LANES, -86, dtype=np.float32), True)
    assert float(np.float32(1e-37) * np.float32(1e-3)) == pytest.approx(1e-40, rel=1e-3, abs=0)


def test_the_vector_width_is_part_of_the_cache_s_key(monkeypatch):
    names = set()
    for lanes in 8, 16:
        monkeypatch.setattr(simd, "LANES", lanes)
        names.add(jit.kernel(lambda: 0).py_func.__qualname__)
    assert len(names) == 2


MODULES = {
    "settings": "from collections import namedtuple\nRATE, BETAS = 0.5, (0.9, 0.99)\n"
    "Pair = namedtuple('Pair', 'a b')",
    "intrinsics": "from numba.extending import intrinsic\n@intrinsic\ndef one(_): return 1",
    "steps": "from models._devices.jit import step\nfrom cached_settings import RATE\n"
    "@step\ndef f(): return RATE",
    "entry": "from models._devices.jit import kernel\nfrom cached_settings import BETAS, Pair\n"
    "from cached_steps import f\nfrom cached_intrinsics import one\n@kernel\ndef run(): return f()",
}


@pytest.mark.parametrize(
    ("old", "new"), [("0.5", "0.6"), ("0.99", "0.98"), ("a b", "b a"), ("return 1", "return 2")]
)
def test_what_a_kernel_takes_from_other_modules_is_part_of_the_cache_s_key(old, new, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def key(replacement):
        for name, source in MODULES.items():
            (tmp_path / f"cached_{name}.py").write_text(source.replace(old, replacement))
        importlib.invalidate_caches()
        entry = importlib.import_module("cached_entry")
        for name in MODULES:
            del sys.modules[f"cached_{name}"]
        return entry.run.py_func.__qualname__

    assert key(old) == key(old) != key(new)
