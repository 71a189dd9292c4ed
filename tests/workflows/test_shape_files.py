import re
from pathlib import Path

import numpy as np
import pytest

import gpurt
from gpurt._workflows.shape_files import Product, read_shapes

CASES = Path(__file__).parents[3] / "shared" / "cases"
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "m,n,k,batch,dtype\n49,1024,32,36,f16\n1,3,5,1,f32",
        "Title;;\r\n\r\nM;N;K;Batch size;Type;\r\n49;1024,0;32;36;FP16;\r\n;;\r\n1;3;5;1;float;",
        'note, dtype ,k,n,m,batch\n"a, b",half,32,"1,024",49.0,36\n# one row\n,f32,5,3,1,1\n',
        "m\tn\tk\tbatch\tdtype\n49\t1024\t32\t36\tf16\nm\tn\tk\tbatch\tdtype\n1\t3\t5\t1\tf32\n",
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


@pytest.mark.skipif(not CASES.is_dir(), reason="../shared/cases is not there")
def test_the_whole_arm_file_has_the_shapes_of_the_csv():
    arm, csv = (read_shapes(CASES / name, FULL) for name in ("arm-tuner.csv", "gemm-shapes.csv"))
    assert (arm.row_count, len(arm.rows), arm.faults) == (3716, 1032, [])
    assert {product for product, _ in arm.rows} == {product for product, _ in csv.rows}
