"""A rendered template and its includes, in the form that a compiler takes.

The compiler gets a closed set of files under made-up names. So it compiles exactly the text that
was hashed, paths and encodings never reach it, and every compiler finds the same includes.
"""

import re
from functools import cached_property

from gpurt._compiler import gates
from gpurt._compiler.backend import Action, Job, find_compiler
from gpurt._compiler.diagnostics import Piece, blamed_line, located, log_entries
from gpurt._compiler.options import Options
from gpurt._compiler.sources import COMMENT, INCLUDE, Source, SourceTree
from gpurt._core.errors import CompileError
from gpurt._core.text import normalized

_FILE_NAME = re.compile(r"gpurt-(\d+)\.glsl")
_MESSAGE = re.compile(rf"{_FILE_NAME.pattern}:(?:(\d+):)? (?:error: |warning: )?(.*)")
_VERSION = re.compile(r"#[ \t]*version[ \t]+(\d{1,9})([ \t]+es\b)?")
_VERSIONS, _ES_VERSIONS = (420, 430, 440, 450, 460), (310, 320)
_LINE_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*line\b[^\n/\\]*(?=$|/[/*])|^#line .*\"$", re.MULTILINE)


class Program:
    def __init__(self, template: Source, options: Options, tree: SourceTree) -> None:
        self._template = template
        self._options = options
        self._tree = tree
        self._variables = {**options.variables, "defines": options.defines}
        self._shader, self._template_words = self._render()
        self._includes = tree.includes(template.folder, self.headers)
        self._files = (self._shader, *self._includes.files)
        self._missing: dict[str, str] = {}  # From a made-up name to what to say about it.
        self.warnings: list[str] = []

    @property
    def headers(self) -> tuple[str, ...]:
        return self._shader.headers

    def unread_macros(self) -> list[str]:
        """Those that neither the template, an include nor another macro mentions."""
        defines = self._options.defines
        values = Source("", "\n".join(map(str, defines.values())), None)
        words = self._template_words.union(
            *(f.words for f in (self._template, values, *self._files))
        )
        return [macro for macro in defines if macro.partition("(")[0] not in words]

    def read_variables(self) -> list[str]:
        return [name for name in self._options.variables if name in self._template_words]

    def spirv(self, *, optimize: bool) -> bytes:
        return self._run("optimize" if optimize else "compile")

    def expanded(self) -> str:
        """GLSL that stands alone, with every macro and include expanded."""
        lines = self._run("preprocess").decode(errors="replace").splitlines()
        kept = (line.rstrip() for line in lines if line.strip() and not line.startswith("#line"))
        return "".join(f"{line}\n" for line in kept)

    def _render(self) -> tuple[Source, frozenset[str]]:
        template = self._template
        if "${" not in template.text and "{%" not in template.text:
            return template, frozenset()
        from gpurt._compiler.template import render

        text, words = render(template, self._variables)
        return Source(template.name, normalized(text, template.name), template.folder), words

    @cached_property
    def _job(self) -> Job:
        files = {_file_name(index): self._relinked(index) for index in range(len(self._files))}
        if not any("__LINE__" in text for text in files.values()):
            # Then all that `#line` can do is make messages point away from the user's file.
            files = {name: _LINE_DIRECTIVE.sub("", text) for name, text in files.items()}
        files |= {gates.name_for(name): gates.text_for(name) for name in list(files)[1:]}
        macros = {name: str(value) for name, value in self._options.defines.items()}
        return Job(files, macros, self._options.vulkan_version)

    def _relinked(self, index: int) -> str:
        file, links = self._files[index], self._includes.links[index]

        def relink(found: re.Match[str]) -> str:
            if not (header := found["header"]):
                return found[0]
            if (position := links[header]) is not None:
                name = gates.name_for(_file_name(1 + position))
            else:  # Not yet an error: the preprocessor may skip this line.
                name = _file_name(len(self._files) + len(self._missing))
                folders = ", ".join(map(str, self._tree.search_path(file.folder, header)))
                self._missing[name] = f"cannot find {header} to include. Looked in: {folders}."
            return f'{found[0].removesuffix(header)}"{name}"'

        return INCLUDE.sub(relink, file.text)

    def _run(self, action: Action) -> bytes:
        if not self._shader.text.strip():
            raise CompileError(f"{self._template.name} is empty.")
        _check_version(self._shader.text, self._template.name)
        output, log = find_compiler().run(action, self._job)
        messages = [self._explain(entry) for entry in log_entries(log, failed=output is None)]
        if output is None:
            raise CompileError("\n".join(messages) or log.strip())
        self.warnings = messages
        return output

    def _explain(self, entry: str) -> str:
        entry = gates.explained(entry)
        if not (found := _MESSAGE.fullmatch(entry)) or int(found[1]) >= len(self._files):
            return self._with_real_names(entry)
        index, line, message = int(found[1]), int(found[2] or 0), found[3].strip()
        if (name := _FILE_NAME.search(message)) and name[0] in self._missing:
            message = self._missing[name[0]]
        if index == 0 and 0 < line <= len(self._origins):
            line = blamed_line(self._origins[line - 1], message)
        source = self._files[index] if index else self._template
        return located(source, line or None, self._with_real_names(message))

    def _with_real_names(self, text: str) -> str:
        names = {_file_name(index): file.name for index, file in enumerate(self._files)}
        return _FILE_NAME.sub(lambda found: names.get(found[0], found[0]), text)

    @cached_property
    def _origins(self) -> list[list[Piece]]:
        if self._shader is self._template:
            return []
        from gpurt._compiler.template import trace_lines

        return trace_lines(self._template, self._variables)


def _check_version(text: str, name: str) -> None:
    """Given a version that has no compute shaders, glslang prints all its built-ins on stdout."""
    found = _VERSION.search(re.sub(COMMENT, " ", text))
    if not found or int(found[1]) not in (_ES_VERSIONS if found[2] else _VERSIONS):
        has = f"`{found[0]}`" if found else "no #version"
        raise CompileError(
            f"{name} has {has}, but a compute shader needs one such as #version 450."
        )


def _file_name(index: int) -> str:
    return f"gpurt-{index}.glsl"
