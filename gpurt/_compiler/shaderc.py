"""shaderc's C library, in process. cffi releases the GIL while it works."""

from pathlib import Path
from typing import Any

import cffi

from gpurt._compiler.backend import Action, Job, Result

_COMPUTE_STAGE = 2
_VULKAN = 0
_FOR_PERFORMANCE = 2
_SUCCESS = 0

_ffi: Any = cffi.FFI()
_ffi.cdef("""
    typedef struct {
        const char *name; size_t name_length; const char *text; size_t text_length; void *user;
    } include;
    typedef include *(*resolve_fn)(void *, const char *, int, const char *, size_t);
    typedef void (*release_fn)(void *, include *);

    void *shaderc_compiler_initialize(void);

    void *shaderc_compile_options_initialize(void);
    void shaderc_compile_options_release(void *);
    void shaderc_compile_options_add_macro_definition(void *, char *, size_t, char *, size_t);
    void shaderc_compile_options_set_optimization_level(void *, int);
    void shaderc_compile_options_set_target_env(void *, int, uint32_t);
    void shaderc_compile_options_set_include_callbacks(void *, resolve_fn, release_fn, void *);

    void *shaderc_compile_into_spv(void *, char *, size_t, int, char *, char *, void *);
    void *shaderc_compile_into_preprocessed_text(
        void *, char *, size_t, int, char *, char *, void *);
    void *shaderc_assemble_into_spv(void *, char *, size_t, void *);

    int shaderc_result_get_compilation_status(void *);
    size_t shaderc_result_get_length(void *);
    const char *shaderc_result_get_bytes(void *);
    const char *shaderc_result_get_error_message(void *);
    void shaderc_result_release(void *);
""")


class Shaderc:
    def __init__(self, path: Path) -> None:
        self._lib = _ffi.dlopen(str(path))
        try:
            self._compiler = self._lib.shaderc_compiler_initialize()
        except AttributeError:
            raise OSError("it is not the shaderc library") from None

    def run(self, action: Action, job: Job) -> Result:
        lib = self._lib
        name, text = (_encode(part) for part in next(iter(job.files.items())))
        includer = _Includer(job)
        options = lib.shaderc_compile_options_initialize()
        with _ffi.gc(options, lib.shaderc_compile_options_release):
            self._configure(options, action, job, includer)
            source = (self._compiler, text, len(text))
            if action == "assemble":
                result = lib.shaderc_assemble_into_spv(*source, options)
            else:
                translate = (
                    lib.shaderc_compile_into_preprocessed_text
                    if action == "preprocess"
                    else lib.shaderc_compile_into_spv
                )
                result = translate(*source, _COMPUTE_STAGE, name, b"main", options)
        with _ffi.gc(result, lib.shaderc_result_release):
            log = _ffi.string(lib.shaderc_result_get_error_message(result)).decode(errors="replace")
            if lib.shaderc_result_get_compilation_status(result) != _SUCCESS:
                return Result(None, log)
            size = lib.shaderc_result_get_length(result)
            return Result(_ffi.unpack(lib.shaderc_result_get_bytes(result), size), log)

    def _configure(self, options: Any, action: Action, job: Job, includer: "_Includer") -> None:
        lib = self._lib
        major, minor = job.vulkan_version
        lib.shaderc_compile_options_set_target_env(options, _VULKAN, major << 22 | minor << 12)
        lib.shaderc_compile_options_set_include_callbacks(
            options, includer.resolve, includer.release, _ffi.NULL
        )
        if action == "optimize":
            lib.shaderc_compile_options_set_optimization_level(options, _FOR_PERFORMANCE)
        for macro in job.macros.items():
            name, value = map(_encode, macro)
            lib.shaderc_compile_options_add_macro_definition(
                options, name, len(name), value, len(value)
            )


class _Includer:
    """Serves a job's files to shaderc, and owns their memory until the job is over."""

    def __init__(self, job: Job) -> None:
        self._files = job.files
        self._replies: dict[tuple[str, str], tuple[Any, ...]] = {}
        self.resolve = _ffi.callback("resolve_fn", self._resolve)
        self.release = _ffi.callback("release_fn", lambda _user, _reply: None)

    def _resolve(self, _user: Any, requested: Any, _kind: int, _parent: Any, _depth: int) -> Any:
        name = _ffi.string(requested).decode(errors="replace")
        if name not in self._files:
            return self._reply("", "Cannot find or open include file.")
        return self._reply(name, self._files[name])

    def _reply(self, name: str, text: str) -> Any:
        """An empty name makes `text` an error message."""
        if (name, text) not in self._replies:
            strings = [_ffi.new("char[]", _encode(part)) for part in (name, text)]
            fields = [field for string in strings for field in (string, len(string) - 1)]
            self._replies[name, text] = (_ffi.new("include *", fields), *strings)
        return self._replies[name, text][0]


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")
