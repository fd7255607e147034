"""The Python package, wherever it is installed."""

import multiprocessing
import os
import pickle
import re
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import xirc

ADD = "%a = input f32 [2 3]\n%b = input f32 [2 3]\n%c = map add %a %b\noutput %c\n"
LARGE = 1 << 17
TWICE = f"%x = input f64 [{LARGE}]\n%y = map add %x %x\noutput %y\noutput %y\noutput %x\n"
TALLY = (Path(__file__).parent / "tally.xir").read_text()
A = np.arange(6, dtype=np.float32).reshape(2, 3)

on_each_device = pytest.mark.parametrize("device", ["opencl:0", "interp"])


@pytest.fixture(scope="module")
def add():
    return xirc.compile(ADD)


def test_devices():
    ids = [device.id for device in xirc.devices()]
    assert (ids[0], ids[-1]) == ("opencl:0", "interp")


def test_a_program_is_described_saved_and_pickled(add, tmp_path):
    assert add.inputs == [("a", np.float32, (2, 3)), ("b", np.float32, (2, 3))]
    assert "Target cpu" in add.plan("cpu")
    assert "kernel void" in add.kernel_source()
    add.save(tmp_path / "é.bundle")
    for copy in (xirc.load(tmp_path / "é.bundle"), pickle.loads(pickle.dumps(add))):
        assert bytes(copy) == bytes(add)
        assert np.array_equal(copy.session("interp")(A, A), 2 * A)


@on_each_device
def test_inputs_stay_on_the_device(add, device):
    session, a = add.session(device), A.copy()
    first = session(a, A)
    a[:] = -1
    assert np.array_equal(session(b=10 * A), 11 * A)
    assert first.dtype == np.float32
    assert np.array_equal(first, 2 * A)


@pytest.mark.parametrize(
    "spell",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.frombuffer(b" " + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
        lambda a: a.tolist(),
        lambda a: a.astype(np.dtype("f4").newbyteorder("<")),
        lambda a: np.ma.array(a),
        *(lambda a, dtype=dtype: a.astype(dtype) for dtype in (">f4", ">f8", "f2", "u1", "u8", ">i4", "q")),
    ],
)
def test_arrays_of_any_layout_and_type(add, spell):
    assert np.array_equal(add.session("interp")(spell(A), np.broadcast_to(1, (2, 3))), A + 1)


@on_each_device
@pytest.mark.parametrize("share", [False, True])
def test_each_output_is_the_callers_own(device, share):
    session = xirc.compile(TWICE, targets=["cpu", "gpu"]).session(device, share=share)
    x = np.arange(LARGE + 1.0)[1:]
    results = [session(x), session(), session()]
    for outputs in results:
        for output, factor in zip(outputs, (2, 2, 1), strict=True):
            assert np.array_equal(output, factor * x)
            output[:] = -1
    assert x[0] == 1


@on_each_device
def test_state_is_carried(device):
    session = xirc.compile(TALLY).session(device)
    session.carry("next", "state")
    session.advance("at")
    session.bind([2**60 + 1, 0, 0], 1)
    session.run(4)
    assert session.output("next").tolist() == [2**60 + 1112, 1111, 1111]
    with pytest.raises(xirc.CheckFailedError, match="index 5 is outside"):
        session.run(100)
    assert (session(at=1)[1], session.runs) == (1112, 5)


def test_options():
    text = "%x = input f64 []\n%k = input f64 []\n%y = map mul %x %k\noutput %y\n"
    program = xirc.compile(text, float="f32", work_group=64, bind={"k": 1}, schedule="small-gpu")
    assert program.session()(0.1) == np.float32(0.1)
    assert xirc.compile("2 * 1 2 3", language="xetal").session("interp")().tolist() == [2, 4, 6]
    empty = xirc.compile("%x = input bool [0 2]\noutput %x\n").session()(np.zeros((0, 2), bool))
    assert (empty.shape, empty.dtype) == ((0, 2), bool)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s: s(A.T, A), xirc.Error, "input %a is f32 [2 3], but the array is f32 [3 2]"),
        (lambda s: s(A), xirc.Error, "input %b is not bound"),
        (lambda s: s(A, A, A), xirc.Error, "there is no input 3"),
        (lambda s: s(A, a=A), xirc.Error, "input %a is given twice"),
        (lambda s: s(c=A), xirc.Error, "there is no input 'c'"),
        (lambda s: s(np.full((2, 3), 1e300)), xirc.Error, "does not fit f32"),
        (lambda s: s(np.full((2, 3), 2**63, np.uint64)), xirc.Error, "does not fit i64"),
        (lambda s: s(A * 1j), TypeError, "not complex64"),
        (lambda s: s(np.ma.masked_equal(A, 1)), TypeError, "masked"),
        (lambda _: xirc.compile("%x = inptu", name="a.xir"), xirc.Error, "a.xir:1:6: error"),
        (lambda _: xirc.compile(ADD, flaot="f32"), xirc.Error, "no key `flaot`"),
        (lambda _: xirc.compile(ADD, float="f16"), xirc.Error, "`float` must be"),
        (lambda _: xirc.accel(abs), TypeError, "X_eTaL text"),
        (lambda _: xirc.accel("{ x -> x }", device="cpu"), xirc.Error, "There is also interp"),
        (lambda _: xirc.load("absent"), xirc.Error, "cannot read absent"),
        (lambda _: xirc.accel("{ x -> x }", device="opencl:99"), xirc.Error, "no device opencl:99"),
    ],
)
def test_mistakes(add, call, error, words):
    with pytest.raises(error, match=re.escape(words)):
        call(add.session("interp"))


def test_placeholders_are_filled():
    text = (
        "%y = kernel opencl i32 [] grid=[1] {\n  kernel void k(global int* y) { *y = {{N}}; }\n}\noutput %y\n"
    )
    assert xirc.compile(text, defines={"N": 42}).session()() == 42


def test_webgpu(add):
    if "webgpu:0" not in [device.id for device in xirc.devices()]:
        pytest.skip("there is no WebGPU device")
    assert np.array_equal(xirc.compile(ADD, targets="webgpu").session("webgpu:0")(A, A), 2 * A)
    assert np.array_equal(xirc.accel("{ x -> x + x }", device="webgpu:0")(A), 2 * A)
    with pytest.raises(xirc.Error, match="no target for WebGPU"):
        add.session("webgpu:0")


@pytest.mark.skipif("XIR_SPIRV_VENDORS" not in os.environ, reason="it needs a driver with another Clang")
def test_a_driver_may_have_started_first():
    script = f"""
import ctypes
opencl, platform = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p()
assert opencl.clGetPlatformIDs(1, ctypes.byref(platform), None) == 0
assert opencl.clGetDeviceIDs(platform, ctypes.c_ulong(2**32 - 1), 0, None, ctypes.byref(ctypes.c_uint())) == 0
import xirc
assert xirc.compile({ADD!r}).session()({A.tolist()}, {A.tolist()})[1, 2] == 10
"""
    environment = {**os.environ, "OCL_ICD_VENDORS": os.environ["XIR_SPIRV_VENDORS"]}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_memory_and_disks_run_out(add):
    with pytest.raises(MemoryError, match="needs 4000000000000 bytes"):
        xirc.compile("%x = input i32 []\n%y = reshape [1000000 1000000] %x\noutput %y\n").session("interp")(1)
    with pytest.raises(xirc.Error, match="No space left on device"):
        add.save("/dev/full")


def test_threads_share_a_session(add):
    session = add.session()
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda k: session(A, np.full((2, 3), k))[0, 0], range(200)))
    assert results == list(range(200))


def test_a_forked_child_is_refused(add):
    session = add.session()

    def child():
        for attempt in (add.session, lambda: session(A, A)):
            with pytest.raises(xirc.DeviceError, match="does not survive a fork"):
                attempt()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_other_threads_go_on_during_a_run():
    session = xirc.compile("%a = input f64 [600 600]\n%b = matmul %a %a\noutput %b\n").session("interp")
    worker = threading.Thread(target=session, args=(np.ones((600, 600)),))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # Only a thread that gives the GIL up now lets another run.
    try:
        worker.start()
        turns = 0
        while worker.is_alive():
            turns += 1
            time.sleep(0.001)
    finally:
        sys.setswitchinterval(interval)
    assert turns > 1


@on_each_device
def test_accel_follows_types_and_shapes(device):
    scores = xirc.accel("{ q k -> q '+ '* i_nner 2 1 t_ranspose k }", device=device)
    for q in (A, np.arange(8.0).reshape(4, 2), A):
        result = scores(q, q)
        assert result.dtype == q.dtype
        assert np.array_equal(result, q @ q.T)
    assert np.array_equal(pickle.loads(pickle.dumps(scores))(A, A), A @ A.T)


def test_accel_compiles_once_and_keeps_no_argument(tmp_path):
    library = tmp_path / 'a "b".xtl'
    library.write_text("l:t_wice := { x -> x + x }\n")
    twice = xirc.accel("{ x -> (p:t_wice x, x) }", imports={"p": library})
    x = np.ones(LARGE)
    assert [part[-1] for part in twice(x)] == [2, 1]
    library.unlink()
    x[-1] = 3
    assert twice(x)[0][-1] == 6
    alive = weakref.ref(x)
    del x
    assert alive() is None


def test_helpers():
    wb = np.arange(8.0).reshape(4, 2)
    assert xirc.near(A @ wb[:3], xirc.product(A, wb[:3]))
    assert xirc.near(A @ wb[:3] + wb[3], xirc.dense(A, wb)) == "ok"
    assert xirc.near(A[0] @ wb[:3] + wb[3], xirc.dense(A[0], wb, device="interp"))
    assert xirc.near([1, np.inf], [1.000001, np.inf])
    assert xirc.near([1, 2], [1]) == "FAIL: shapes (2,) and (1,)"
    assert not any(xirc.near(*pair) for pair in ((1, 1.0001), (1, np.nan), (np.inf, 1)))


def test_the_cluster_example(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "cluster.py"
    said = subprocess.run(
        [sys.executable, example], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True
    )
    counts, _, error = said.stdout.partition("; the largest error is ")
    assert counts == "25 blocks on 2 workers"
    assert float(error) < 1e-5
