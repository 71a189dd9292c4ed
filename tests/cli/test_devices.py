import json

from tests.runtime.support import run_python


def gpurt_devices(*arguments, **options):
    script = (
        f"import sys; from gpurt._cli.app import main; sys.argv[1:] = {['devices', *arguments]}"
    )
    return run_python(script, "main()", **options)


def test_the_listing_marks_the_default(device):
    done = gpurt_devices()
    assert f"{device.index}: {device.name} (default)\n" in done.stdout
    assert done.stdout.count("(default)") == 1
    assert f"{device.driver}, on version {device.driver_version}" in done.stdout
    assert not done.stderr


def test_json_holds_the_capabilities_under_the_chosen_driver(device):
    (record,) = [each for each in json.loads(gpurt_devices("--json").stdout) if each["default"]]
    assert (record["name"], record["driver"]) == (device.name, device.driver)
    assert record["capabilities"]["features"] == sorted(device.capabilities.features)


def test_a_bad_setting_is_one_line_on_stderr(vulkan_device):
    for variable, way_out in (("GPURT_DEVICE", vulkan_device.name), ("GPURT_DRIVER", "'kompute'")):
        done = gpurt_devices(status=1, **{variable: "[red]"})
        (line,) = done.stderr.splitlines()
        assert all(part in line for part in ("error: ", "'[red]'", variable, way_out))
        assert not done.stdout
