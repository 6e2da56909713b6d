"""Damaged, oversized and badly packed files."""

import io
import random
import re
import struct
import subprocess
import sys
import zipfile
from contextlib import suppress
from functools import cache
from itertools import chain

import h5py
import numpy as np
import pytest
import scipy.io

from finefield import FinefieldError, limits
from finefield.io.formats import Source, read, sources_in, unpack
from tests.formats.lookalikes import POINT_FILES, TABLE_FILES, TECPLOT, comsol, every_file, hdf5, parse, written, zipped

SCRAPS = [b"", b"\n", b'"', b",", b"%", b"#", b"(", b"@", b"=", b"-", b"nan", b"\0", b"\xff", b"9" * 12]


TEXT = [
    *POINT_FILES,
    *TABLE_FILES,
    "line_T.xy",
    "fluent-xy",
    "dakota",
    "abaqus-rpt",
    "abaqus-xy",
    "probes",
    "forces",
    "matrix",
]
NUMBERED = ["fluent", "abaqus", "abaqus-rpt", "workbench"]  # their single digits are left out while a heading says to
UNCHECKED = ["npy", "matlab", "hdf5", "gmsh", "parquet"]  # raw numbers with no checksum, so any byte may be right
DOUBLE = struct.pack("<d", 0.5)
RESULT = re.compile(rb"(?<![\d.])3[01]\d(?:[.,]\d+)?")  # every file's results are temperatures from 300 to 319


def numbers(contents):
    columns = [column for table in contents.tables for column in table.columns]
    columns += [column for data in contents.point_data for column in (*data.coordinates, *data.fields)]
    return [column.values.ravel().tolist() for column in columns if column.numeric] + [
        values.tolist() for values in contents.arrays.values()
    ]


def read_or_refused(content, kind):
    try:
        return numbers(parse(content, kind))
    except FinefieldError:
        return None


@pytest.mark.parametrize("kind", TEXT)
def test_a_spoilt_result_is_never_read_past(kind):
    """No row is dropped or taken for a title, and no value slips into another column."""
    content = every_file()[kind]
    found = list(RESULT.finditer(content))
    assert len(found) >= 2
    for start, end in {each.span() for each in (found[0], found[len(found) // 2], found[-1])}:
        before, value, after = content[:start], content[start:end], content[end:]
        spoilt = [value[:1] + scrap + value[1:] for scrap in (b"@", b"\0", b"-", b"(")] + [b'"' + value]
        if kind != "comsol-sweep":  # whose lists may differ in length
            separator = re.search(rb"([,;] ?|\s)[(-]?$", before)[1]
            spoilt += [value + separator + value, value[:1] + b"\n" + value[1:]]
        for damaged in (before + each + after for each in spoilt):
            assert read_or_refused(damaged, kind) in (None, numbers(parse(content, kind))), damaged


@pytest.mark.parametrize("kind", sorted(set(TEXT) - {"comsol-sweep", "workbench"}))
def test_a_file_cut_among_its_rows_gives_only_values_that_it_held(kind):
    """But for the very last, since 31 may be whole or the start of 317."""
    content = every_file()[kind]
    whole = numbers(parse(content, kind))
    second_row = content.index(b"\n", RESULT.search(content).end()) + 1
    for end in range(second_row, len(content), 3):
        if (columns := read_or_refused(content[:end], kind)) is not None:
            columns = columns[: len(whole)]  # a copy of a column is dropped only while it is exact
            changed = [own for own, full in zip(columns, whole, strict=True) if own != full[: len(own)]]
            assert len(changed) <= 1, content[:end]
            assert all(own[:-1] == full[: len(own) - 1] for own, full in zip(columns, whole, strict=True))


def test_a_table_of_fixed_decimals_is_refused_if_it_ends_within_a_number():
    text = "x,T\n" + "\n".join(f"{row},{300 + row / 7:.6f}" for row in range(12))
    assert numbers(parse(text))[1][-1] == 301.571429
    with pytest.raises(FinefieldError, match="the last number looks cut off"):
        parse(text[:-8])


@pytest.mark.parametrize("kind", ["excel", "npz", "npy", "parquet", "hdf5"])
def test_a_binary_file_that_is_cut_short_is_refused(kind):
    content = every_file()[kind]
    assert [read_or_refused(content[:end], kind) for end in (len(content) // 2, len(content) - 3)] == [None, None]


def columns_and_rows(contents):
    """The set of numbers in each column or array, and the set in each row or at each point."""
    blocks = [[column.values for column in table.columns if column.numeric] for table in contents.tables]
    for data in contents.point_data:
        blocks.append([row for column in (*data.coordinates, *data.fields) for row in np.atleast_2d(column.values)])
    arrays = [values for values in contents.arrays.values() if values.dtype.kind in "fc"]
    columns = [*(column for block in blocks for column in block), *arrays]
    rows = [np.array(row) for block in blocks for row in zip(*block, strict=True)]
    return [[set(each[~np.isnan(each)].tolist()) for each in lines] for lines in (columns, rows)]


@cache
def undamaged(kind):
    return columns_and_rows(parse(every_file()[kind], kind))


def spelt(damaged, start, end):
    """The number that the text now has at the damage, or the two that it was cut into. No reader can fault those."""
    words = re.finditer(rb"[^\s,;()<>[]+", damaged), re.finditer(rb"[^\s;()<>[]+", damaged)
    found = set()
    for word in (each for each in chain(*words) if each.start() <= end and each.end() >= start):
        with suppress(ValueError):
            found.add(float(word[0].replace(b",", b".").removesuffix(b"%")))
    return found


def check_damage(kind, at, lost, scrap):
    content = every_file()[kind]
    damaged = content[:at] + scrap + content[at + lost :]
    try:
        contents = parse(damaged, kind)
    except FinefieldError as error:
        assert str(error).startswith(kind)
        # Our own text readers name the cause themselves, and never fall back on the catch-all.
        assert kind not in TEXT or "cannot be read as" not in str(error)
        return
    assert contents.tables or contents.point_data or contents.arrays
    excused = spelt(damaged, at, at + len(scrap)) | (set(range(10)) if kind in NUMBERED else set())
    overwritten = int(kind in UNCHECKED and len(damaged) == len(content))
    (columns, rows), (true_columns, true_rows) = columns_and_rows(contents), undamaged(kind)
    joined = b"\n" in content[at : at + lost]  # two lines then make one sound row, or one of a sweep's lists
    if joined and kind == "comsol-sweep":
        true_columns = [set().union(*true_columns)]
    for column in columns:
        assert min(len(column - excused - true) for true in true_columns) <= overwritten, damaged
    if not joined and kind not in ("comsol-sweep", "probes"):  # whose headers and lengths say how rows are laid out
        for row in rows:
            assert min(len(row - excused - true) for true in true_rows) <= overwritten, damaged


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", every_file())
def test_damage_gives_our_error_or_values_that_the_file_held(kind):
    """No number is made up, and none slips into another column or row."""
    rng = random.Random(kind)
    for _ in range(40):
        check_damage(kind, rng.randrange(len(every_file()[kind]) + 1), rng.choice([0, 1, 7, 10**6]), rng.choice(SCRAPS))


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("openfoam-raw", b"302.0", b'302"0'),
        ("comsol-grid", b"1.5", b'1"5'),
        ("comsol-sweep", b"310.5", b'3"0.5'),
        ("tecplot", b"302.0", b"30#2.0"),
        ("matrix", b"\n1.5,2.0", b"\n1%5,2.0"),
        ("probes", b"308)", b"308)9"),
        ("npy", DOUBLE, b"\r" + DOUBLE),
        ("gmsh", b"\n$EndNodes", b"\0\n$EndNodes"),
        ("hdf5", b"\xc0r@", b"\r\xc0r@"),
        ("vtu-text", b"3.050", b"3.0\n50"),
        ("vtu-text", b"3.050", b"3.0-50"),
    ],
)
def test_a_stray_mark_or_a_surplus_that_would_change_numbers_is_refused(kind, old, new):
    assert read_or_refused(every_file()[kind].replace(old, new, 1), kind) is None


@pytest.mark.parametrize("options", [{}, {"userblock_size": 1024}, {"libver": "latest", "userblock_size": 512}])
def test_padding_after_an_hdf5_file_is_told_from_bytes_within_it(options):
    content = hdf5(lambda file: file.create_dataset("T", data=[0.5, 2, 0]), **options)
    for padding in (b"", b"\n", bytes(100), b"?" * (-len(content) % 512)):
        assert parse(content + padding).arrays["T"].tolist() == [0.5, 2, 0]
    with pytest.raises(FinefieldError, match=f"where its header says {len(content):,}"):
        parse(content.replace(DOUBLE, b"\0" + DOUBLE))


@pytest.mark.parametrize("kind", ["comsol-spreadsheet", "comsol-grid", "comsol-sectionwise", "openfoam-raw", "tecplot"])
def test_a_file_that_states_its_size_is_refused_without_its_last_lines(kind):
    lines = POINT_FILES[kind].splitlines(keepends=True)
    for kept in range(len(lines) - 4, len(lines)):
        with pytest.raises(FinefieldError, match=rf"^cut, line {kept}: "):
            parse("".join(lines[:kept]), "cut")


def test_a_file_that_crashes_its_parser_is_refused_and_the_next_is_read():
    content = bytearray(written(lambda file: scipy.io.savemat(file, {"X": np.ones((2, 2))})))
    whole = bytes(content)
    content[176:178] = b"\xff\x7f"  # the type of the numbers, with which SciPy indexes a table unchecked
    with pytest.raises(FinefieldError, match=r"^runs\.mat: .*damaged"):
        parse(bytes(content), "runs.mat")
    assert parse(whole).arrays["X"].sum() == 4


def test_zips_keep_folders_and_skip_litter(tmp_path):
    files = {"b\\0.2\\T.csv": "1", "a/T.csv": "2", "__MACOSX/a/._T.csv": "", "a/.DS_Store": "", "a/": ""}
    files |= {"runs.xlsx": every_file()["excel"], "more.zip": zipped({"c/T.csv": "3"})}
    (tmp_path / "cases.zip").write_bytes(zipped(files))
    found = sources_in(tmp_path / "cases.zip")
    inside = ["a/T.csv", "b/0.2/T.csv", "more.zip/c/T.csv", "runs.xlsx"]
    assert [source.name for source in found] == [f"cases.zip/{name}" for name in inside]
    assert [read(source).tables[0].columns[0].values[0] for source in found] == [2, 1, 3, 0.5]
    assert sources_in(tmp_path)[0].name == f"{tmp_path.name}/cases.zip/a/T.csv"
    assert [path.name for path in tmp_path.iterdir()] == ["cases.zip"]


@pytest.mark.parametrize("name", ["../T.csv", "a/../../T.csv", "..\\T.csv", "/T.csv", "C:\\T.csv"])
def test_a_member_cannot_name_a_place_outside(name):
    with pytest.raises(FinefieldError, match="points outside the archive"):
        unpack(Source.of(zipped({name: "1"})))


def test_zips_within_zips_end():
    content = b"1"
    for _ in range(4):
        content = zipped({"inner.zip": content})
    with pytest.raises(FinefieldError, match="nested more than 3 deep"):
        unpack(Source.of(content))


def test_a_damaged_member_is_named():
    content = zipped({"a/T.csv": "1,2\n"}, zipfile.ZIP_STORED).replace(b"1,2", b"1,3")
    with pytest.raises(FinefieldError, match=r"^cases\.zip/a/T\.csv: .*CRC"):
        [read(source) for source in unpack(Source.of(content, "cases.zip"))]


def test_hdf5_does_not_follow_links_to_other_files(tmp_path):
    (tmp_path / "other.h5").write_bytes(every_file()["hdf5"])

    def fill(file):
        file["own"] = [1.0]
        file["link"] = h5py.ExternalLink(tmp_path / "other.h5", "runs/T")
        file.create_dataset("raw", (8,), "u1", external=[(tmp_path / "other.h5", 0, 8)])

    contents = parse(hdf5(fill))
    assert list(contents.arrays) == ["own"]
    assert "link, raw" in contents.notes[0]


CAPPED = """
import resource, sys, pathlib
from finefield import FinefieldError
from finefield.io.formats import read, sources_in
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        [read(source) for source in sources_in(path)]
    except FinefieldError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is set the Linux way")
def test_trial_oversized_input_is_refused_from_its_header_under_a_memory_cap(tmp_path):
    many = 10**9
    array = io.BytesIO()
    np.lib.format.write_array_header_1_0(array, {"descr": "<f8", "fortran_order": False, "shape": (5000, 10**6)})
    bomb = zipped(dict.fromkeys("abcde", "0" * 12345)).replace(struct.pack("<I", 12345), struct.pack("<I", 2**31))
    matlab = written(lambda file: scipy.io.savemat(file, {"X": np.ones((3, 7))}))
    axis = " ".join(map(str, range(1000))) + "\n"
    files = {
        "comsol": comsol("% x y T\n0 0 1\n", nodes=many).encode(),
        "grid": comsol(f"% Grid\n{axis * 3}", dimension=3).encode(),
        "sweep": f"a range(0,1,{many})\n".encode(),
        "inputs": "".join(f"p{i} 1,2\n" for i in range(101)).encode(),
        "raw": f"# T POINT_DATA {many}\n".encode(),
        "tecplot": f"{TECPLOT}ZONE I={many}\n{3 * many}*0\n".encode(),
        "vtu": every_file()["vtu"].replace(b'Points="6"', b'Points="%d"' % many),
        "wide": b"0," * 5_000_200,
        "npy": array.getvalue(),
        "hdf5": hdf5(lambda file: file.create_dataset("T", (5000, 10**6), "f8", chunks=True)),
        "matlab": matlab.replace(struct.pack("<ii", 3, 7), struct.pack("<ii", 3, many)),
        "zip": bomb,
        "sparse": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(limits.MAX_UPLOAD_BYTES + 1)
    messages = subprocess.check_output([sys.executable, "-c", CAPPED, tmp_path], text=True, timeout=120).splitlines()
    for name, message in zip(sorted(files), messages, strict=True):
        assert message.startswith(name)
        assert "limit" in message
