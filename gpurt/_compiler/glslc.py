"""shaderc's command-line compiler, for where its library is missing or will not load."""

import subprocess
import tempfile
from pathlib import Path

from gpurt._compiler.backend import Action, Job, Result
from gpurt._compiler.options import target_env_name

TIME_LIMIT_SECONDS = 120

_FLAGS: dict[Action, list[str]] = {
    "compile": ["-fshader-stage=compute"],
    "optimize": ["-fshader-stage=compute", "-O"],
    "preprocess": ["-fshader-stage=compute", "-E"],
    "assemble": [],
}


class Glslc:
    def __init__(self, path: Path) -> None:
        self._path = path
        banner, log = self._call(["--version"], folder=None)
        if not banner:
            raise OSError(log.strip())

    def run(self, action: Action, job: Job) -> Result:
        arguments = [
            *_FLAGS[action],
            f"--target-env={target_env_name(job.vulkan_version)}",
            *(f"-D{name}={value}" for name, value in job.macros.items()),
            *("-c", next(iter(job.files)), "-o", "-"),
        ]
        with tempfile.TemporaryDirectory(prefix="gpurt-") as folder:
            for name, text in job.files.items():
                Path(folder, name).write_bytes(text.encode(errors="replace"))
            return self._call(arguments, folder)

    def _call(self, arguments: list[str], folder: str | None) -> Result:
        try:
            done = subprocess.run(
                [self._path, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIME_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Result(None, f"glslc did not finish in {TIME_LIMIT_SECONDS} seconds.")
        log = done.stderr.decode(errors="replace")
        if done.returncode != 0:
            return Result(None, log or f"glslc ended with status {done.returncode}.")
        return Result(done.stdout, log)
