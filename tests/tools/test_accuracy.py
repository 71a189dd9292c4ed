import pytest

from tools import accuracy


@pytest.mark.slow
def test_every_algorithm_is_measured_and_close(vulkan_device, monkeypatch, capsys):
    monkeypatch.setattr(accuracy, "FFT_LENGTHS", (200, 1009))
    accuracy.main()
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if "e-" in line]
    *convolutions, _, _ = rows
    assert len(convolutions) == len(accuracy.CONVOLUTIONS) + len(accuracy.TRANSPOSED)
    assert all(float(row[2]) < 2e-5 and float(row[3][:-2]) < 6e-4 for row in convolutions)
    assert all(float(row[1][:-2]) < 5e-7 for row in rows[-2:])
