import csv
import signal
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest

from gpurt import UnsupportedError, quant
from gpurt._workflows.validation import catalogue, runner
from gpurt._workflows.validation.sensors import SensorError
from tests.runtime.support import run_python

HEADER = (
    "operation,result,largest_error,compile_time_ms,host_memory_bytes,device_memory_bytes,"
    "dispatches,latency_ms,power_w,energy_j"
)
THREE_CASES = ["relu/4d", "relu/basic", "sub/basic"]


@pytest.fixture
def validate(monkeypatch, run_cli):
    """Runs the command in this process, under the validation layers, and with no sensor."""

    def no_sensor(_adapter):
        raise SensorError("there is none")

    def command(*arguments, status=0):
        return run_cli("validate", *arguments, status=status)

    monkeypatch.setattr(runner, "find_sensor", no_sensor)
    return command


@pytest.fixture
def spoil(monkeypatch):
    """Passes each result of relu/basic through a function."""

    def install(function):
        (case,) = catalogue.select(["relu/basic"])

        def prepare(precision):
            trial = case.prepare(precision)

            def load(device):
                run = trial.load(device)
                return lambda: list(map(function, run()))

            return replace(trial, load=load)

        cases = [replace(c, prepare=prepare) if c is case else c for c in catalogue.CASES]
        monkeypatch.setattr(catalogue, "CASES", cases)

    return install


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.slow
def test_all_277_cases_pass(device, validate, tmp_path):
    out, err = validate("--csv", tmp_path / "all.csv")
    assert out.splitlines()[-1] == (
        "277 of 277 passed (168 of 168 ONNX, 109 of 109 quantized), in float32 on "
        f"{device.name} ({device.driver} driver, on version {device.driver_version})."
    )
    assert (tmp_path / "all.csv").read_text().startswith(HEADER + "\n")
    rows = rows_of(tmp_path / "all.csv")
    assert [row["operation"] for row in rows] == [case.id for case in catalogue.CASES]
    for number, (row, line) in enumerate(zip(rows, out.splitlines()[1:], strict=False), 1):
        name, result, *figures, power, energy = row.values()
        assert line.split()[:2] == [name, result] == [name, "pass"]
        assert f"[{number}/277] {name}\n" in err
        assert min(map(float, figures)) >= 0
        assert power == energy == ""
    assert err.count("Power and energy are not measured") == 1
    assert "\x1b" not in out + err


def test_float16_passes_with_its_own_errors(device, validate, tmp_path):
    cases = (
        "sigmoid/basic",
        "softmax/large",
        "conv/with_bias",
        "gemm/large_k",
        "all_axes_keepdims_0",
    )
    out, _ = validate(*cases, "--precision", "float16", "-o", tmp_path / "half.csv")
    assert "5 of 5 passed, in float16" in out
    assert max(float(row["largest_error"]) for row in rows_of(tmp_path / "half.csv")) > 1e-4


def test_precision_leaves_quantized_cases_exact(vulkan_device, validate, tmp_path):
    out, _ = validate("fc_per_ch", "--precision", "float16", "-o", tmp_path / "out.csv")
    assert "1 of 1 passed, on" in out
    assert rows_of(tmp_path / "out.csv")[0]["largest_error"] == "0"


@pytest.mark.parametrize("faulty", ["portable", "dot", "cooperative"])
def test_one_unit_off_in_any_kernel_fails(vulkan_device, validate, monkeypatch, faulty):
    right = quant.fully_connected

    def spoiled(*operands, algorithm=None, **options):
        y = right(*operands, **options)
        return y ^ 1 if algorithm == faulty else y

    monkeypatch.setattr(quant, "fully_connected", spoiled)
    out, err = validate("fc_per_ch", "relu/basic", status=1)
    assert "1 of 2 passed (1 of 1 ONNX, 0 of 1 quantized), 1 failed, in float32" in out
    assert f"error: quantized/fc_per_ch: with ordinary data, {faulty} kernel: " in err


def test_a_kernel_that_the_device_lacks_is_named_once(vulkan_device, validate, monkeypatch):
    right = quant.fully_connected

    def without_dot(*operands, algorithm=None, **options):
        if algorithm == "dot":
            raise UnsupportedError("not here")
        return right(*operands, **options)

    monkeypatch.setattr(quant, "fully_connected", without_dot)
    _, err = validate("fc_per_ch", "fully_connected_int4_6")
    assert err.count("not checked") == 1
    assert "The dot kernels are not checked: the device has no DotProduct under" in err


def test_power_and_energy_are_shown_where_measured(vulkan_device, validate, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "find_sensor", lambda _adapter: lambda: 123.5)
    out, _ = validate("relu/basic", "--output", tmp_path / "out.csv")
    title, line, *_ = out.splitlines()
    assert title.endswith("power W  energy mJ")
    assert line.split()[-2] == "123.5"
    (row,) = rows_of(tmp_path / "out.csv")
    assert row["power_w"] == "123.5"
    assert float(line.split()[-1]) == pytest.approx(
        float(row["energy_j"]) * 1000, abs=0.1, rel=1e-3
    )


def with_one(change):
    def spoiled(y):
        y = y.copy()
        y[3, 5] = change(y[3, 5])
        return y

    return spoiled


def raising(error):
    def spoiled(_y):
        raise error

    return spoiled


FAULTS = {
    "1 of 247 values differ": with_one(lambda value: value + 1e-4),
    "the worst is nan at [3, 5]": with_one(lambda _: np.nan),
    "the shape is (19, 13)": np.transpose,
    r"KeyError: '[red]\x1b'": raising(KeyError("[red]\x1b")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_case_and_the_rest_still_run(
    vulkan_device, validate, spoil, tmp_path, fault
):
    spoil(FAULTS[fault])
    out, err = validate(*THREE_CASES, "--csv", tmp_path / "out.csv", status=1)
    assert [row["result"] for row in rows_of(tmp_path / "out.csv")] == ["pass", "fail", "pass"]
    assert out.splitlines()[2].split()[:2] == ["relu/basic", "FAIL"]
    assert "2 of 3 passed, 1 failed, in" in out
    assert err.splitlines()[-1].startswith("error: relu/basic: ")
    assert fault in err


def press_in_a_finalizer():
    weakref.finalize(set(), signal.raise_signal, signal.SIGINT)


def press_twice():
    signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGINT)
    pytest.fail("the case went on")


@pytest.mark.parametrize("press", [press_in_a_finalizer, press_twice])
def test_ctrl_c_keeps_the_rows_so_far(vulkan_device, validate, spoil, tmp_path, press):
    on_disk, handler = [], signal.getsignal(signal.SIGINT)

    def interrupt(y):
        if not on_disk:
            on_disk.extend(rows_of(tmp_path / "out.csv"))
            press()
        return y

    spoil(interrupt)
    out, _ = validate(*THREE_CASES, "--csv", tmp_path / "out.csv", status=130)
    assert len(on_disk) == 1  # It would outlast a crash too.
    assert signal.getsignal(signal.SIGINT) == handler
    assert [row["operation"] for row in rows_of(tmp_path / "out.csv")] == ["relu/4d"]
    assert "relu/4d" in out
    assert "1 of 3 passed, 2 not run" in out


@pytest.mark.parametrize("name", ["absent/out.csv", "."])
def test_a_path_that_cannot_be_written_fails_before_the_run(
    vulkan_device, validate, tmp_path, name
):
    out, err = validate("--csv", tmp_path / name, status=1)
    (line,) = err.splitlines()
    assert line.startswith(f"error: cannot write the CSV file {tmp_path / name}: ")
    assert not out


def test_a_filter_that_matches_nothing_leaves_the_file_alone(validate, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    _, err = validate("-k", "[red]x", "--csv", tmp_path / "out.csv", status=1)
    assert "no case matches '[red]x'" in err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_filters_add_up(validate):
    out, _ = validate("--list", "step2", "-k", "relu/b*", "--filter", "gemv/simple")
    assert out.splitlines() == ["gemv/simple", "relu/basic", "slice/step2"]


@pytest.mark.parametrize(("group", "count"), [("onnx", 168), ("ONNX", 168), ("quantized", 109)])
def test_a_group_is_chosen_by_name(validate, group, count):
    assert len(validate("--list", "--group", group).out.splitlines()) == count


def test_a_terminal_gets_a_bar_in_place_of_lines(vulkan_device, validate, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    out, err = validate(*THREE_CASES)
    assert all(name in err for name in THREE_CASES)
    assert "[1/3]" not in err
    assert "\x1b" not in out


def gpurt_without(module, *arguments, **options):
    script = f"import sys; sys.modules[{module!r}] = None; sys.argv[1:] = {list(arguments)}"
    return run_python(script, "from gpurt._cli.app import main; main()", **options)


def test_help_needs_no_numpy():
    listing = gpurt_without("numpy", "--help").stdout
    assert all(f"\n  {command} " in listing for command in ("run", "validate"))


def test_a_listing_needs_no_onnx_but_a_run_says_that_it_does():
    assert len(gpurt_without("onnx", "validate", "--list").stdout.splitlines()) == 277
    assert "pip install" in gpurt_without("onnx", "validate", status=1).stderr


@pytest.mark.parametrize("module", ["onnx", "tflite", "tflite_micro"])
def test_quantized_cases_need_no_other_package(vulkan_device, module):
    assert "1 of 1 passed, on" in gpurt_without(module, "validate", "fc_per_ch").stdout


def test_a_run_needs_no_onnxruntime(vulkan_device):
    assert "1 of 1 passed" in gpurt_without("onnxruntime", "validate", "relu/basic").stdout
