import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scans.samples import POINTS, lines

from nasion import NasionError
from nasion.scans import read_scan

CLEAN = lines(POINTS)
NUMBERED = [[k, *point] for k, point in enumerate(POINTS)]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    separator=st.sampled_from([" ", "   ", "\t", ";", "; ", ",", ", ", "|"]),
    decimal=st.sampled_from(".,"),
    quote=st.sampled_from(["", '"']),
    header=st.sampled_from(
        [[], ["x", "y", "z"], ["//X", "Y", "Z"], ["X (mm)", "Y (mm)", "Z (mm)"]]
    ),
    title=st.sampled_from(["", "Scan of 3 May 2024, take 2\n\n", "# 1 2 3\n", "30\n"]),
    extra=st.sampled_from([[], [255, 128, 0], [""]]),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    mark=st.sampled_from(["", "\ufeff"]),
)
def test_any_ordinary_way_of_saving_gives_the_clean_result(
    save, separator, decimal, quote, header, title, extra, line_end, mark
):
    quote = '"' if decimal in separator else quote
    rows = [[quote + str(x).replace(".", decimal) + quote for x in [*p, *extra]] for p in POINTS]
    text = mark + (title + lines([header] * bool(header) + rows, separator)).replace("\n", line_end)
    np.testing.assert_array_equal(read_scan(save("a.CSV", text)).points, POINTS)


@pytest.mark.parametrize(
    "text",
    [
        ",x,y,z\n" + lines(NUMBERED, ","),
        '"x" "y" "z"\n' + lines(NUMBERED),
        lines(NUMBERED),
        "nx,z,label,y,x\n" + lines([[0.5, z, "skin", y, x] for x, y, z in POINTS], ","),
        "normal_x;pos_x;pos_y;pos_z\n" + lines([[0.5, *point] for point in POINTS], ";"),
        "Id,Points:0,Points:1,Points:2\n" + lines([[7, *point] for point in POINTS], ","),
        lines([[f"P{k}", *point] for k, point in enumerate(POINTS)], "\t"),
        "x;y;z\n;;\n" + lines(POINTS, ";") + ";;\n\nEnd of scan\n",
        "x,y,z\nNA,NA,NA\n1.5,,2.5\n" + lines(POINTS, ",") + "nan,nan,nan",
        "nan nan nan\n" * 200 + CLEAN,
        "15\n" + lines(POINTS[:15]) + "15\n" + lines(POINTS[15:]),
        CLEAN.replace("-", "\N{MINUS SIGN}").rstrip(),
        "Größe in mm\n".encode("cp1252") + CLEAN.encode(),
    ],
    ids=range(13),
)
def test_other_columns_and_rows_are_passed_over(save, text):
    np.testing.assert_array_equal(read_scan(save("a.txt", text)).points, POINTS)


def test_whole_numbers_need_no_header_where_they_are_unambiguous(save):
    whole = (POINTS * 8).astype(int)
    for text in (lines(whole, ","), "x,y,z,r,g,b\n" + lines(np.hstack([whole, whole]), ",")):
        np.testing.assert_array_equal(read_scan(save("a.csv", text)).points, whole)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines(POINTS, ",").replace(".", ","), "part columns or mark decimals"),
        ("x,y,z\n" + lines(POINTS, ",").replace(".", ","), "part columns or mark decimals"),
        ("12;-34;1,234\n15;-31;1,236\n", "decimals or thousands"),
        ("12.5;-34.5;1,234\n", "decimals or thousands"),
        (lines(POINTS, ";") * 4 + "12.5;-34.5;1,234\n", "line 121 may mark"),
        (CLEAN + "1.5 2.5\n" + CLEAN, "Line 31 "),
        (CLEAN + "1.5 2.5 3.5 4.5\n", "Line 31 "),
        ("x y z\n" + CLEAN + "1.5 2.5 3.5mm\n", "Line 32 "),
        ("1.5 2.5 1.003,5\n" + CLEAN.replace(".", ","), "Line 1 "),
        (CLEAN + "(1.5) 2.5 3.5\n" + CLEAN, "Line 31 "),
        (CLEAN + "1.5", "Line 31 is truncated"),
        (lines(POINTS[:, :2]), "no rows of x, y and z"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
    ids=range(13),
)
def test_what_is_ambiguous_or_broken_is_named(save, text, message):
    with pytest.raises(NasionError, match=message):
        read_scan(save("a.xyz", text))
