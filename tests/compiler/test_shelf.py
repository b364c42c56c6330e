import functools
import gc
import os
import pickle
import subprocess
import sys
import weakref
from unittest import mock

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evoboost as eb
from evoboost.compiler import compiled, identity, memory, shelf
from evoboost.core.model import predict_rows
from evoboost.study.timing import timed
from evoboost.training.ridge import LinearModel

pytestmark = pytest.mark.skipif(
    jax.default_backend() != "cpu" or jax.device_count() > 1, reason="jit keeps the programs here"
)
X = np.arange(3, dtype=np.float32)
LINE = LinearModel(eb.Linear(np.float32([[2]]), np.float32([1])))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOBOOST_CACHE_DIR", str(tmp_path))
    return tmp_path / "programs"


@pytest.fixture
def compiles(monkeypatch):
    calls, real = [], jax.stages.Lowered.compile
    doubling()(X)  # the first program of a process also probes XLA's options
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda *a: calls.append(1) or real(*a))
    return calls


def doubling():
    """A new function each time, which only the disk can have seen before."""
    return compiled(lambda x: 2 * x)


def test_a_program_is_compiled_once_and_its_results_can_be_differentiated(compiles, folder):
    settings = dict(jax.config.values)
    results = [doubling()(X) for _ in range(2)]
    assert len(compiles) == len(list(folder.iterdir())) == 1
    assert jax.typeof(results[0]) == jax.typeof(results[1])
    assert jax.grad(lambda x: jnp.sum(x * x))(results[1]).tolist() == [0, 4, 8]
    assert dict(jax.config.values) == settings


@pytest.mark.parametrize("size", [3, 5000])
@pytest.mark.parametrize("kind", [np.asarray, jnp.asarray])
def test_programs_that_differ_only_in_a_captured_array_are_told_apart(folder, size, kind):
    for last in (1, 2):
        table = kind(np.append(np.zeros(size), last).astype(np.float32))

        def total(x, table=table):
            return jax.lax.fori_loop(0, 2, lambda _, x: x + jnp.sum(x[0] * table + table), x)

        assert compiled(total)(X)[0] == last + last * (last + 1)


def test_a_key_comes_back_as_the_same_kind(folder):
    keys = [compiled(lambda key: jax.random.split(key))(jax.random.key(0)) for _ in range(2)]
    assert jnp.all(keys[0] == keys[1])


def test_storing_a_program_leaves_the_users_pickles_alone(folder):
    key = compiled(lambda key: jax.random.split(key))(jax.random.key(0))
    pickled = pickle.dumps((key, jax.typeof(key)))
    assert b"evoboost" not in pickled
    assert jnp.all(pickle.loads(pickled)[0] == key)


DRAWS_AFTER_A_FIT = """
import jax, numpy as np, evoboost as eb
key, x = jax.random.key(0), np.linspace(0, 1, 20)[:, None]
net = eb.MLP(1, 2, 1, key=key)
eb.fit(eb.Boost(eb.LeastSquares(), 7), net, eb.Data(x, x), key=key, chunked=True)
print(jax.jit(lambda keys: jax.random.poisson(keys[0], 9.0))(jax.random.split(key, 7)))
"""


def test_a_new_process_runs_loaded_solvers_and_keeps_its_keys_whole(folder):
    # Only a new process has neither set LAPACK up nor met the generator that `poisson` insists on.
    compiling, loading = (
        subprocess.check_output([sys.executable, "-c", DRAWS_AFTER_A_FIT]) for _ in range(2)
    )
    assert any(folder.iterdir())
    assert int(loading) == int(compiling)


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:900] + b"?" + b[901:]])
def test_a_damaged_program_is_replaced(compiles, folder, damage):
    doubling()(X)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [doubling()(X).tolist() for _ in range(2)] == [[0, 2, 4]] * 2
    assert len(compiles) == 2


def test_the_folder_is_trimmed_to_the_programs_used_last(folder, monkeypatch):
    doubling()(X)
    (entry,), old = folder.iterdir(), folder / "left by a kill"
    old.write_bytes(bytes(10**6))
    os.utime(old, (0, 0))
    monkeypatch.setattr(shelf, "MOST_BYTES", 10**6)
    monkeypatch.setattr(shelf, "TRIM_EVERY", 1)
    doubling()(X[:2])
    assert entry.exists() and not old.exists()


def test_nothing_is_stored_when_switched_off_or_where_others_may_write(folder):
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        doubling()(X)
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
    assert not folder.exists()
    folder.mkdir()
    folder.chmod(0o777)
    doubling()(X)
    assert os.name == "nt" or list(folder.iterdir()) == []


def test_only_the_latest_programs_stay_in_memory(monkeypatch):
    bound = memory._slot.cache_parameters()["maxsize"]
    monkeypatch.setattr(memory, "_slot", functools.lru_cache(bound)(memory._slot.__wrapped__))
    first = weakref.ref(memory._slot("first"))
    for number in range(memory.MOST_PROGRAMS):
        memory._slot(number)
    gc.collect()
    assert first() is None


def as_in_a_new_process(function, *args):
    """The result, and the number of programs that had to be traced for it."""
    memory._slot.cache_clear()
    traced = jax.stages.Traced
    with mock.patch.object(traced, "lower", autospec=True, side_effect=traced.lower) as lower:
        return function(*args), lower.call_count


@pytest.fixture
def own_memory(monkeypatch, folder):
    """So that the other tests' programs stay loaded."""
    monkeypatch.setattr(memory, "_slot", functools.cache(memory._slot.__wrapped__))
    identity.code_in_memory()
    identity.edited.clear()  # by the other tests' patches


def short_fit():
    data = eb.Data(X[:, None], X**2)
    return eb.Backprop(steps=2)(jax.random.key(0), LINE, data)


def test_a_later_process_does_not_trace_evoboosts_own_code(own_memory):
    (first, traced), (later, traced_later) = (as_in_a_new_process(short_fit) for _ in range(2))
    assert traced > 0 == traced_later
    assert eqx.tree_equal(first, later)


def test_a_later_process_reports_loading_apart_from_the_work(own_memory):
    predict_rows(LINE, X[:, None])
    timing = as_in_a_new_process(timed, lambda: predict_rows(LINE, X[:, None]))[0][1]
    assert timing.compile_seconds > 0


@pytest.mark.parametrize(
    ("name", "patch"),
    [
        ("evoboost.networks.formulas.LARGEST", 1.5),
        ("evoboost.networks.steps.look_up", lambda table, found: 0 * found[None]),
        ("evoboost.networks.steps.StepNet.columns", lambda self, x: 0 * x),
    ],
)
def test_a_patched_evoboost_gets_programs_of_its_own(own_memory, monkeypatch, name, patch):
    step = eb.StepNet(np.zeros((1, 7), np.int32), np.float32([1.7]), np.float32([[0], [1]]))

    def last():
        return as_in_a_new_process(predict_rows, step, X[:, None])[0][-1, 0]

    assert last() == 1
    with monkeypatch.context() as patched:
        patched.setattr(name, patch)
        assert last() == 0
    assert last() == 1


def test_a_trace_left_over_from_a_patch_does_not_reach_later_processes(own_memory, folder):
    def line(rows):
        return LINE.columns(rows)

    predict_rows(LINE, X[:, None])
    with mock.patch("evoboost.networks.formulas.LARGEST", 1.5):
        compiled(line)(X[None])
    predict_rows(LINE, np.ones((100, 1), np.float32))
    assert as_in_a_new_process(predict_rows, LINE, np.ones((100, 1), np.float32))[1] == 1
    assert as_in_a_new_process(predict_rows, LINE, X[:, None])[1] == 0


def test_code_replaced_inside_a_function_is_noticed(own_memory, monkeypatch):
    def last():
        return as_in_a_new_process(predict_rows, LINE, X[:, None])[0][-1, 0]

    assert last() == 5
    monkeypatch.setattr(LinearModel.columns, "__code__", (lambda self, x: x).__code__)
    assert last() == 2


def test_a_process_with_less_memory_traces_again_to_check_that_a_call_fits(own_memory):
    predict_rows(LINE, X[:, None])
    with mock.patch("psutil.virtual_memory", return_value=mock.Mock(total=10**8)):
        assert as_in_a_new_process(predict_rows, LINE, X[:, None])[1] == 1


DIGESTS = """
import evoboost as eb
from evoboost.compiler.identity import code_in_memory
import evoboost.cli.app, evoboost.cli.fit
[getattr(eb, name) for name in eb.__all__]
print(sorted(code_in_memory().items()))
"""


def test_every_process_gives_the_same_code_the_same_digests():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", DIGESTS], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert b"evoboost.study.metrics" in first
    assert first == second


FACTOR = 1


class Scaled(eb.Model):
    weight: np.ndarray

    def columns(self, x):
        return FACTOR * self.weight * x


def test_a_users_own_code_is_always_traced(own_memory, monkeypatch):
    model = Scaled(np.ones((), np.float32))
    for factor in (1, 2):
        monkeypatch.setitem(globals(), "FACTOR", factor)
        assert as_in_a_new_process(predict_rows, model, X[:, None])[0][1, 0] == factor


def test_a_card_whose_program_was_trimmed_is_no_harm(own_memory, folder):
    predict_rows(LINE, X[:, None])
    for entry in list(folder.iterdir()):
        entry.unlink()
        outputs, traced = as_in_a_new_process(predict_rows, LINE, X[:, None])
        assert (outputs[:, 0].tolist(), traced) == ([1, 3, 5], 1)
