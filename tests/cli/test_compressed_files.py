"""gzip and zstd around every format, against Python's gzip and the zstd that Zarr uses."""

import gzip
import io
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import safetensors.numpy

import tensoryard as ty
from harness import assert_same, sample

ZSTD = numcodecs.Zstd(checksum=True)
PACK = {"gz": gzip.compress, "zst": ZSTD.encode}
UNPACK = {"gz": gzip.decompress, "zst": lambda data: bytes(ZSTD.decode(data))}
suffixes = pytest.mark.parametrize("suffix", PACK)


def read(cli, source, *flags, stdin=b""):
    result = cli.run("convert", source, *flags, "-o", "-", stdin=stdin)
    assert result.returncode == 0, result.stderr.decode()
    return np.load(io.BytesIO(result.stdout))


@suffixes
@pytest.mark.parametrize("extension", ["npy", "npz", "safetensors", "bin", "mtx", "json", "csv"])
def test_every_format_both_ways(cli, extension, suffix):
    np.save("in.npy", a := sample(ty.float64, (300, 100)))
    plain, packed = Path(f"a.{extension}"), Path(f"a.{extension}.{suffix}")
    flags = ["--dtype=float64", "--shape=-1,100"] * (extension == "bin")
    cli("convert", "in.npy", "-o", packed)
    plain.write_bytes(UNPACK[suffix](packed.read_bytes()))
    assert_same(read(cli, plain, *flags), a)
    packed.write_bytes(PACK[suffix](plain.read_bytes()))
    assert_same(read(cli, packed, *flags), a)


@suffixes
def test_pipes_keys_and_joined_parts(cli, suffix):
    joined = PACK[suffix](b"1,2\n3,") + PACK[suffix](b"4\n")
    assert read(cli, "-", stdin=joined).tolist() == [[1, 2], [3, 4]]
    piped = cli.run("convert", "[1, 2]", "-o", "-", f"--format=csv.{suffix}").stdout
    assert UNPACK[suffix](piped) == b"1\n2\n"
    arrays = {"a": np.ones(3), "b": np.arange(4.0)}
    Path(f"in.safetensors.{suffix}").write_bytes(PACK[suffix](safetensors.numpy.save(arrays)))
    assert_same(read(cli, f"in.safetensors.{suffix}:b"), arrays["b"])


def test_raw_binary_that_only_starts_like_gzip(cli):
    Path("a.bin").write_bytes(data := b"\x1f\x8b\x08\x00")
    assert read(cli, "a.bin", "--dtype=uint8").tobytes() == data


@suffixes
@pytest.mark.parametrize("operands", [("x", "-:a"), ("x/", "-")])
def test_a_cut_or_damaged_file_stores_nothing(cli, session, suffix, operands):
    arrays = {"a": sample(ty.float64, 1000), "b": sample(ty.float64, 1000)}
    whole = PACK[suffix](safetensors.numpy.save(arrays))
    assert "cut short" in cli.error(1, "put", *operands, stdin=whole[:-1])
    # The last bytes are the checksum and, for gzip, the length.
    damaged = whole[:-1] + bytes([whole[-1] ^ 1])
    for data in (damaged, whole + b"and more"):
        assert "cannot read it as" in cli.error(1, "put", *operands, stdin=data)
    assert "compressed twice" in cli.error(1, "put", *operands, stdin=PACK[suffix](whole))
    assert session.list() == []


@suffixes
def test_what_expands_past_the_limit_is_refused(cli, suffix):
    # Whole, this would be 16 GiB.
    Path("bomb.csv").write_bytes(PACK[suffix](b"0,0\n" * (1 << 20)) * 4096)
    assert "past the limit of 256 MiB" in cli.error(1, "convert", "bomb.csv")
    small = PACK[suffix](b"0,0\n" * 1024)
    assert "--max-expanded" in cli.error(1, "convert", "-", "--max-expanded=4095", stdin=small)
    assert read(cli, "-", "--max-expanded=4KiB", stdin=small).shape == (1024, 2)
