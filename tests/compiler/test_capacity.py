import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest

import evoboost as eb
from evoboost.compiler import capacity

KEY = jax.random.key(0)


def working_bytes(trainer, rows):
    net = eb.MLP(8, 32, 1, key=KEY)
    run = jax.jit(lambda x, y: eb.fit(trainer, net, eb.Data(x, y), key=KEY))
    shapes = [jax.ShapeDtypeStruct((rows, columns), jnp.float32) for columns in (8, 1)]
    return run.lower(*shapes).compile().memory_analysis().temp_size_in_bytes


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the limits are the CPU's")
@pytest.mark.parametrize(
    ("trainer", "rows"),
    [(eb.Evolve(eb.GA(10_000), 30_000), 100_000), (eb.LevenbergMarquardt(), 1_000_000)],
    ids=["128 GB of activations", "a Jacobian of 1.3 GB"],
)
def test_working_memory_stays_bounded(trainer, rows):
    assert working_bytes(trainer, rows) < 250e6


@pytest.mark.parametrize(
    ("trainer", "hidden", "setting"),
    [
        (eb.Evolve(eb.GA(10**9), 10**9), 1000, "population"),
        (eb.LevenbergMarquardt(), 10**6, "hidden"),
        (eb.LeastSquares(), 10**6, "hidden"),
        (eb.Boost(eb.LeastSquares(), rounds=10**6), 1000, "rounds"),
    ],
)
def test_a_request_that_cannot_fit_is_refused_with_the_estimate(trainer, hidden, setting):
    data = eb.Data(np.zeros((10**6, 1)), np.zeros(10**6))
    with pytest.raises(MemoryError, match=rf"needs about [\d,.]+ GB.*Lower {setting}"):
        eb.fit(trainer, eb.MLP(1, hidden, 1, key=KEY), data, key=KEY)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the limits are the CPU's")
@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 10**8}),
        ("0::/job/step", {"job/memory.max": 10**8, "job/step/memory.max": "max"}),
        ("4:memory:/docker/id\n1:cpu:/", {"memory/memory.limit_in_bytes": 10**8}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 10**8, "job/memory.max": 1}),
    ],
    ids=["container", "cluster job", "v1 container", "v1 job"],
)
def test_the_limit_of_a_control_group_counts(groups, limits, tmp_path, monkeypatch):
    for name, text in {"cgroup": groups, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(capacity, "OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(capacity, "GROUPS", tmp_path)
    with pytest.raises(MemoryError, match=r"may use 0\.1 GB"):
        eb.minimize(jnp.sum, jnp.zeros(100), eb.GA(10**6), key=KEY, evaluations=10**6)
    (tmp_path / "cgroup").unlink()
    assert capacity.capacity() == psutil.virtual_memory().total
