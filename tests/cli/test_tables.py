"""Text as people's programs save it gives the clean file's matrix, or a message saying why not."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import tensoryard as ty
from harness import assert_same, sample

CLEAN = np.array([[1.5, -2000.25, 3e-7], [0, 5, 6e20], [7.125, 8, -0.5], [10, 1234, 12]])
SPECTRA = [[0.25, 0.35], [0.15, 0.25]]
FRAME = pd.DataFrame(CLEAN, columns=["a", "b; c", 'd "e"'])


def read(cli, text, *flags):
    """The matrix, and what was said about it."""
    data = text.encode() if isinstance(text, str) else text
    result = cli.run("convert", "-", "-o", "-", *flags, stdin=data)
    assert result.returncode == 0, result.stderr.decode()
    return np.load(io.BytesIO(result.stdout)), result.stderr.decode(errors="replace")


def from_numpy(**options):
    np.savetxt(text := io.StringIO(), CLEAN, **options)
    return text.getvalue()


SAVINGS = {
    "pandas": FRAME.to_csv(),
    "pandas, no index": FRAME.to_csv(index=False),
    "pandas, no names": pd.DataFrame(CLEAN).to_csv(),
    "pandas, text index": FRAME.set_axis(["w x", "y,", "z\nz", "v"]).to_csv(),
    "pandas, years": FRAME.set_axis([2019, 2020, 2021], axis=1).to_csv(),
    "pandas, read and saved again": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "pandas, German": FRAME.to_csv(sep=";", decimal=","),
    "pandas, decimal commas in quotes": FRAME.to_csv(decimal=",", index=False),
    "pandas, all quoted": FRAME.to_csv(quoting=1),
    "pandas, pipes": FRAME.to_csv(sep="|"),
    "pandas, printed": FRAME.set_axis(list("abc"), axis=1).to_string(float_format="%.12g"),
    "Excel, Unicode text": FRAME.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "Excel, UTF-8": FRAME.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "Excel, Windows-1252": FRAME.set_axis(["°C", "µ", "€"], axis=1).to_csv().encode("cp1252"),
    "Excel, sep=": "sep=;\n" + FRAME.to_csv(sep=";", index=False),
    "Excel, title and margins": ",Run 3,,,\n,,,,\n"
    + "".join(f",{line},\n" for line in FRAME.to_csv(index=False).splitlines())
    + ",,,,\n",
    "Excel, formatted": '$1.50,"-2,000.25",3E-07\n0%,500%,6E+20\n7.125,8,\u22120.5\n10,"1,234",12',
    "old Mac": FRAME.to_csv(lineterminator="\r"),
    "NumPy": from_numpy(),
    "NumPy, header and footer": from_numpy(delimiter=", ", header="a, b, c", footer="end"),
    "R, write.csv": FRAME.set_axis(list("1234")).to_csv(quoting=2),
    "R, write.table": FRAME.set_axis(list("1234")).to_csv(sep=" ", quoting=2, index_label=False),
    "MATLAB": "% Saved\n" + from_numpy(fmt="%24.15e", delimiter=""),
    "Fortran": " RESULTS AT STEP 12\n" + from_numpy(fmt="%24.15E").replace("E", "D"),
    "units": "Calibration, 2026\na,b,c\nm,s,kg\n\n" + from_numpy(delimiter=",", newline=" # ok\n"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_saving_gives_the_clean_matrix(cli, saving):
    assert_same(read(cli, SAVINGS[saving])[0], CLEAN)


@settings(max_examples=60)
@given(
    shape=st.tuples(st.integers(2, 5), st.integers(2, 4)),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|.", ",,"]),
    header=st.booleans(),
    labels=st.booleans(),
    quoting=st.sampled_from([0, 1, 2]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from(["", "# note\n", "A title\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_mix_of_habits(cli, shape, marks, header, labels, quoting, ending, above, encoding):
    a = sample(ty.float64, shape)
    frame = pd.DataFrame(a).rename(index="row{}".format, columns="x{}".format)
    text = frame.to_csv(
        sep=marks[0],
        decimal=marks[1],
        header=header,
        index=labels,
        quoting=quoting,
        lineterminator=ending,
    )
    assert_same(read(cli, (above + text).encode(encoding))[0], a)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4", [[1, 2], [3, 4]]),
        ("1,2,3\n", [[1, 2, 3]]),
        ("value\n1\n-2.5\n", [1, -2.5]),
        (
            "NA\nNaN\n-Infinity\nInf\n1.#INF\n-nan(ind)\n1e999\n1e-999",
            [np.nan, np.nan, -np.inf, np.inf, np.inf, np.nan, np.inf, 0],
        ),
        ("0.1234-100 1.d0 .5Q1 +7.\n", [[0.1234e-100, 1, 5, 7]]),
        ("1.234,5;2\n1.000;3\n", [[1234.5, 2], [1000, 3]]),
        ("1+2i,3\n(4-1j),5j\n", [[1 + 2j, 3], [4 - 1j, 5j]]),
        (" (1.0,-2.0) (3.0,4.0)\n", [[1 - 2j, 3 + 4j]]),
        ("(1,234.5) (0.5,2)\n(1,2) (3,4)\n", [[1 + 234.5j, 0.5 + 2j], [1 + 2j, 3 + 4j]]),
        ("9007199254740993,1\n2,3\n", np.array([[9007199254740993, 1], [2, 3]])),
        ("TRUE,FALSE\n", np.array([[True, False]])),
        ("1 2\n3 4 #note\n5 6#3rd\n", [[1, 2], [3, 4], [5, 6]]),
        ("1 2 % MATLAB\n3 4 ! Fortran\n5 6 // C\n", [[1, 2], [3, 4], [5, 6]]),
        ("1,12 %\n3,4 #note, more\n", [[1, 0.12], [3, 4]]),
    ],
)
def test_spellings(cli, text, expected):
    actual = read(cli, text)[0]
    np.testing.assert_array_equal(actual, expected)
    assert actual.dtype == getattr(expected, "dtype", np.result_type(np.array(expected), float))


@pytest.mark.parametrize(
    "text",
    [
        "a b\n001 5 6\n002 7 8\n",
        "a,b\n1,5,6\n2,7,8\n",
        "a b\nindex\n0 5 6\n1 7 8\n",
        "My matrix\n\n5 6\n7 8\n",
        "*****\n5 6\n7 8\n",
        "ann,5,6\nbob,7,8\n",
        "s1,5,6\ns2,7,8\n",
        "Run #1,5,6\nRun #2,7,8\n",
        "#t,400\n5,6\n#3,4\n# at step, 12\n7,8\n",
        ",a,b\nx,5,6\n# a note, with, commas\ny,7,8\n,,\n",
        "Run 1\t5\t6\nRun 2\t7\t8\n",
        "ann\t5 6\nbob\t7 8\n",
        "a    b\n---  ---\n5    6\n7    8\n",
        "total,5,6\nrest,7,8\n",
        "PAR1,PAR2\n5,6\n7,8\n",
    ],
)
def test_what_is_not_in_doubt_needs_no_flag(cli, text):
    assert read(cli, text)[0].tolist() == [[5, 6], [7, 8]]


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("labels", ["a #b %c d", "#a !b //c d", "a % #1 #2"])
def test_rows_whose_labels_start_like_comments_are_kept(cli, separator, labels):
    frame = pd.DataFrame(CLEAN[:, :2], labels.split(), ["x", "y"]).rename_axis("name")
    text = frame.to_csv(sep=separator)
    if separator == " " and "% " in text:
        assert "could be a comment or a row" in cli.error(
            1, "convert", "-", "--columns=x,y", stdin=text.encode()
        )
    else:
        assert_same(read(cli, text, "--columns=x,y")[0], CLEAN[:, :2])
    assert_same(read(cli, text, "--columns=x,y", "--comments=none")[0], CLEAN[:, :2])
    kept = [not label.startswith(("#", "%", "!", "/")) for label in labels.split()]
    assert_same(read(cli, text, "--columns=x,y", "--comments=#%!/")[0], CLEAN[kept, :2])


@pytest.mark.parametrize("row", range(4))
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("labels", [True, False])
def test_a_row_of_nan_from_pandas_is_never_dropped(cli, row, header, labels):
    a = CLEAN.copy()
    a[row] = np.nan
    text = pd.DataFrame(a, list("pqrs"), list("xyz")).to_csv(header=header, index=labels)
    assert f"line {row + header + 1}, column" in cli.error(1, "convert", "-", stdin=text.encode())
    assert_same(read(cli, text, "--gaps=nan", "--no-header")[0], a)


def test_what_was_skipped_is_said(cli):
    text = "Run 3\n# raw\n;a;b\nx;1,5;2\n\ny;3;4\n"
    assert [line.rpartition("input: ")[2] for line in read(cli, text)[1].splitlines()] == [
        "skipped column 1, which labels the rows",
        "skipped line 1, a title: 'Run 3'",
        "skipped line 3, a header: ';a;b'",
        "skipped 1 comment",
        "skipped 1 blank row",
        "read commas as decimal marks",
    ]
    assert read(cli, text, "--quiet")[1] == read(cli, "1,2\n3,4\n")[1] == ""


@pytest.mark.parametrize(
    ("text", "words", "flags", "expected"),
    [
        ("1,2\n3,\n", "line 2, column 2: '' is a gap", ["--gaps=0"], [[1, 2], [3, 0]]),
        ("a,b\n1,\n2,\n3,4\n", "line 2, column 2 ('b')", ["--gaps=9"], [[1, 9], [2, 9], [3, 4]]),
        ("1,2\r\n#DIV/0!,3\r\n", "line 2, column 1: '#DIV/0!'", ["--gaps=0"], [[1, 2], [0, 3]]),
        ('x\n1\n""\n2\n', "line 3, column 1", ["--gaps=0"], [1, 0, 2]),
        (
            ",2\n7,4\n5,6\n",
            "line 1, column 1",
            ["--no-header", "--gaps=0"],
            [[0, 2], [7, 4], [5, 6]],
        ),
        ("id,x\nann,1\nbob,2\n", "line 2, column 1 ('id'): 'ann'", ["--columns=x"], [1, 2]),
        ("1,2\n3,4,5\n6,7,8\n", "line 1, column 3", ["--skip-lines=1"], [[3, 4, 5], [6, 7, 8]]),
        ("t,400,500\n1,2,3\n4,5,6\n", "line 1, column 1", ["--header"], [[1, 2, 3], [4, 5, 6]]),
        ("0,1\n0.5,1.5\n2.5,1.0\n", "line 1, column 1", ["--header"], [[0.5, 1.5], [2.5, 1]]),
        ("2019,2020,2021\n5,6,8\n", "line 1, column 1", ["--header"], [[5, 6, 8]]),
        ("1,500;2\n3;4\n", "line 1, column 1: '1,500'", ["--decimal=,"], [[1.5, 2], [3, 4]]),
        ("1;2\n3;1.500\n", "line 2, column 2: '1.500'", ["--decimal=,"], [[1, 2], [3, 1500]]),
        ("x\n1,5\n2,25\n", "line 2, column 1", ["--decimal=,"], [1.5, 2.25]),
        ("1,05\n2,5\n", "line 1, column 1", ["--separator=,"], [[1, 5], [2, 5]]),
        ("sample,400,500\ns1,0.25,0.35\ns2,0.15,0.25\n", "line 1", ["--header"], SPECTRA),
        ("probe,400,500\nann,0.25,0.35\nbob,0.15,0.25\n", "line 1", ["--header"], SPECTRA),
        ("nm,400.5,500.5\ns1,0.25,0.35\ns2,0.15,0.25\n", "line 1", ["--header"], SPECTRA),
        ("400,500\n0.25,0.35\n0.15,0.25\n", "line 1", ["--header"], SPECTRA),
        ("Land,1990,2020\nPeru,22,33\nChad,6,16\n", "line 1", ["--header"], [[22, 33], [6, 16]]),
        ("Two spectra\nnm 400 500\ns1 .25 .35\ns2 .15 .25\n", "line 2", ["--header"], SPECTRA),
        (",a,b\n,1,2\ns1,.25,.35\ns2,.15,.25\n", "line 2, column 1", ["--header"], SPECTRA),
        ("400,410,420\n5,9,2\n", "line 1, column 1", ["--header"], [[5, 9, 2]]),
        ("0,400,500\n1,0.25,0.35\n", "line 1, column 1", ["--header"], [[1, 0.25, 0.35]]),
        ("0\n0.5\n0.7\n", "line 1, column 1", ["--header"], [0.5, 0.7]),
        ("0,1,2\n5,9,2\n", "line 1, column 1", ["--header"], [[5, 9, 2]]),
        ("0,1,2\n5,9,2\n", "line 1, column 1", ["--no-header"], [[0, 1, 2], [5, 9, 2]]),
        ("a b\n17 5 6\n4 7 8\n", "line 1, column 1", ["--columns=2-"], [[5, 6], [7, 8]]),
        ("a b\n17 5 6\n4 7 8\n", "line 1, column 1", ["--columns=b"], [6, 8]),
        ("a b\n17 5 6\n4 7 8\n", "line 1", ["--skip-lines=1"], [[17, 5, 6], [4, 7, 8]]),
        ('"1" 5 6\n"2" 7 8\n', "line 1, column 1", ["--columns=2-"], [[5, 6], [7, 8]]),
        ("#a,1,2\nb,3,4\nc,5,6\n", "line 1", ["--comments=none"], [[1, 2], [3, 4], [5, 6]]),
        (",x\na,1\n# of b,2\nc,3\n", "line 3, column 1", ["--comments=none"], [1, 2, 3]),
        (",x\n0,1\n#1,2\n2,3\n", "line 3, column 1", ["--comments=#"], [1, 3]),
        (",x\na,1\nb,2\nTotal,3\n\n", "line 4, column 1", ["--skip-footer=1"], [1, 2]),
        (",x\na,1\nb,2\nTotal,3\n# end", "line 4, column 1", ["--skip-footer=0"], [1, 2, 3]),
        ("1,2\n3,4\nSource: us\n", "line 3, column 2", ["--skip-footer=1"], [[1, 2], [3, 4]]),
        (
            '5,6\n7,"(1,234.5)"',
            "line 2, column 2",
            ["--dtype=complex64"],
            [[5, 6], [7, 1 + 234.5j]],
        ),
        ("1,2\n,\n3,4\n", "line 2, column 1", ["--skip-empty-rows"], [[1, 2], [3, 4]]),
        (",x,y\nann,1,\nbob,2,3\n", "line 2, column 3", ["--gaps=0"], [[1, 0], [2, 3]]),
        ("1 2\n*** 4\n", "line 2, column 1: '***'", ["--gaps=0"], [[1, 2], [0, 4]]),
        ("x y\n*** ***\n3 4\n", "line 2, column 1", ["--gaps=0"], [[0, 0], [3, 4]]),
        ("1,2\n####,4\n", "line 2, column 1: '####'", ["--gaps=0"], [[1, 2], [0, 4]]),
        ("1\t\t2\n3\t\t4\n", "line 1, column 2", ["--separator=space"], [[1, 2], [3, 4]]),
    ],
)
def test_a_doubt_names_its_place_and_the_flag_that_settles_it(cli, text, words, flags, expected):
    message = cli.error(1, "convert", "-", stdin=text.encode())
    assert words in message
    assert flags[0].partition("=")[0] in message or flags == ["--separator=space"]
    assert read(cli, text, *flags)[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2x\n3,4\n5,6\n", "line 1, column 2"),
        ("1,2\n0x10,3\n4,5\n", "line 2, column 1: '0x10'"),
        ("1,2\n3,4\n5,\x1b[31m\n", r"'\x1b[31m'"),
        ("1.5;2\n2,5;3\n", "line 2, column 1: '2,5' is not a number where '.' starts the decimals"),
        ("1,2\n" * 300 + "3\n", "line 301, column 2"),
        ("1,2\n" * 300 + "3,4,5\n", "line 301, column 3"),
        ("1,2\nx,y\n3,4\n", "line 2, column 1"),
        ('1,2\n"3,4\n', "line 2: a quote is never closed"),
        ("   1.0e+03 *\n\n 1.5 2.5\n 3.5 4.5\n", "scales the numbers"),
        ("# only this\n", "no numbers"),
        ("a\tb\n1.50\t($1,234.50)\n2.25\t3.00\n", "could be a negative amount"),
        ("a;b\n1,5;(12,50)\n2,25;3\n", "could be a negative amount"),
        ("a,b\n1.50,(12.50)\n2.25,3.00\n", "line 2, column 2"),
        ("a,b\n<0.1,<0.1\n1,2\n3,4\n", "line 2, column 1"),
        (",a,b\nx,lost,lost\ny,1,2\nz,3,4\n", "line 2, column 2"),
        (",x\n#a,1\n#b,2\n", "--comments none"),
        ("a,b,c\n1,2x,\n3,4,5\n6,7,8\n", "line 2, column 2"),
        ("a,b\n", "no numbers"),
    ],
)
def test_what_could_be_misread_is_refused(cli, text, words):
    assert words in cli.error(1, "convert", "-", stdin=text.encode())


def test_a_table_long_enough_to_be_read_in_parts(cli):
    lines = [f"{i},{-i}" for i in range(300_000)]
    expected = np.arange(300_000)[:, None] * [1, -1]

    def with_line(text):
        return "\r\n".join(["a,b", *lines[:250_000], text, *lines[250_000:]])

    array, notes = read(cli, with_line("# half way"))
    assert_same(array, expected.astype(float))
    assert "skipped 1 comment" in notes
    assert read(cli, with_line("0.5,1"))[0][250_000, 0] == 0.5
    assert_same(
        read(cli, with_line(f"{2**60 + 1},1"))[0], np.insert(expected, 250_000, [2**60 + 1, 1], 0)
    )
    assert "line 250002, column 2" in cli.error(1, "convert", "-", stdin=with_line("1,x").encode())


def test_columns_by_name_number_and_range(cli):
    text = "when,a,b,c,note\n2026-01-01,1,2,3,fine\n2026-01-02,4,5,6,\n"
    assert read(cli, text, "--columns", "c, 2-3")[0].tolist() == [[3, 1, 2], [6, 4, 5]]
    assert read(cli, from_numpy(header="x y z"), "--columns=y")[0].tolist() == CLEAN[:, 1].tolist()
    assert "did you mean 'when'?" in cli.error(
        1, "convert", "-", "--columns=wehn", stdin=text.encode()
    )
    assert "its columns are 1 to 5" in cli.error(
        1, "convert", "-", "--columns=6", stdin=text.encode()
    )


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t"), ("a.txt", " ")])
def test_pandas_and_numpy_read_ours_exactly(cli, name, separator):
    np.save("a.npy", a := sample(ty.float32, (50, 4)))
    cli("convert", "a.npy", "-o", name)
    assert_same(np.loadtxt(name, delimiter=separator), a.astype(float))
    frame = pd.read_csv(name, sep=separator, header=None, float_precision="round_trip")
    assert_same(frame.to_numpy(), a.astype(float))


@pytest.mark.parametrize("title", ["Results 2024", "Run 7\n", "Experiment 3 results"])
@pytest.mark.parametrize("rows", [[[1, 40], [2, 77]], [[1, 200, 300], [2, 350, 400]]])
def test_a_number_in_the_title_does_not_choose_the_separator(cli, title, rows):
    lines = [title, ",".join("tab"[: len(rows[0])]), *(",".join(map(str, row)) for row in rows)]
    cli("-q", "convert", "-", "-o", "read.npy", stdin="\n".join(lines).encode())
    assert np.load("read.npy").tolist() == rows
