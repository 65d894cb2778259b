"""Empty and broadcast arrays cost a client nothing, however long their axes are."""

import tensoryard as ty
from op_samples import required_settings

VAST = 2**40
SHAPES = [(0, VAST), (VAST, 0), (VAST, 0, 0), (VAST,), (2**20, 2**20), (VAST, 1, 1), ()]
# Operands that an op takes where none of those shapes will do.
FITTING = {
    "assign_at": [(VAST,), (), ()],
    "cross": [(VAST, 3)] * 2,
    # A header, 2**20 + 1 pointers and their padding, and VAST entries.
    "csr_unpack": [(48 + 4 * 2**20 + 16 + 12 * VAST,)],
    "decompress": [(VAST,)],
    "dequantize": [(0, VAST // 64, 72)],
    **{name: [(2**20,)] * 2 for name in ("ger", "gerc", "geru", "outer")},
    "gemv": [(VAST, 0), (0,)],
    "quantized_matmul": [(1, VAST // 64, 72), (VAST,)],
    "slice_at": [(VAST,), ()],
    "spr": [(2**20,), (2**19 * (2**20 + 1),)],
    "squeeze": [(1, VAST)],
    "tpmv": [(2**19 * (2**20 + 1),), (2**20,)],
}


def fill_for(op, operand):
    if operand in ("blob", "blocks", "bytes"):
        return ty.uint8.type(0)
    if operand == "mask":
        return True
    is_integral = operand.startswith(("indices", "counts", "pointers", "seed"))
    return 0 if is_integral or op.name.startswith(("bitwise", "gcd")) else 1.0


def outcome(session, op, shapes, **settings):
    """The error, if there is one, and whether the daemon had taken the call before it."""
    names = [name for name in op.operands if not name.endswith("?")]
    operands = [
        ty.full(shape, fill_for(op, name)) for name, shape in zip(names, shapes, strict=False)
    ]
    try:
        results = ty.call(op.name, *operands, **{**required_settings(op, VAST), **settings})
    except ty.Error as error:
        return error, False
    try:
        session.sync(timeout=20)
    except (MemoryError, IndexError, ty.InvalidArgumentError) as error:
        return error, True
    del results
    return None, True


def test_every_op_answers_or_refuses_promptly(session, raw):
    for op in raw.ListOps().ops:
        cases = [[shape] * len(op.operands) for shape in SHAPES]
        outcomes = [
            outcome(session, op, shapes) for shapes in [*cases, FITTING.get(op.name, cases[0])]
        ]
        for name, value in {"shape": [VAST, 0], "repetitions": [VAST], "rows": VAST}.items():
            if name in required_settings(op, VAST):
                outcomes += [outcome(session, op, shapes, **{name: value}) for shapes in cases]
        # A call that is wrong in itself would be refused for every shape, and would test nothing.
        assert any(taken for _, taken in outcomes), (op.name, outcomes)
        for error, _ in outcomes:
            assert error is None or str(error).startswith(f"{op.name}: "), error
    assert int(ty.sum(ty.arange(4))) == 6
