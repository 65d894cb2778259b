"""The CLI names a format that it does not read, and gives a Python line that loads the file."""

import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import zarr

import tensoryard as ty
from harness import assert_same

U = np.arange(6.0).reshape(2, 3)


def hdf5(path, **options):
    with h5py.File(path, "w", **options) as file:
        file["u"] = U


def mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["u"] = U.T
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def netcdf(path):
    with scipy.io.netcdf_file(path, "w") as file:
        file.createDimension("t", 2)
        file.createDimension("x", 3)
        file.createVariable("u", "d", ("t", "x"))[:] = U


def zipped_zarr(path):
    with zarr.storage.ZipStore(path, mode="w") as store:
        zarr.create_array(store, name="u", data=U)


@pytest.mark.parametrize(
    ("source", "save", "name"),
    [
        ("a.h5:u", hdf5, "HDF5"),
        ('it\'s "KEY".dat:u', lambda path: hdf5(path, userblock_size=512), "HDF5"),
        ("a.nc:u", netcdf, "NetCDF"),
        ("a.mat:u", lambda path: scipy.io.savemat(path, {"u": U}), "a MAT-file"),
        ("a.mat:u", lambda path: scipy.io.savemat(path, {"u": U}, format="4"), "a MAT-file"),
        ("a.mat:u", mat_73, "a MAT-file of version 7.3"),
        ("a.zarr", lambda path: zarr.create_array(path, data=U), "Zarr"),
        ("a:u", lambda path: zarr.create_array(path, name="u", data=U, zarr_format=2), "Zarr"),
        ("a.zip:u", zipped_zarr, "Zarr"),
    ],
)
def test_the_line_that_is_given_loads_the_file(cli, session, monkeypatch, source, save, name):
    path, _, key = source.partition(":")
    save(path)
    advice, line = cli.error(1, "svd", source).splitlines()
    assert f"it is {name}, which" in advice
    monkeypatch.setattr(ty, "connect", lambda: session)
    exec(line.strip(), {})
    assert_same(session.load(key or "NAME"), U)


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("a.parquet", b"PAR1\x15\x04", 'pandas.read_parquet("a.parquet")'),
        ("a.feather", b"ARROW1\0\0", 'pandas.read_feather("a.feather")'),
        ("a.nc", b"\x89HDF\r\n\x1a\n", "it is NetCDF"),
        ("a.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_format_is_named_by_its_first_bytes(cli, name, start, words):
    Path(name).write_bytes(start)
    assert words in cli.error(1, "svd", name)


def test_a_compressed_tar_archive_is_named(cli):
    Path("a.mtx").write_text("1")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add("a.mtx")
    assert "it is a tar archive" in cli.error(1, "svd", "a.tar.gz")


def test_a_pytorch_checkpoint_is_not_taken_for_raw_binary(cli):
    with zipfile.ZipFile("pytorch_model.bin", "w") as archive:
        archive.writestr("archive/data.pkl", b"")
    assert "save them as .safetensors" in cli.error(1, "put", "model/", "pytorch_model.bin")
