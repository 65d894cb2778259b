"""Arguments for calling any op in the registry."""


def required_settings(op, size):
    """A value for each required attribute. Those that set a result's size take `size`."""
    samples = {
        **{name: [0] for name in ["a_axes", "axes", "b_axes", "source", "starts"]},
        **{name: [size] for name in ["shape", "shifts", "stops"]},
        **dict.fromkeys(["columns", "count", "high", "length", "n"], size),
        "destination": [-1],
        "device": "cpu",
        "k": 1,
        "kth": [-1],
        "repetitions": [2],
        "rows": int(size**0.5),
        "strides": [1],
    }
    return {each.name: samples[each.name] for each in op.attributes if each.required}
