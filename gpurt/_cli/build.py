"""`gpurt build`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from gpurt._cli.output import complain, say, warn
from gpurt._compiler import shipped
from gpurt._core.errors import ArgumentError

if TYPE_CHECKING:
    from gpurt._compiler.build import Report

_T = TypeVar("_T")


def build(
    manifest: Annotated[
        Path | None,
        typer.Argument(
            metavar="[MANIFEST]",
            help="By default ./variants.json if there is one, else gpurt's own.",
        ),
    ] = None,
    shaders: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The templates. By default `shaders` beside the manifest."
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="OUT", help="The output folder.")
    ] = Path("build/spirv"),
    define: Annotated[
        list[str] | None,
        typer.Option("--define", "-D", metavar="NAME=VALUE", help="A macro for every variant."),
    ] = None,
    include: Annotated[
        list[Path] | None,
        typer.Option("--include", "-I", metavar="DIR", help="A folder to look for includes in."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Build just the variants or templates that match."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", metavar="N", min=1, help="Threads. By default one per core."),
    ] = None,
    target_env: Annotated[
        str, typer.Option(metavar="ENV", help="vulkan1.0 to vulkan1.4, for entries that name none.")
    ] = "vulkan1.1",
    emit: Annotated[
        str,
        typer.Option(metavar="spv,glsl,c", help="Also write the expanded GLSL, or C headers."),
    ] = "spv",
) -> None:
    """Compile every variant of every template to SPIR-V.

    The manifest maps each template to its variants, as in {"argmax.comp": ["ARGMIN"]}. They go to
    OUT/<stem>.spv and OUT/<stem>_<MACROS>.spv, and OUT/index.json describes them. Only what has
    changed is built again. It needs no GPU. The exit status is 1 if a variant fails.

    GPURT_CACHE_DIR names the folder where the compiler and compiled shaders are kept.

    \b
    Examples:
      gpurt build
      gpurt build kernels/variants.json -o out -DTILE=16 -I common
      gpurt build --only 'conv/*' --emit spv,glsl
    """
    from gpurt._compiler import build as builder
    from gpurt._compiler.options import parse_define, parse_target_env

    if manifest is None:
        local = Path("variants.json")
        manifest = local if local.exists() else shipped.MANIFEST
        if manifest != local and (shaders or Path("shaders").is_dir()):
            raise ArgumentError(
                f"there is no ./variants.json for the templates in {shaders or './shaders'}. Name "
                "a manifest; one that holds just {} builds each template once."
            )
    request = builder.Request(
        manifest=manifest,
        shaders=shaders or manifest.parent / "shaders",
        out=out,
        defines=dict(map(parse_define, define or ())),
        include_dirs=include or (),
        only=only or (),
        jobs=jobs,
        vulkan_version=parse_target_env(target_env),
        formats=_parse_formats(emit),
    )
    report = builder.build(request, _with_progress_bar)
    for warning in report.warnings:
        warn(warning)
    for error in report.errors:
        complain(error)
    say(f"{out}: {_summary(report)}.")
    if report.errors:
        raise typer.Exit(1)


def _parse_formats(emit: str) -> frozenset[str]:
    from gpurt._compiler.output_folder import SUFFIXES

    formats = frozenset(name.strip().lower() for name in emit.split(","))
    if not formats <= SUFFIXES.keys():
        raise ArgumentError(f"--emit takes any of {','.join(SUFFIXES)}, got {emit!r}.")
    return formats


def _with_progress_bar(items: Iterable[_T], total: int) -> Iterable[_T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, "Compiling", total, console=Console(stderr=True), transient=True)


def _summary(report: "Report") -> str:
    rarer = {"skipped": report.skipped, "failed": report.failed, "removed": report.removed}
    counts = [f"{len(report.built)} built", f"{len(report.current)} up to date"]
    return ", ".join(counts + [f"{len(names)} {what}" for what, names in rarer.items() if names])
