import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from relax.embedders.cache import EmbeddingCache
from tests.support import FIRE, build_tiny_network, embed_items


@pytest.fixture
def embedder(tmp_path, monkeypatch):
    monkeypatch.setenv("RELAX_CACHE_DIR", str(tmp_path))
    return build_tiny_network()[1]


def list_entries(cache_root):
    return sorted(cache_root.glob("relax-cache/embeddings/*.float16"))


def test_get_returns_none_for_missing_entry(embedder):
    assert EmbeddingCache(embedder).get(embed_items(embedder, [FIRE]).examples) is None


def test_get_returns_stored_vectors(embedder):
    cache, block = EmbeddingCache(embedder), embed_items(embedder, [FIRE])
    cache.put(*block)
    assert_array_equal(cache.get(block.examples), block.vectors)


@pytest.mark.parametrize(
    "corrupt_content",
    [lambda content: content[:-9], lambda _: b"", lambda c: bytes([c[0] ^ 1]) + c[1:]],
    ids=["truncated", "empty", "flipped_bit"],
)
def test_corrupt_entry_is_discarded(embedder, tmp_path, corrupt_content):
    cache, block = EmbeddingCache(embedder), embed_items(embedder, [FIRE])
    cache.put(*block)
    (path,) = list_entries(tmp_path)
    path.write_bytes(corrupt_content(path.read_bytes()))
    assert cache.get(block.examples) is None
    assert not path.exists()


@pytest.fixture
def full_cache(embedder, monkeypatch):
    """A cache whose limit allows one block, the block that it stores, and another block."""
    stored_block, new_block = (embed_items(embedder, [FIRE + suffix]) for suffix in "!?")
    monkeypatch.setenv("RELAX_CACHE_GB", f"{1.5 * stored_block.vectors.nbytes / 1e9:.12f}")
    cache = EmbeddingCache(embedder)
    cache.put(*stored_block)
    return cache, stored_block, new_block


def test_full_cache_keeps_recent_entry(full_cache):
    cache, stored_block, new_block = full_cache
    cache.put(*new_block)
    assert cache.is_full
    assert cache.get(new_block.examples) is None
    assert_array_equal(cache.get(stored_block.examples), stored_block.vectors)


def test_full_cache_evicts_stale_entry(full_cache, tmp_path):
    cache, stored_block, new_block = full_cache
    (path,) = list_entries(tmp_path)
    os.utime(path, (0, 0))
    cache.put(*new_block)
    assert cache.get(stored_block.examples) is None
    assert_array_equal(cache.get(new_block.examples), new_block.vectors)


def test_nearly_full_disk_gets_no_entry(embedder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=10**8))
    EmbeddingCache(embedder).put(*embed_items(embedder, [FIRE]))
    assert list_entries(tmp_path) == []
    assert "nearly full, with 0.1 GB free" in caplog.text


def test_concurrent_readers_never_see_partial_entry(embedder, caplog):
    block = embed_items(embedder, [f"{FIRE} {index}" for index in range(200)])

    def write_and_read(cache):
        for _ in range(10):
            cache.put(*block)
            assert_array_equal(cache.get(block.examples), block.vectors)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_and_read, [EmbeddingCache(embedder) for _ in range(3)]))
    assert not caplog.text


def test_eviction_keeps_user_files(embedder, tmp_path, monkeypatch):
    monkeypatch.setenv("RELAX_CACHE_GB", "0")
    cache, directory = EmbeddingCache(embedder), tmp_path / "relax-cache/embeddings"
    (tmp_path / "embeddings").mkdir()
    user_files = [tmp_path / f"embeddings/{'a' * 64}.float16", directory / "glove.txt"]
    for path in user_files:
        path.write_text("user data")
    (symlink := directory / f"{'b' * 64}.float16").symlink_to(user_files[0])
    for path in (*user_files, symlink):
        os.utime(path, (0, 0), follow_symlinks=False)
    cache.put(*embed_items(embedder, [FIRE]))
    assert cache.is_full
    assert [path.read_text() for path in (*user_files, symlink)] == ["user data"] * 3


def test_unusable_directory_disables_cache(embedder, tmp_path, caplog):
    (tmp_path / "relax-cache/embeddings").mkdir(parents=True)
    (tmp_path / "relax-cache/embeddings/glove.txt").touch()
    cache, block = EmbeddingCache(embedder), embed_items(embedder, [FIRE])
    cache.put(*block)
    assert cache.get(block.examples) is None
    assert "Set RELAX_CACHE_DIR" in caplog.text
