"""Names that one tenant shares with all."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from operated import OperatedDaemon, run_cli

import tensoryard as ty
from harness import assert_same, eventually, sample, serve, simulated_gpu, used_bytes
from raw_client import RawClient

TOKENS = "ann ann\nbob bob\neve eve\n"
SHARES = 'share = ["ann:open/", "ann:open/deeper/", "ann:also"]\n'
MATRIX = sample(ty.float64, (2048, 512))


@pytest.fixture
def shared(tmp_path):
    with (
        OperatedDaemon(tmp_path, tokens=TOKENS, config=SHARES) as daemon,
        daemon.connect("ann") as ann,
        daemon.connect("bob") as bob,
    ):
        ann.store({"open/a": 1, "open/deeper/b": 2, "also": 3, "open": 4, "secret": 5})
        yield daemon, ann, bob


def test_readers_spell_a_shared_name_with_its_tenant(shared):
    daemon, ann, bob = shared
    bob.store({"open/a": 10, "ann:mine": 11})
    assert [int(x) for x in bob.load(["ann:open/a", "open/a", "ann:also"])] == [1, 10, 3]
    assert int(ann.load("ann:open/a")) == 1
    assert bob.list() == ["ann:mine", "open/a"]
    assert bob.list("ann:") == ["ann:also", "ann:mine", "ann:open/a", "ann:open/deeper/b"]
    assert bob.list("ann:op") == ["ann:open/a", "ann:open/deeper/b"]
    assert {key: int(x) for key, x in bob.load_all("ann:open/").items()} == {"a": 1, "deeper/b": 2}
    assert run_cli(daemon.unix, "bob", "get", "ann:also").stdout.split()[-1] == "3"
    assert "'ann:open/'" in run_cli(daemon.unix, "bob", "info").stdout


def test_a_long_listing_of_shared_and_own_names_has_each_once(shared):
    _, ann, bob = shared
    one, other = ann.put(0), bob.put(0)
    ann.store({f"open/{i:04}": one for i in range(2500)})
    bob.store({f"ann:{letter}{i:04}": other for letter in "bz" for i in range(1100)})
    listed = bob.list("ann:")
    assert len(listed) == 2500 + 2200 + 3
    assert listed == sorted(set(listed))


def test_readers_learn_nothing_of_the_other_names(shared):
    daemon, _, bob = shared
    answers = set()
    for name in ("ann:secret", "ann:open", "ann:absent", "eve:secret", "nobody:secret"):
        with pytest.raises(KeyError) as caught:
            bob.load(name)
        answers.add(str(caught.value).replace(name, "NAME"))
        assert [each for each in bob.list(name) if not each.startswith("ann:open/")] == []
    assert answers == {"no tensor is stored as 'NAME'"}
    assert (bob.stats()["stored_tensors"], bob.stats()["stored_bytes"]) == (0, 0)
    with contextlib.closing(RawClient(daemon.unix, "bob")) as raw:
        assert not next(raw.Snapshot([{"prefix": "ann:"}])).page.tensors
    assert bob.delete_all("") == 0
    assert int(bob.load("ann:open/a")) == 1


def test_a_reader_waits_for_shared_and_own_names_together(shared):
    _, ann, bob = shared
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(bob.load, ["ann:open/new", "own"], timeout=60)
        bob.store("own", 1)
        ann.store("open/new", 2)
        assert [int(x) for x in waiting.result()] == [2, 1]


def test_a_shared_program_reads_its_owners_shared_names_and_the_callers_others(shared):
    _, ann, bob = shared
    program = ty.compile(lambda x: x + 10 * ann.load("open/a") + 100 * ann.load("secret"))
    ann.store("open/f", program.trace(ann.put(0)))
    assert int(ann.call("open/f", 2)) == 512
    with pytest.raises(KeyError, match="'secret'"):
        bob.call("ann:open/f", 2)
    bob.store({"open/a": 7, "secret": 8})
    assert int(bob.call("ann:open/f", 2)) == 812


def test_shares_come_and_go_and_hide_a_name_that_is_spelt_alike(shared):
    daemon, _, bob = shared
    bob.store("ann:secret", 50)
    held = bob.load("ann:open/a")
    daemon.reload(config='share = ["ann:sec"]')
    assert int(bob.load("ann:secret")) == 5
    assert bob.list("ann:") == ["ann:secret"]
    with pytest.raises(KeyError):
        bob.load("ann:open/a")
    assert int(held) == 1
    bob.rename("ann:secret", "rescued")
    assert int(bob.load("rescued")) == 50
    with pytest.raises(PermissionError, match="shared for reading"):
        bob.rename("rescued", "ann:second")


@pytest.mark.sanitized
@pytest.mark.parametrize("readers_quota", ["2MiB", "1GiB"])
@pytest.mark.parametrize("start", ["in memory", "on disk", "in memory, GPU", "on disk, GPU"])
def test_a_shared_name_is_one_copy_on_its_owners_account(tmp_path, start, readers_quota):
    flags = [] if "memory" in start else [f"--data-dir={tmp_path}/data"]
    config = SHARES + f'quota = ["bob={readers_quota}", "eve={readers_quota}"]'
    options = {"tokens": TOKENS, "config": config}
    if "GPU" in start:
        options |= simulated_gpu(tmp_path)
        flags.append("--device=cuda:0")

    def store(daemon):
        with daemon.connect("ann") as ann:
            ann.store({"open/matrix": MATRIX, "open/vector": MATRIX[0]})

    if "disk" in start:
        with OperatedDaemon(tmp_path, *flags, **options) as daemon:
            store(daemon)
    with OperatedDaemon(tmp_path, *flags, **options) as daemon:
        if "memory" in start:
            store(daemon)
        for reader in ("bob", "eve", "bob"):
            with daemon.connect(reader) as session:
                product = session.load("ann:open/matrix") @ session.load("ann:open/vector")
                np.testing.assert_allclose(product.numpy(), MATRIX @ MATRIX[0], atol=1e-10)
                del product
                eventually(lambda: used_bytes(session) == 0)
        with daemon.connect("ann") as ann:
            held = [each["used_bytes"] for each in ann.stats()["memory"].values()]
            assert max(held) == MATRIX.nbytes + MATRIX[0].nbytes


def test_an_owner_that_is_short_of_memory_does_not_stop_its_readers(tmp_path):
    with (
        OperatedDaemon(tmp_path, f"--data-dir={tmp_path}/data", config=SHARES) as daemon,
        daemon.connect("ann") as ann,
        daemon.connect("bob") as bob,
    ):
        ann.store({"open/matrix": MATRIX, "open/vector": MATRIX[0]})
        daemon.reload(config=SHARES + 'quota = ["ann=1KiB"]')
        # This evicts both.
        assert int(ann.put(1) + 1) == 2
        matrix, vector = bob.load(["ann:open/matrix", "ann:open/vector"])
        np.testing.assert_allclose((matrix @ vector).numpy(), MATRIX @ MATRIX[0], atol=1e-10)
        assert used_bytes(ann) <= 1024


@pytest.mark.parametrize("turned", [False, True])
def test_a_readers_own_copy_is_on_its_own_account(shared, turned):
    _, ann, bob = shared
    ann.delete_all("")
    ann.store("open/matrix", ann.put(MATRIX).T if turned else MATRIX)
    bob.store("mine", bob.load("ann:open/matrix").T if turned else bob.load("ann:open/matrix"))
    ann.delete("open/matrix")
    bob.append("mine", MATRIX[:8])
    assert_same(ty.sum(bob.load("mine") != 0), np.int64(MATRIX.size + 8 * 512))
    eventually(lambda: (used_bytes(ann), used_bytes(bob)) == (0, MATRIX.nbytes + MATRIX[:8].nbytes))


@pytest.mark.parametrize(
    ("flag", "status", "words"),
    [
        ("--share", 2, "is not TENANT:PREFIX"),
        ("--share=open/", 2, "is not TENANT:PREFIX"),
        ("--share=ann:x", 1, "'ann', which is no tenant"),
    ],
)
def test_a_wrong_share_stops_the_start(flag, status, words):
    result = serve(flag)
    assert result.returncode == status
    assert words in result.stderr
