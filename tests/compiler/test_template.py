import numpy as np
import pytest

from gpurt._core.errors import CompileError
from tests.compiler.support import HEAD, compiled, rendered, storing, write

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.mark.parametrize(
    "text",
    [
        "float m[2][2] = {{1, 2}, {3, 4}};\n\n",
        "void main() {#if\n}",
        "// ${x} {% if %} {# \nint a;",
        "// goes on \\\n ${x}\n",
        "/* ${x\n {% raw %} ' */ int a;",
        'debugPrintfEXT("{%d} ${ // ", 1);',
        "a\fb\n",
    ],
)
def test_plain_glsl_renders_as_itself(text):
    assert rendered(text) == text


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("${7 // 2} ${n} // ${n}", "3 4 // ${n}"),
        ("{% if n // 2 %}${'/*'}${n}{% endif %}", "/*4"),
        ("${ {'a': 9}['a'] // 2 } ${n}", "4 4"),
        ("${n > 1} ${none}.", "true ."),
        ('#include "lib//${n}.glsl"', '#include "lib//4.glsl"'),
        ("{% raw %}${n} // ${n}{% endraw %}", "${n} // ${n}"),
        ("{% for i in range(n) %}${i}${', ' if not loop.last}{% endfor %}", "0, 1, 2, 3"),
    ],
)
def test_tags(text, want):
    assert rendered(text, n=4) == want


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("${missing}", "'missing' is undefined"),
        ("{% if %}", "Expected an expression"),
        ("${1 // 0}", "by zero"),
        ("${'a'.upper}", "call it"),
        ("{% include 'other.comp' %}", "#include only"),
    ],
)
def test_faults_name_their_line(text, message):
    with pytest.raises(CompileError, match=rf"^t\.comp:3: .*{message}"):
        rendered(f"/* one\n two ${{ */\n{text}\n")


BODIES = {
    "loop": "{% for i in range(9) %}\ndata[${i}] = 1.0;\n{% endfor %}\noops;",
    "inside_loop": "{% for i in range(9) %}\ndata[${i}] = 1.0;\noops;\n{% endfor %}",
    "dropped_branch": "{% if false %}\n\n\n{% else %}\n\noops;\n{% endif %}",
    "joined_lines": "data[0] = 1.0;\n\n{%- if true -%}\n\n  oops;\n{%- endif %}",
    "long_tag": "{% set x = [1,\n2,\n3] %}\noops;",
    "after_long_value": "data[0] = ${lines};\noops;",
    "beside_long_value": "data[0] = ${lines} + oops;\n",
    "inside_long_value": "\n${lines ~ ' + oops;'}\n",
    "macro": "{% macro m() -%}\noops;\n{%- endmacro %}\n\n${m() | trim}",
    "comment": "/* {% \n ${ \n */\noops;",
    "line_directive": "#line 500\n\noops;",
    "named_line_directive": '#line 500 "a/b.glsl"\n${""}\noops;',
}


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("body", BODIES)
def test_glsl_errors_name_the_line_that_the_user_wrote(tmp_path, body):
    text = f"{HEAD}void main() {{\n{BODIES[body]}\n}}\n"
    line = 1 + text[: text.index("oops")].count("\n")
    write(tmp_path, {"ré: 1/k.comp": text.replace("\n", "\r\n")})
    with pytest.raises(CompileError, match=f"ré: 1/k.comp:{line}: 'oops' : undeclared"):
        compiled(tmp_path / "ré: 1/k.comp", variables={"lines": "1.0\n+ 2.0\n+ 3.0"})


def test_templates_see_macros_and_numpy_values():
    source = storing("${defines.N + scale[1]} {% if 'NEG' in defines %} * -1.0 {% endif %}")
    got = compiled(source, defines={"N": np.int32(2), "NEG": True}, variables={"scale": np.ones(2)})
    assert got.spirv == compiled(storing("-3.0")).spirv


@pytest.mark.parametrize("variables", [{"f": print}, {"defines": 1}, {"a b": 1}, {"x": [object()]}])
def test_variables_are_plain_data(variables):
    with pytest.raises(CompileError, match=r"cannot name a variable|must be made of"):
        compiled(storing("1.0"), variables=variables)
