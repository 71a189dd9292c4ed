import pytest

from tests.hub import from_hub


@pytest.mark.slow
def test_the_sentence_about_code_ranks_first(example):
    from_hub("Xenova/all-MiniLM-L6-v2", "tokenizer.json", "onnx/model.onnx")
    done = example("similarity.py")
    assert done.returncode == 0, done.stderr
    _, first, *others = (line.split(maxsplit=1) for line in done.stdout.splitlines())
    assert first[1] == "Tips for speeding up slow code"
    assert all(float(first[0]) > float(other[0]) + 0.2 for other in others)


def test_a_folder_without_the_files_gets_one_line(example):
    done = example("similarity.py", "--model", ".")
    assert (done.returncode, done.stderr) == (1, "error: . has no tokenizer.json\n")
