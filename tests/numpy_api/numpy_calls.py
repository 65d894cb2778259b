"""Calls of NumPy's functions as text, to be run on both namespaces, and the operands they name."""

import numpy as np


def operands():
    rng = np.random.default_rng(21)
    square = rng.normal(size=(5, 5))
    holes = rng.normal(size=(4, 6))
    holes[0, 1] = holes[2, ::2] = holes[3] = np.nan
    return {
        "v": rng.normal(size=7),
        "w": rng.uniform(0.1, 2, 7),
        "u3": rng.normal(size=3),
        "up": np.cumsum(rng.uniform(0.1, 1, 7)),
        "long": rng.normal(size=3001),
        "m": rng.normal(size=(4, 6)),
        "m32": rng.normal(size=(4, 6)).astype(np.float32),
        "m16": rng.normal(size=(4, 6)).astype(np.float16),
        "fm": np.asfortranarray(rng.normal(size=(4, 6))),
        "t": rng.normal(size=(3, 4, 5)),
        "sq": square,
        "pd": square @ square.T + np.eye(5),
        "pile": rng.normal(size=(2, 3, 3)),
        "z": rng.normal(size=(4, 6)) + 1j * rng.normal(size=(4, 6)),
        "zv": (rng.normal(size=7) + 1j * rng.normal(size=7)).astype(np.complex64),
        "i": rng.integers(0, 5, 7),
        "im": rng.integers(-9, 9, (4, 6)).astype(np.int8),
        "um": rng.integers(0, 200, (4, 6)).astype(np.uint8),
        "rows": rng.integers(0, 2, (12, 3)),
        "b": rng.random((4, 6)) < 0.5,
        "bv": np.array([True, False, True, True, False, False, True]),
        "holes": holes,
        "odd": np.array([np.nan, 1.5, np.inf, -np.inf, 0.0, np.nan, 1.5]),
        "none": np.zeros((0, 3)),
        "s": np.array(2.5),
    }


def _lines(text):
    return [call.strip() for line in text.splitlines() for call in line.split(";") if call.strip()]


# A call that gives None is judged by what it did to its operands, as all the others also are.
CALLS = {
    "conversion": """
        asarray([[1, 2], [3, 4]]); asarray(m, "float32"); asarray(2); asanyarray(v)
        array(im, float); array([v, w]); array([v[0], 1, i[1]]); array([[v[0], 2], (3, v.sum())])
        array(v, ndmin=3); array([i, [1] * 7], "int16"); array(m, order="F").strides
        asarray(fm).flags.f_contiguous; ascontiguousarray(m.T).strides; asfortranarray(m).strides
        asarray_chkfinite(v); copy(fm).strides; astype(m, "int16"); from_dlpack(m); m.astype(bool)
        z.astype(bool); m.T.astype("float32").strides; (m.T * 2).strides; (m.T + m.T).ravel("K")
        (fm + m).strides; m.copy("F").ravel("A"); m.tolist(); m.item(7); m.item(1, 2); s.item()
        m.tobytes(); len(m); list(v); 2.5 in s; float(s); m.flat[7]; m.T.flat[3:9]
        list(m.T.flat)[5]; m.flatten("F"); m.nbytes; bytes(i); v != None; v == "a"; [0] * (i[0] + 1)
        bv.sum() * (1,); m.dtype.name; m.view().base is m; b.view("uint8"); m.view("int64")
        s.view("uint64"); um.view(bool).sum(); v[::-1].view("int64"); im.view("uint8")
        m.view(complex); z.view(float); um.view("int16"); m.T.view("uint64"); m[1].view("uint8")
        v[2].view("int64"); none.view("int32"); packbits(b); packbits(im, 0); packbits(bv[:0])
        packbits(tile(b, 4), -1, "little"); unpackbits(um); unpackbits(um.T, 1, bitorder="little")
        unpackbits(um, 0, 35); unpackbits(um, count=-3); unpackbits(um, 1, 0); packbits(bv[0])
    """,
    "creation": """
        zeros((2, 3)); zeros(3, int); ones((2, 0), "complex64"); empty((2, 3)).shape
        full((2, 3), 7); full((2, 7), v); full(2, 2.7, int); zeros((2, 3), order="F").strides
        zeros(()); zeros_like(im); ones_like(fm).strides; full_like(im, 3.9)
        empty_like(m, "int8", shape=5).dtype; zeros_like([1.0, 2.0]); ndarray((2, 3), "int16").dtype
        arange(5); arange(2, 20, 3, "uint8"); arange(0, 1, 0.1); arange(5, 0, -1.5); arange(3, 1)
        arange(i.max()); arange(0.5, 4, 1.5, dtype=int); arange(4.0, dtype="float32")
        arange(stop=3); linspace(0, 1); linspace(-3, 7, 6, False, True); linspace(u3, 9, 4, axis=1)
        linspace(0, 1j, 3); linspace(-3, 3, 5, dtype=int); linspace(2, 3, 1); linspace(2, 3, 0)
        linspace(1, 1, 3); linspace(m32[0, 0], 1, 3); logspace(0, 2, 5); logspace(1, 3, 3, base=2)
        geomspace(1, 1000, 4); geomspace(-1, -8, 4, False); eye(3); eye(2, 4, 1, int); identity(2)
        tri(3, 4, -1); tril(t, 1); triu(m, -1); triu(u3); diag(v); diag(i, -2); diag(m, 1)
        diagflat(im[:2, :2], 1); vander(u3); vander(i, 3, True); hanning(6); hamming(5); blackman(7)
        bartlett(4); hanning(1)
    """,
    "grids": """
        meshgrid(v, u3); meshgrid(i, v, u3, indexing="ij", sparse=True); mgrid[0:3, 1:7:2]
        mgrid[0:1:5j]; ogrid[:2, -1:1:3j]; r_[1:4, 0, v]; r_[i, 2]; c_[v, w]; c_[m, m[:, 0]]
        indices((2, 3)); indices((2, 3), sparse=True); fromfunction(lambda a, b: a - b, (2, 3))
        m[ix_([0, 2], bv[:6])]; tril_indices(4, -1); triu_indices(3, 1, 5); tril_indices_from(m)
        triu_indices_from(m, 2); diag_indices(3); diag_indices_from(sq); unravel_index(i, (2, 3))
        unravel_index(m.argmax(), m.shape); unravel_index(i, (2, 3), "F")
        ravel_multi_index((i, i), (5, 6))
    """,
    "views": """
        reshape(m, (3, -1)); m.reshape(2, 12, order="F"); m.T.reshape(-1); ravel(t[:, ::2])
        ravel(m, "F"); transpose(t, (1, -1, 0)); t.transpose(2, 0, 1); permute_dims(m)
        swapaxes(t, 0, -1); t.mT; matrix_transpose(t); moveaxis(t, (0, 1), (-1, 0)); rollaxis(t, 2)
        rollaxis(t, 0, 3); squeeze(t[:1, :, :1]); squeeze(t[:1], 0); expand_dims(m, (0, -1))
        flip(t); flip(t, (0, 2)); fliplr(m); flipud(m); rot90(m); rot90(t, -1, (2, 0))
        broadcast_to(v, (2, 7)); none.reshape(3, 0); broadcast_arrays(m[:, :1], m[0], 2)
        atleast_1d(s, v); atleast_2d(v); atleast_3d(v, m, s); diagonal(t, 1, 2, 0); m.diagonal(-2)
        m.diagonal(9); unstack(t, axis=1); split(m, 2, 1); split(v, [2, 5, 9]); array_split(v, 3)
        hsplit(m, 3); hsplit(v, [1]); vsplit(m, 2); dsplit(t, [2]); shares_memory(v[::2], v[1::2])
        may_share_memory(v[::2], v[1::2]); shares_memory(m, m.T[2]); shares_memory(m, m.copy())
        real(z); imag(z); imag(v); z.T.real[1]; z.imag[1, 2]; z[0, 0].real
        lib.stride_tricks.sliding_window_view(long, 40).mean(1); m[-1, ..., None]; s[()]; s[...]
        s[None]; lib.stride_tricks.sliding_window_view(m.T, (2, 3)); m[i[0] % 4]
        m[:, i[1] : i[1] + 2]; lib.stride_tricks.as_strided(long, (50, 60), (16, 8)) @ long[:60]
    """,
    "joining": """
        concatenate([m, im]); concatenate((m, m), -1); concatenate([m, v], None); concat(t)
        concatenate([i, [1.5]], dtype="float32"); stack([v, w], 1); vstack([v, i]); hstack([v, 1])
        hstack([m, m]); dstack([m, b]); column_stack([v, w]); block([[m, m], [m[:1], m[:1]]])
        block([1, v]); append(m, 3); append(m, m[:1], 0); insert(v, 2, 9)
        insert(m, 1, [1, 2, 3, 4], 1); insert(v, [1, 1, -1, 7], [5, 6, 7, 8])
        insert(m, [2], m[:2], 0); insert(i, s_[::3], 1.9); delete(v, -2); delete(m, [0, 3], 1)
        delete(m, s_[::2], 0); delete(v, bv); delete(v, []); tile(v, 2); tile(m, (2, 1, 2))
        repeat(m, 2); repeat(m, [1, 0, 2, 1], 0); v.repeat(i); repeat(3, 2); roll(m, 5)
        roll(t, (1, -2), (0, 2)); roll(m, (1, 2), 1); resize(v, (3, 4)); pad(m, 2)
        pad(im, ((1, 0), (2, 3)), constant_values=((1, 2), (3, 4))); pad(v, (9, 20), "wrap")
        pad(m, (5, 9), "reflect"); pad(m, (9, 2), "symmetric"); pad(t, 1, "edge"); pad(v, 0)
        pad(v, 3, "linear_ramp", end_values=(1, 5)); pad(m, 2, "maximum"); pad(im, 1, "mean")
        pad(m, 1, "median", stat_length=3); pad(m, 1, "minimum"); pad(none, 1)
        pad(um, 1, constant_values=-1)
        pad(v[:1], 2, "reflect"); pad(m, (1, 2), "wrap"); pad(m, (2, 1), "reflect")
        pad(m, (1, 2), "symmetric"); pad(v, len(v), "wrap"); pad(v, len(v), "reflect")
        pad(v, len(v), "symmetric"); pad(v[:1], 3, "edge"); pad(v[:1], 3, "symmetric")
    """,
    "picking": """
        where(b, m, 0); where(im, 1, 2.5); where(b, m32, 1.5); where(b, im, um); where(b)
        where(True, v, w); nonzero(im); flatnonzero(b); trim_zeros(i * bv).fill(1)
        trim_zeros(~bv, "f"); trim_zeros(v * 0); argwhere(b); argwhere(s)
        take(m, [[0, 5], [-1, 3]]); take(v, 2); take(m, i, 1); take(v, i * 3, mode="wrap")
        take(v, [-9, 9], mode="clip"); take(v, []); take_along_axis(m, m.argsort(0), 0)
        take_along_axis(m, i[None], 1); take_along_axis(m, i, None)
        put_along_axis(m, m.argmax(1, keepdims=True), 0, 1); put(m.T, [0, 7, 9], [1, 2])
        copyto(m, 3); copyto(m, im, where=b); putmask(m, b, u3); place(m, b, u3)
        fill_diagonal(m, [1, 2]); fill_diagonal(zeros((2, 2, 2)), 1); compress(bv[:4], m, 0)
        v.compress(bv); extract(b, m); choose(i % 3, [v, 2, w]); choose(i, [v, w], mode="clip")
        select([m > 1, m < 0], [m, 2], 9); m[b]; m[[0, 2]]; m[i % 4, i]; t[:, i % 4, 2]; t[1, :, i]
        m[b[:, 0], 1:]; v[array(3)]; m[True]; m[[i[0] % 4, 1]]; t[..., 2, bv[:5]]
        m.__setitem__(b, 0); m.T.__setitem__(([0, 1], [2, 3]), [7, 8]); im.__setitem__(0, m[0] * 5)
        m.__setitem__(s_[1:3], array([[[1], [2]]])); m.fill(2); v.sort(); m[::2].sort(0)
        z.real.__imul__(2); setattr(z, "imag", odd[:6]); setattr(m.T, "flat", u3)
        setattr(m, "shape", (2, -1)); m.flat.__setitem__(s_[::5], 0); z.imag.T[2].fill(1)
    """,
    "ufuncs": """
        add(m, 1, m); multiply(im, 2, out=m); add(m, im, where=b, out=m); sqrt(w, dtype="float32")
        add(im, um, casting="safe"); divmod(m, 0.3); modf(m, m, None); add(1, 2)
        add([1, 2], [3.0, 4]); exp(s); v + [1] * 7; 2 ** i; -m; ~b; abs(z); m // 0.3; im % -4
        um << 1; im < 1000; um == -1; m32 * v[0]; m32 * 2.0; m32 + i[0]; b + b; b * 2; im / 2
        v[0] + v[1]; i[0] // 2; 1 - v.sum(); m @ m.T; b @ b.T; im @ im.T; m32 @ m.T; v @ w; t @ t.mT
        m.__imatmul__(m.T @ m); v[:4] @ m; vecdot(z, z); vecdot(m, m, axis=0); matvec(t, t[0, 0])
        vecmat(z[:, 0], z); vecdot(im, im); add.reduce(im); multiply.reduce(m, (0, 1))
        maximum.reduce(m, 1, initial=0.5); fmax.reduce(holes, 1); logical_xor.reduce(b, 1)
        bitwise_or.reduce(um, None, keepdims=True); logaddexp.reduce(m); gcd.reduce(um, 1)
        hypot.reduce(v); bitwise_and.reduce(um[:0]); add.reduce(m, where=b); add.accumulate(im, 1)
        maximum.accumulate(holes, 1); minimum.accumulate(i); add.accumulate(b)
        logaddexp.accumulate(v); logical_or.accumulate(b); bitwise_xor.accumulate(um, 1)
        fmax.accumulate(odd, None); add.accumulate(m, (1,)); add.reduceat(v, [0, 2], None)
        subtract.outer(v, m); multiply.outer([1, 2], i); add.at(v, i, w); add.at(v, i - 5, 1)
        add.at(m, (i % 4, i), v); subtract.at(m.T, [0, 0, 2], 1); add.at(um, (0, i), 100)
        maximum.at(v, i, w); multiply.at(m, (s_[:], i), 2); minimum.at(m.T[1], i % 4, v)
        add.at(v, bv, 1); minimum.at(im, (i % 4, -i), 3); maximum.at(odd, i - 3, odd[::-1].copy())
        maximum.at(b, [0, 0], b[1:3].copy()); bitwise_or.at(i, i - 5, 8); add.reduceat(v, [0, 2, 5])
        add.reduceat(im, [1, 4], 1); add.reduceat(t, [3, 1, 1, 2], 1); add.reduceat(v, i)
        add.reduceat(b, [0, 1]); add.reduceat(zv, [2, 3]); add.reduceat(v, [])
        maximum.reduceat(odd, [1, 4, 6]); minimum.reduceat(t, [2, 0, 3], -1)
        add.reduceat(m16, [1]); add.reduceat(none.T, [1])
        multiply.reduceat(um, [0, 2], dtype="uint8"); logical_or.reduceat(m > 1, [0, 3], 1)
        maximum.at(im, (0, i), um[0, 0] // 2); minimum.at(um, (i % 4, 1), i)
        add.at(m[::-1].T, (-i, i % 4 - 4), v); add.at(m, (i[:4, None] % 4, i), v)
        subtract.at(um, 0, im[0]); add.at(m, i % 4 - 2, m[0].copy()); subtract.at(im, im % 4, 3)
        maximum.at(m[::-1, 1:], i % 4, v[:, None]); add.at(m.T, i, m[:, 0] * 2); add.at(m, i[:0], 1)
        maximum.reduceat(v, [0, 1, 5]); logical_or.reduceat(bv, [1, 2, 5])
        add.reduceat(um, [0, 1, 3])
        bitwise_xor.reduceat(i, [5, 0, 2]); add.reduceat(m32, [0, 2], out=m[:2])
    """,
    "reductions": """
        sum(m); sum(im, 0); sum(um); sum(b, 1); sum(t, (0, -1), keepdims=True)
        cumsum(w, out=i); sum(m, 0, out=i[:6]); prod(m * 3, 1, out=i[:4]); cumsum(i - 2, out=bv)
        sum(array([[1e9 + 1, -1e9]]), 1, out=m32[0, :1]); sum(im, 0, out=v[:6])
        max(m, 0, out=i[:6]); logical_or.reduce(m, out=v[:6]); sum(b, 0, out=i[:6])
        sum(m, dtype="float32"); sum(im, dtype="int8"); sum(m, 0, int); sum(m, 0, out=v[:6])
        sum(m, initial=3, where=b); sum(none, 0); sum([1, 2]); sum(s); sum(m16)
        angle(sum(-zeros(2, complex))); sum(b, dtype=bool); sum(m, ()); prod(im[:2], 1); prod(z)
        max(m, 0); amax(um); min(holes, 1); amin(b); max(m, 1, where=b, initial=-5); min(none, 1)
        max(none, initial=1); ptp(m, 1); all(im); any(b, 0); all(m > 0, 1, where=b); any(none)
        all(z); count_nonzero(im, 0); count_nonzero(b); argmax(m); argmin(im, 1, keepdims=True)
        max(z, (1, 0)); min(zv); ptp(z, 0); max(z[0, 0]); argmin(z[0, 0]); frexp(s); ldexp(s, 3)
        logical_or.accumulate(im // 5, 1); logical_and.accumulate(holes); logical_or.accumulate(b)
        argmax(b, 0); argmax(holes, 1); argmax(s); mean(im); mean(m32, 0); mean(m16, 1); mean(z, 1)
        mean(m, 1, where=b); mean(m32, dtype=float); mean(none, 0); mean(b); var(m)
        var(im, 0, ddof=1); std(z, 1); std(m32, correction=1); var(v, ddof=7); var(m, 1, where=b)
        std(m, 1, mean=m.mean(1, keepdims=True)); average(m); average(v, weights=w)
        average(t, (2, 1), t[0].T ** 2, True); average(im, 1, i[:6] + 1, keepdims=True)
        average(m, 0, None, True); cumsum(im); cumsum(m, 0, "float32"); cumprod(z, 1); cumsum(s)
        cumulative_sum(v, include_initial=True); cumulative_prod(m, axis=1, include_initial=True)
        nansum(holes, 1); nansum(im); nanprod(holes, 0); nanmax(holes, 1); nanmin(holes)
        nanmax(odd[:1]); nanmin(im, 0); nanmean(holes, 1); nanvar(holes, 0, ddof=1)
        nanstd(holes, 1); nanstd(im); nanargmax(holes[:3], 1); nanargmin(holes); nancumsum(holes, 1)
        nancumprod(holes)
    """,
    "statistics": """
        median(long); median(im, 1); median(t, (0, 2), keepdims=True); median(holes, 0); median(m32)
        median(odd[1:5]); median(none, 0); median(b); nanmedian(holes, 1); nanmedian(odd); median(s)
        quantile(long, [0, 0.01, 0.5, 1]); quantile(m32, 0.3, 1); quantile(m32, [0.3])
        quantile(im, 0.25); quantile(t, [[0.1, 0.7]], 1, keepdims=True); quantile(im, 1)
        quantile(im, [0, 1], 1); nanquantile(holes, 0, 1); percentile(im, 100)
        quantile(long, linspace(0, 1, 41)); quantile(holes, 0.2, 1)
        percentile(v, 35, method="lower"); percentile(im, 35, method="higher")
        percentile(v, [25, 75], method="nearest"); percentile(v, 35, method="midpoint")
        quantile(v, 0.3, method="hazen"); quantile(v, 0.05, method="weibull")
        quantile(v, 0.3, method="median_unbiased"); quantile(v, 0.3, method="normal_unbiased")
        quantile(v, [0, 0.3], method="inverted_cdf")
        quantile(v, 0.3, method="interpolated_inverted_cdf"); nanquantile(holes, [0.2, 0.9], 1)
        nanpercentile(holes, 40); nanpercentile(im, 40, 0); bincount(i); bincount(i, w, 9)
        bincount(um.ravel() | 255); bincount(i.astype("i1") + 100, w); bincount(i.astype("u8"))
        bincount(bv); bincount(um.ravel()); bincount(i[:0], minlength=2); histogram(long)
        histogram(im, 5); histogram(m32, 4, (-1, 1)); histogram(long, [-1, 0, 0.1, 3], density=True)
        histogram(v, 3, weights=i); histogram(holes, up); histogram(none); histogram(ones(3))
        histogram(i, arange(6)); histogram_bin_edges(v, 4); histogram2d(long, long[::-1], (3, 4))
        histogram2d(v, w, up, weights=w); histogramdd(m.T, 2, density=True); digitize(v, up - 2)
        digitize(i, [4, 2, 1], True); digitize(1.5, up); cov(m); cov(v); cov(v, w)
        cov(im, rowvar=False, bias=True); cov(z); cov(m32, dtype="float32")
        cov(m, fweights=i[:6] + 1, aweights=w[:6]); cov(m, aweights=w[:6], ddof=2); corrcoef(m)
        corrcoef(v, w); corrcoef(z.T, rowvar=False); corrcoef(v)
    """,
    "ordering": """
        sort(m); sort(holes, 0); sort(im, None); sort(z.round()); sort(b)
        argsort(im, kind="stable"); argsort(v); argsort(z.round(), 0, stable=True); lexsort((v, i))
        lexsort(rows.T); partition(long, 100)[100]; partition(m, [1, -1], 0)[[1, -1]]
        argpartition(s, 0)
        sort(partition(v, 3)[:3]); sort(argpartition(long, 9)[:9]); searchsorted(up, v + 2)
        searchsorted(sort(i), 2, "right"); searchsorted(v, w, sorter=v.argsort())
        searchsorted(sort(um[0]), -5); unique(im); unique(odd); unique(im, True, True, True)
        unique(odd, True, True, True); unique(odd, equal_nan=False); unique(odd, return_counts=True)
        unique(rows, True, True, True, 0); unique(rows.T, axis=1); unique(b); unique(z.round())
        unique_all(i); unique_counts(im); unique_inverse(im); sort(unique_values(i))
        isin(im, [1, 2, 3]); isin(i, im, invert=True); isin(2, i); isin(i, 300); isin(i, [])
        union1d(i, im); intersect1d(i, im); setdiff1d(im, i); setxor1d(i, im)
    """,
    "calculus": """
        diff(m); diff(im, 2, 0); diff(b); diff(v, prepend=0, append=w); diff(v, 9)
        ediff1d(m, 1, [2, 3]); gradient(v); gradient(m, 0.5, edge_order=2)
        gradient(im, up[:4], 2.0); gradient(v, up, edge_order=2); gradient(m32, axis=-1)
        gradient(v[:2]); trapezoid(v); trapezoid(m, up[:4], axis=0); trapezoid(im, dx=2)
        trapezoid(m, m); interp(m + 2, up, v); interp(2, up, zv); interp(v * 9, up, i, -1, 9)
        interp(up, up, v); interp(v * 9, up, v, period=3); interp(odd, up, v); interp(v, [0], [1])
        convolve(long, v); convolve(v, w[:4], "same"); convolve(u3, v, "valid")
        convolve(w[:4], v, "same"); convolve(i, [1, 2]); convolve(zv, v); convolve(bv, bv)
        correlate(v, u3); correlate(zv, zv[:4], "same"); correlate(zv[:4], zv, "same")
        correlate(zv[:3], zv, "full"); correlate(u3, v); correlate(v[:3], v[:6], "same")
        unwrap(up * 5 % 6.28); unwrap(um.astype(int), axis=0, period=64); polyval(u3, m)
        polyval([1, 2], 3); polyfit(up, v, 2); polyfit(up[:4], m, 1, w=w[:4])
    """,
    "products": """
        dot(v, w); dot(m, m.T); dot(t, t[0].T); dot(t, t.mT); dot(2, m); dot(t, t[0, 0])
        m.dot(v[:6]); vdot(z, z); inner(m, m); inner(v, w); inner(2, v); outer(m, i)
        tensordot(t, t, 3); tensordot(m, v, 0); tensordot(t, t, ([2, 0], [2, 0]))
        kron(m, im[:2, :2]); kron(v, m); kron(2, v); trace(sq); trace(t, 1, 1, 2); trace(im)
        cross(u3, pile); cross(pile, pile[0], axis=-2); cross([1, 0, 0], [0, 1, 0])
        einsum("ii", sq); einsum("ii->i", sq); einsum("ij->j", im); einsum("ji", m)
        einsum("i,i", v, w); einsum("ij,kj", m, m32); einsum("i,j->ji", v, i)
        einsum("bij,bkj->bik", t, t); einsum("ij,ij->i", m, z); einsum("...j,j", t, t[0, 0])
        einsum("...i,...i->...", m, m[:1]); einsum("ij,jk,kl,l->i", m, m.T, m, v[:6])
        einsum("abc,cb,a->", t, t[0].T, u3); einsum("bii,bjk->jb", pile, pile)
        einsum(m, [0, 1], m, [2, 1], [2, 0]); einsum(t, [..., 27, 1]); einsum(",ij", 2, m)
        einsum("ij,kj", b, b); einsum("ij,jk", m[:, :1], m.T); einsum("ij,kj", im, im)
        einsum("ij,ij", m32, m32, dtype=float); einsum("i...->...", t); einsum("ii->i", sq).fill(0)
        einsum("ij,kj->ik", none, m[:, :3]); einsum("ijk,j->ik", t, v[:4])
        einsum("j,ijk", i[:4], t)
        einsum("ij,kj", m, m, order="F").strides; einsum("ij,kj->ki", m, m, order="C").strides
        einsum("ijk,j", t > 0, bv[:4]); einsum("nij,nj->ni", rows.reshape(4, 3, 3), rows[:4])
    """,
    "elementwise": """
        clip(m, -0.5, 0.5); clip(im, 0, None); clip(um, -5, 300); clip(im, 0.5, 3)
        clip(m, max=v[:6]); m.clip(0, 1, out=m); clip(holes, 0, 1); clip(3, 0, 1); clip(v)
        round(m, 2); around(m32 * 100, -1); round(um, -1); round(im); z.round(1); round(v[0])
        fix(m * 3); angle(z, True); angle(v); sinc(im / 2); nan_to_num(odd)
        nan_to_num(odd, False, 1, 2, 3); nan_to_num(holes + 1j); nan_to_num(i); nan_to_num(odd[0])
        isposinf(odd); isneginf(odd); isreal(z.round()); iscomplex(v); real_if_close(v + 0j)
        real_if_close(z); isclose(m, m32); isclose(odd, odd, equal_nan=True); isclose(odd, inf)
        isclose(um, 3, atol=50); isclose(1.0, 1 + 1e-9); allclose(m, m + 1e-9); allclose(odd, odd)
        array_equal(m, m.T); array_equal(holes, holes, True); array_equal(i, i * 1.0)
        array_equiv(ones((2, 3)), 1); array_equiv(m, v); apply_along_axis(sum, 0, m)
        apply_along_axis(diag, 1, t); piecewise(v, [v < 0], [abs, 7]); shape(m); shape([v, v])
        ndim(3); size(t, -1); result_type(m32, 1j); can_cast(im, "int16"); common_type(im, m32)
        iscomplexobj(z); isrealobj(m); isscalar(v[0]); isscalar(s); iterable(s); isfortran(fm)
    """,
    "linalg": """
        linalg.cholesky(pd); linalg.cholesky(pd, upper=True); linalg.inv(pile)
        linalg.inv(im[:2, :2]); linalg.solve(sq, v[:5]); linalg.solve(pile, pile); linalg.det(pile)
        linalg.slogdet(sq); matmul(*linalg.qr(m.T)); abs(linalg.qr(m, "r"))
        linalg.qr(m.T, "complete").Q.shape; linalg.svd(m).S; linalg.svd(m).Vh.shape
        linalg.svd(z, compute_uv=False); linalg.svdvals(m32); linalg.eigvalsh(sq, "U")
        abs(linalg.eigh(pd).eigenvectors); sort(linalg.eigvals(pd))
        sort(abs(linalg.eig(sq).eigenvalues)); linalg.lstsq(m.T, v[:6])
        linalg.lstsq(m32, m32[:, :2], 1e-3); linalg.pinv(m); linalg.pinv(m, 0.6)
        linalg.matrix_rank(m.T @ m); linalg.matrix_rank(pile, 0.8); linalg.matrix_rank(v)
        linalg.matrix_power(im[:2, :2], 3); linalg.matrix_power(sq, -2); linalg.norm(t)
        linalg.norm(im, 1); linalg.norm(m, inf, 1, True); linalg.norm(t, "nuc", (2, 0), True)
        linalg.norm(v, 0); linalg.norm(z, 2); linalg.vector_norm(t, axis=(0, 1), ord=3)
        linalg.matrix_norm(t, ord=-1); linalg.cond(sq); linalg.multi_dot([v[:4], m, m.T, m])
        linalg.multi_dot([m, m.T, v[:4]]); linalg.vecdot(z, m, axis=0); linalg.outer(v, i)
        linalg.cross(u3, pile); linalg.diagonal(t); linalg.trace(t); linalg.matmul(m, m.T)
        linalg.tensordot(m, m); linalg.matrix_transpose(t)
    """,
    "fft": """
        fft.fft(v); fft.fft(im, 8, 0); fft.ifft(zv, norm="ortho"); fft.rfft(m32); fft.irfft(z, 9)
        fft.hfft(z); fft.irfft(z); fft.ihfft(v); fft.fft2(t); fft.ifft2(z)
        fft.rfft2(m, (3, 8), (0, 1)); fft.irfft2(z); fft.fftn(t); fft.ifftn(t, axes=(0,))
        fft.rfftn(t); fft.irfftn(z); fft.fftshift(m); fft.ifftshift(t, 0); fft.fftfreq(7, 0.1)
        fft.rfftfreq(8)
    """,
}
CALLS = {family: _lines(text) for family, text in CALLS.items()}

# Each of these must raise what it raises in NumPy, at the call, and change nothing.
REFUSED = _lines("""
    m[4]; m[0, 0, 0]; m[..., ...]; m[1.5]; m[::0]; v[[7]]; v[bv[:3]]; v[i[0] + 7]; len(s); list(s)
    bool(v); m.__setitem__(0, v); m.__setitem__(s_[:], t); im.__setitem__(0, 300)
    v.__setitem__(0, 1j); m.diagonal().fill(0); broadcast_to(v, (2, 7)).__iadd__(1)
    im.__iadd__(0.5); v.__iadd__(outer(v, v)); setattr(m.T, "shape", -1); m.reshape(5)
    m.T.reshape(-1, copy=False); asarray([1], copy=False); m.astype(int, casting="safe")
    array([v, u3]); m + v; -b; m << 1; im + 300; i ** -1; m @ m; hash(v); sum(m, 2); sum(m, (0, 0))
    max(none); max(m, where=b); argmax(none); nanargmax(holes, 1); zeros(-1); transpose(m, (0,))
    squeeze(m, 0); concatenate([m, v]); concatenate([]); stack([v, u3]); split(v, 2); pad(v, -1)
    pad(none, 1, "edge"); pad(v, 1, "mirror"); quantile(v, 1.5); bincount(i - 3); bincount(v)
    histogram(holes); histogram(v, [2, 1]); partition(v, 7); take(v, 9); insert(v, 9, 0)
    delete(v, 7); einsum("ij,ij", m, m.T); einsum("ij->k", m); einsum("i", m); einsum("ii", m)
    average(v, weights=v * 0); linalg.inv(zeros((2, 2))); linalg.inv(m); linalg.cholesky(-pd)
    linalg.solve(ones((2, 2)), v[:2]); linalg.norm(t, 1); fft.fft(v, 0); convolve(v, [])
    interp(v, up, u3); unravel_index(i + 9, (2, 3)); choose(i + 1, [v, w]); gradient(v[:1])
    asarray_chkfinite(odd); add(v, v, out=u3); where(b, m); insert(v, 1.5, 0); packbits(v)
    unpackbits(i); packbits(b, bitorder="middle"); unpackbits(um, 1, -49); v.view(complex)
    add.reduceat(v, [7]); add.reduceat(v, [-1]); add.reduceat(v, [[0]]); add.reduceat(s, [0])
    m.__setitem__(b, u3); interp(v, none, none); interp(v, up, v, 1j); interp(v, up, u3, period=2)
    interp(v, up, v, right=m); max(im, initial=300); nanmin(im, initial=nan); sum(v, initial=1j)
    add.accumulate(m, None); add.reduceat(m, [0], (0, 1)); put(im, 0, 300)
    place(im, b, [300]); fill_diagonal(im, 300); max(im, initial=int64(300))
    pad(im, 1, constant_values=nan); pad(im, 1, constant_values=(0, nan)); clip(um, None, -3)
    clip(um, 300, None)
""")
