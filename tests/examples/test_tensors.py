def test_the_tour_matches_numpy(example):
    done = example("tensors.py")
    assert done.returncode == 0, done.stderr
    checks = done.stdout.splitlines()[1:]
    assert all("matches NumPy" in line for line in checks)
    assert checks[-1].startswith("your own kernel")
