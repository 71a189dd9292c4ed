"""What a template cannot reach, and cannot spend."""

import tracemalloc

import pytest

from gpurt._compiler import allowance, template
from gpurt._core.errors import CompileError
from tests.compiler.support import rendered

BIG = "{% set big = 'a' * 10**7 %}"


def doubling(first, step):
    return (
        f"{{% set n = namespace(x={first}) %}}{{% for i in range(60) %}}"
        f"{{% set n.x = {step} %}}{{% endfor %}}${{n.x}}"
    )


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "table | attr('__class__')",
        "table['__class__']",
        "[table] | map(attribute='__class__') | first",
        "'{0.__class__}'.format(table)",
        "('{0.__class__}' | attr('format'))(table)",
        "'{a.__class__}'.format_map({'a': table})",
        "'{}'.format.__globals__",
        "cycler.__init__.__globals__",
        "namespace.mro()",
        "self._TemplateReference__context",
        "table.rows.append(1)",
        "table.clear()",
        "(1).to_bytes(10**10, 'big')",
        "'\\t'.expandtabs(10**9)",
    ],
)
def test_python_is_out_of_reach_even_from_a_manifests_values(expression):
    table = {"rows": [1]}
    with pytest.raises(CompileError, match="unsafe"):
        rendered(f"${{{expression}}}", table=table)
    assert table == {"rows": [1]}


def test_values_are_never_rendered_themselves():
    value = "${7 * 7} {% if %} {{ 7 }}"
    assert rendered("${v}|${defines.M}", v=value, defines={"M": value}) == f"{value}|{value}"


HUGE_EXPRESSIONS = [
    "'a' * 10**10",
    "10**10 * [0]",
    "[big] * 999",
    f"[{'big, ' * 99}]",
    f"({'big, ' * 99})",
    "{1: big, 2: big}",
    "dict(a=big, b=big)",
    "cycler(big, big)",
    "big + big",
    "big ~ big",
    "big | list",
    "'a' | center(10**9)",
    "'a'.ljust(10**9)",
    "['a'] | map('center', width=10**9) | list",
    "('a\\n' * 99) | indent(10**7)",
    "('a\\n' * 99) | indent(big)",
    "'%999999999d' % 1",
    "'%.999999999f' | format(1)",
    "('%(a)s' * 99) % {'a': big}",
    "'{:999999999}'.format(1)",
    "'{:{}}'.format(1, 10**9)",
    "range(99) | join(big)",
    "big.join('a' * 99)",
    "big | replace('a', 'b' * 99)",
    "big.replace('', 'b' * 99)",
    "[1] | batch(10**8, 0) | list",
    "1 | round(10**8, 'floor')",
    "'%999999999d' is odd",
    "([[1] * 99] * 999) | sum(start=[])",
]
FLOOD = "{% for i in range(999) %}${big}{% endfor %}"
KEEPERS = [
    "{% set x %}...{% endset %}",
    "{% filter upper %}...{% endfilter %}",
    "{% macro m() %}...{% endmacro %}${m()}",
    "{% macro m() %}${caller()}{% endmacro %}{% call m() %}...{% endcall %}",
    "{% for x in [1] recursive %}...{% endfor %}",
]
RUNAWAYS = [
    *((f"${{{expression}}}", "at most 16 MiB") for expression in HUGE_EXPRESSIONS),
    ("{% for i in range(99) %}${big}{% endfor %}", "at most 16 MiB"),
    (doubling("'a'", "n.x ~ n.x"), "at most 16 MiB"),
    (doubling("big[:9999]", "[n.x, n.x]"), "at most 16 MiB"),
    ("{% macro f() %}${f(varargs, varargs)}{% endmacro %}${f(big[:9999])}", "at most 16 MiB"),
    *((each.replace("...", FLOOD), "256 MiB") for each in KEEPERS),
    ("${range(999) | map(attribute='x', default=big) | first}", "256 MiB"),
    ("${('{0}' * 999).format(big)}", "256 MiB"),
    ("${'%*d' % (10**9, 1)}", "write the width"),
    ("${'a' | round(9, 'floor')}", "bad operand"),
    ("${9**(9**9)}", "4096 bits"),
    (doubling("3", "n.x * n.x"), "4096 bits"),
    ("${('f' * 9999) | int(base=16)}", "4096 bits"),
    ("${range(10**9) | sum}", "Range too big"),
    ("{% macro f() %}${f()}{% endmacro %}${f()}", "recursion"),
    ("${" + "(" * 999 + "1" + ")" * 999 + "}", "recursion"),
    ("{% " + '\\"' * 99_999, "unexpected"),
]


@pytest.mark.parametrize(("text", "message"), RUNAWAYS, ids=[text[:50] for text, _ in RUNAWAYS])
def test_a_runaway_is_refused_before_it_takes_much_memory(text, message):
    tracemalloc.start()
    try:
        with pytest.raises(CompileError, match=message):
            rendered(BIG + text)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}${n and f(n - 1)[:0] ~ f(n - 1)[:0]}{% endmacro %}${f(40)}",
        "${[1] | slice(10**12) | last}",
    ],
)
def test_steps_are_limited(text, monkeypatch):
    monkeypatch.setattr(allowance, "MAX_STEPS", 5000)
    with pytest.raises(CompileError, match=r"^t\.comp:1: .*5,000 iterations and calls"):
        rendered(text)


@pytest.mark.parametrize(
    "text",
    [
        "{% for i in range(99999) if 'ab' in big %}{% endfor %}",
        "${(['ab'] * 99999) | select('in', big)}",
        "${range(99999) | sort(attribute='real,' * 9999 ~ 'real')}",
    ],
)
def test_slow_steps_are_limited_by_their_time(text, monkeypatch):
    monkeypatch.setattr(allowance, "MAX_CPU_SECONDS", 0.1)
    with pytest.raises(CompileError, match="s to render"):
        rendered(BIG + text)


def test_tags_are_limited(monkeypatch):
    monkeypatch.setattr(template, "MAX_TOKENS", 100)
    with pytest.raises(CompileError, match=r"^t\.comp:26: .*100 tokens"):
        rendered("${1}\n" * 99)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("${'%#010x, %.2f, 100%%' % (2**32 - 1, 0.5)}", "0xffffffff, 0.50, 100%"),
        ("${'%(a)s' % {'a': 2**40}} ${'%s' | format(2**40)}", f"{2**40} {2**40}"),
        ("${'{:0{}x} {n}'.format(2**32 - 1, 9, n=1)}", "0ffffffff 1"),
        ("${range(5) | select('odd') | map('string') | join(d=', ')}", "1, 3"),
        ("${range(3) | batch(2, 9) | sum(start=[])} ${1.26 | round(1)}", "[0, 1, 2, 9] 1.3"),
        ("{% filter indent(2, first=true) %}a\nb{% endfilter %}", "  a\n  b"),
        ("{% for a, b in {1: 2}.items() %}${'-'.join([a ~ '', b | string])}{% endfor %}", "1-2"),
        ("{% for x in [[1], 2] recursive %}${x if x is number else loop(x)}{% endfor %}", "12"),
        ("{% macro m() %}<${caller(1)}>{% endmacro %}{% call(x) m() %}${x}{% endcall %}", "<1>"),
        ("${[3, 4][1]} ${'ab'[1:]} ${9 is divisibleby 3}", "4 b true"),
        ("${{'encode': 1}.encode} ${namespace(translate=2).translate}", "1 2"),
        (doubling("[]", "n.x + [i]"), str([*range(60)])),
        (doubling("1", "namespace(a=n.x, b=n.x)"), "<namespace>"),
    ],
)
def test_ordinary_templates_do_not_notice(text, want):
    assert rendered(text) == want
