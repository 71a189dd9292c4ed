"""Hatch's build hook: gives the wheel the templates, and their SPIR-V if there is a compiler."""

import subprocess
import sys
import tempfile

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._prebuilt = tempfile.TemporaryDirectory(prefix="gpurt-")
        if version == "editable":  # It reads the checkout's templates, which are about to change.
            return
        command = [sys.executable, "-B", "-m", "gpurt._compiler.prebuild", self._prebuilt.name]
        if subprocess.run(command, cwd=self.root).returncode:
            self.app.display_warning("What the wheel lacks is compiled when it is first used.")
        build_data["force_include"] |= {
            "variants.json": "gpurt/_shipped/variants.json",
            "shaders": "gpurt/_shipped/shaders",
            self._prebuilt.name: "gpurt/_shipped/prebuilt",
        }

    def finalize(self, version, build_data, artifact_path):
        self._prebuilt.cleanup()
