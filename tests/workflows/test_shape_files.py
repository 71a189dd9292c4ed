import csv
import io
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._workflows.shape_files import Product, read_shapes
from tests.support import seeded, shared_file

HALF, FULL = np.dtype("float16"), np.dtype("float32")
PRODUCTS = [Product(49, 1024, 32, 36, HALF), Product(1, 3, 5, 1, FULL)]
ARM = """\
gemm_mm_reshaped_lhs_t_rhs_nt_3do_f16_49_1024_32_36_4_4_4_4_8_true_true_midgard_MP4;2;8;3
activation_layer_f16_672_14_midgard_MP4;3;2;3
gemm_mm_native_F32_1_3_5_1_g76_MP4;0;0;0"""


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "shapes").write_bytes(text.encode(encoding))
        return read_shapes(tmp_path / "shapes", FULL)

    return from_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,batch,dtype\n49,1024,32,36,f16\n1,3,5,1,f32",
        "Größen;;\r\n\r\nM;N;K;Batch size;Type;\r\n49;1024,0;32;36;FP16;\r\n;;\r\n1;3;5;1;float;",
        'note, dtype ,k,n,m,batch\n"a, b",half,32,"1,024",49.0,36\n# one row\n,f32,5,3,1,1\n',
        "m\tn\tk\tbatch\tdtype\n49\t1024\t32\t36\tf16\nm\tn\tk\tbatch\tdtype\n1\t3\t5\t1\tf32\n",
        "# m,n,k,batch,dtype\r4.900000000000000000e+01,1024,32,36,f16\r# end\r1,3,5,1,f32",
        "# m n k are sizes\nm n k batch dtype\n49 1024 32 36 f16\nk n m\n5 3 1",
        "m   n     k   batch  dtype\n49  1.024E+03  32  36     f16\n1   3     5   1      f32\n",
    ],
)
def test_a_csv_is_read_as_people_save_it(read, text, encoding):
    shapes = read(text, encoding)
    assert (shapes.rows, shapes.faults) == ([(product, None) for product in PRODUCTS], [])


def test_the_batch_and_the_dtype_may_be_left_out(read):
    assert read("m,n,k\n1,3,5").rows == [(PRODUCTS[1], None)]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("0,3,5,1,f32", "m '0'"),
        ("1,-3,5,1,f32", "n '-3'"),
        ("1,3,1.024,1,f32", "k '1.024'"),
        ("1,3,1.000,1,f32", "k '1.000'"),
        ("10³,3,5,1,f32", "m '10.3'"),
        ("#REF!,3,5,1,f32", "m '#REF!'"),
        ("#N/A,3,5,1,f32", "m '#N/A'"),
        ("1,3,5,,f32", "batch ''"),
        ("1,3,5,1,int8", "dtype 'int8'"),
        ("1,3,5", "3 fields"),
        ("1,1,024,5,1,f32", "6 fields"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_used(read, row, fault):
    shapes = read(f"m,n,k,batch,dtype\n\n{row}\n1,3,5,1,f32")
    assert shapes.rows == [(PRODUCTS[1], None)]
    assert re.match(f"line 3 has {fault}", *shapes.faults)


def test_a_size_in_another_encoding_is_named_as_such(read):
    assert "not UTF-8" in read("m;n;k\n1\xa0024;1;1", "cp1252").faults[0]


def test_rows_are_limited(read):
    with pytest.raises(gpurt.ArgumentError, match="100,000 rows"):
        read("m,n,k" + "\n1,1,1" * 100_000)


@seeded(50)
@given(
    st.lists(st.builds(Product, *[st.integers(1, 10**9)] * 4, st.sampled_from([HALF, FULL]))),
    st.permutations(Product._fields),
    st.sampled_from(",;\t| "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_table_comes_back_as_it_was_written(read, products, columns, delimiter, quoting):
    writer = csv.DictWriter(text := io.StringIO(), columns, delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(product._asdict() for product in products)
    shapes = read(text.getvalue())
    assert (shapes.rows, shapes.faults) == ([(product, None) for product in products], [])


@seeded(150)
@given(
    st.sampled_from(["m,n,k,dtype\n", "gemm_mm_f16_1_2_3_4;1;1;1\n", ""]),
    st.lists(st.sampled_from([*'mnk,; \t\n"#.e+_01\u0664', "f16", "1,1,", ";1;1;1", "gemm_mm_"])),
)
def test_any_text_gives_sizes_from_1_up_or_is_refused(read, start, pieces):
    with suppress(gpurt.ArgumentError):
        assert all(min(product[:4]) >= 1 for product, _ in read(start + "".join(pieces)).rows)


@pytest.mark.parametrize("text", ["", "1,3,5,1,f32", "m,n,k,m\n1,2,3,4", "a\0b\0\0\0c\0\1"])
def test_other_files_are_refused(read, text):
    with pytest.raises(gpurt.ArgumentError, match="--shapes"):
        read(text)


@pytest.mark.parametrize(
    "text", [ARM, ARM.replace(";", ","), "config_id;lws;wbsm\n" + ARM.replace("\n", ";0\n") + ";0"]
)
def test_an_arm_file_gives_shapes_and_sizes(read, text):
    shapes = read(text)
    assert shapes.rows == [(PRODUCTS[0], (2, 8, 3)), (PRODUCTS[1], (0, 0, 0))]
    assert (shapes.other_kernels, shapes.faults) == ({"activation_layer": 1}, [])


def test_the_whole_arm_file_has_the_shapes_of_the_csv():
    arm, table = (
        read_shapes(shared_file(f"cases/{x}.csv"), FULL) for x in ("arm-tuner", "gemm-shapes")
    )
    assert (arm.row_count, len(arm.rows), arm.faults) == (3716, 1032, [])
    assert {product for product, _ in arm.rows} == {product for product, _ in table.rows}
