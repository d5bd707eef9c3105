import pytest

from da3d_bench.ops.cpu import jit


def double(value):
    return 2 * value


def flip_a_bit(content):
    at = content.find(b"ELF") + 100  # In a data file this is object code, which unpickles.
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(jit.config, "CACHE_DIR", str(tmp_path))
    assert jit.kernel(double)(21) == 42
    return tmp_path


def compilations_and_answer(value):
    fresh = jit.kernel(double)
    answer = fresh(value)
    return fresh.stats.cache_misses.total(), answer


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda old: old[: len(old) // 2], lambda old: bytes(len(old)), flip_a_bit],
    ids=["emptied", "halved", "zeroed", "garbled"],
)
def test_a_damaged_file_is_compiled_again_and_then_reused(folder, suffix, damage):
    (path,) = folder.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert compilations_and_answer(21) == (1, 42)
    assert compilations_and_answer(21) == (0, 42)


def test_the_code_of_another_signature_is_not_used(folder):
    assert compilations_and_answer(0.25) == (1, 0.5)
    for_integers, for_floats = sorted(folder.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert compilations_and_answer(0.25) == (1, 0.5)
