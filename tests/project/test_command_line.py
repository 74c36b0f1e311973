"""`python -m voxops demo` and `python -m voxops info`."""

import io
import json
import os
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import voxops
from voxops import _core
from voxops.__main__ import _main, _print_info
from voxops._demo.files import BadFileError, read_labels, read_scan
from voxops._demo.layouts import RAW_TYPES
from voxops._demo.street import street

POINTS = np.random.default_rng(0).uniform([-20, -20, -2, 0, 0], [20, 20, 1, 1, 31], (400, 5))
POINTS = POINTS.astype(np.float32)
BOX = [0, 0, -2, 10, 8, 3, 0]


def run(*arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-m", "voxops", *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_info_names_the_forced_instruction_set():
    narrowest = _core.available_isas()[0]
    lines = run("info", VOXOPS_ISA=narrowest, OMP_NUM_THREADS="1").stdout
    assert re.search(rf"voxops +{voxops.__version__}\n", lines)
    assert re.search(rf"instruction set +{narrowest} ", lines)
    assert re.search(r"threads +1\nback ends +cpu", lines)


def test_info_lists_the_drop_ins_that_the_docs_do(capsys):
    _print_info()
    lists = re.split(
        r"\n(?:mmcv.ops|mx_driving|torch_scatter|spconv.pytorch|mmdet3d|pcdet.ops|transformers) ",
        capsys.readouterr().out,
    )[1:]
    pages = [
        ("mmcv.md", "knn"),
        ("drivingsdk.md", "graph_softmax"),
        ("migration.md", "scatter_mul"),
        ("sparse-networks.md", "SubMConv3d"),
        ("mmcv.md", "rotate_iou"),
        ("openpcdet.md", "iou3d_nms_cuda"),
        ("deformable-models.md", "rt_detr"),
    ]
    for names, (page, known) in zip(lists, pages, strict=True):
        text = (Path(__file__).parents[2] / "docs" / "guide" / page).read_text()
        assert known in re.findall(r"\w+", names)
        assert set(re.findall(r"\w+", names)) <= set(re.findall(r"\w+", text))


def test_an_unknown_instruction_set_gets_one_line():
    result = run("info", VOXOPS_ISA="mmx")
    assert result.returncode == 1
    assert re.fullmatch(r"voxops: VOXOPS_ISA must name .*, got 'mmx'\n", result.stderr)


def test_the_demo_agrees_with_stock_and_saves_a_picture(tmp_path):
    result = run("demo", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    differences = [float(d) for d in re.findall(r"\dx +(\S+)\n", result.stdout)]
    assert len(differences) == 5
    assert max(differences) < 0.01
    with Image.open(tmp_path / "voxops-demo.png") as picture:
        assert len(picture.getcolors(1 << 24)) > 20


@pytest.mark.exhaustive
def test_the_demo_counts_the_points_in_each_box_of_a_map(tmp_path):
    utm = np.array([5e5, 5.4e6, 100, 0, 0, 0, 0])
    (tmp_path / "scan.npy").write_bytes(npy(POINTS[:, :3] + utm[:3]))
    boxes = np.array([BOX, [90, 90, 0, 1, 1, 1, 0]]) + utm
    (tmp_path / "boxes.json").write_text(json.dumps(boxes.tolist()))
    result = run("demo", "scan.npy", "--boxes", "boxes.json", cwd=tmp_path)
    inside = ((abs(POINTS[:, 0]) < 5) & (abs(POINTS[:, 1]) < 4)).sum()
    assert f"Points in each box: {inside}, 0\n" in result.stdout


def test_the_demo_on_a_missing_file_gets_one_line(tmp_path):
    result = run("demo", "scan.bin", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "voxops: scan.bin: no such file or directory\n"
    assert not list(tmp_path.iterdir())


def demo(monkeypatch, *arguments):
    """In this process, which is quicker."""
    monkeypatch.setattr(sys, "argv", ["voxops", "demo", *map(str, arguments)])
    _main()


@pytest.mark.parametrize(
    ("flags", "layout"),
    [([], "4 float32"), (["--columns=3"], "3 float32"), (["--dtype=float64"], "4 float64")],
)
def test_the_demo_names_the_layout_that_it_refuses(tmp_path, monkeypatch, flags, layout):
    POINTS[:, :3].astype(np.float64).tofile(scan := tmp_path / "scan.bin")
    with pytest.raises(SystemExit, match=f"scan.bin: .* {layout} .*--columns and --dtype"):
        demo(monkeypatch, scan, *flags)


@pytest.mark.exhaustive
def test_the_demo_reads_a_raw_scan_as_its_flags_say(tmp_path, monkeypatch, capsys):
    POINTS[:, :3].astype(np.float64).tofile(scan := tmp_path / "scan.bin")
    demo(monkeypatch, scan, "--columns=3", "--dtype=float64", "--picture", tmp_path / "a.png")
    assert "scan.bin: 400 points" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scan.bin --columns=0", "--columns must be from 3 to 64, got 0"),
        ("scan.bin --dtype=int8", "invalid choice"),
        ("--dtype=float64", "describe a SCAN"),
    ],
)
def test_bad_flags_name_the_cause(monkeypatch, capsys, arguments, message):
    with pytest.raises(SystemExit):
        demo(monkeypatch, *arguments.split())
    assert message in capsys.readouterr().err


def test_an_npy_takes_no_layout(tmp_path):
    np.save(tmp_path / "scan.npy", POINTS)
    with pytest.raises(BadFileError, match="leave out --columns and --dtype"):
        read_scan(tmp_path / "scan.npy", 5)


def assert_only_its_layout_is_read(folder, scan, widths, types=RAW_TYPES):
    """Saves it in each layout, padded with zeros, and reads it in each."""
    path, padded = folder / "scan.bin", np.pad(scan, [(0, 0), (0, max(widths))])
    for saved in product(widths, types):
        (rows := padded[:, : saved[0]].astype(saved[1])).tofile(path)
        expected = rows[np.isfinite(rows[:, :3]).all(1)]
        np.testing.assert_array_equal(read_scan(path, *saved), expected)
        for assumed in set(product(widths, RAW_TYPES)) - {saved}:
            with pytest.raises(BadFileError, match="--columns and --dtype"):
                read_scan(path, *assumed)


def with_missed_returns(scan):
    scan = scan.copy()
    for first, value in enumerate([np.nan, np.inf, -np.inf, 0]):
        scan[first::101, :3] = value
    return scan


def room():
    """A floor and two walls, each within millimetres of an axis plane, with colours."""
    random = np.random.default_rng(0)
    xyz = random.uniform(0, [5, 4, 2.5], (960, 3))
    xyz[range(960), random.integers(3, size=960)] = random.normal(0, 0.003, 960)
    return np.hstack([xyz, random.integers(256, size=(960, 3))])


STREET = street(16, 120)[0].double().numpy()[:960]
SCANS = {
    "street": STREET,
    "shuffled": np.random.default_rng(0).permutation(STREET),
    "missed returns": with_missed_returns(STREET),
    "byte intensities": (STREET * [1, 1, 1, 255]).round(3),
    "room": room(),
}


@pytest.mark.parametrize("name", SCANS)
def test_a_raw_scan_is_read_only_with_its_own_layout(tmp_path, name):
    assert_only_its_layout_is_read(tmp_path, SCANS[name], [3, 4, 5, 6, 8])


def test_a_raw_scan_may_be_in_map_coordinates(tmp_path):
    scan = STREET + np.array([5e5, 5.4e6, 100, 0])
    assert_only_its_layout_is_read(tmp_path, scan, [3, 4, 5, 6], ["float64"])


@pytest.mark.parametrize("sensor", [[0, 0, 0], [20, 10, 2], [400, 1100, 2]])
def test_beams_that_fire_by_turns_are_not_taken_for_a_wrong_width(tmp_path, sensor):
    azimuth, beam = np.divmod(np.arange(1600), 16)
    azimuth, distance = azimuth * np.pi / 50, np.where(beam % 2, 30, 5) + beam / 4
    xyz = np.stack([distance * np.cos(azimuth), distance * np.sin(azimuth), beam % 2 * 5], 1)
    (xyz + sensor).tofile(tmp_path / "scan.bin")
    assert len(read_scan(tmp_path / "scan.bin", 3, "float64")) == 1600


@pytest.mark.parametrize(("name", "columns"), [("kitti.bin", 4), ("nuscenes.pcd.bin", 5)])
@pytest.mark.parametrize(
    "widths",
    [[3, 4, 6], pytest.param([3, 4, 5, 6, 7, 8, 12], marks=pytest.mark.exhaustive)],
    ids=str,
)
def test_a_real_scan_is_read_only_with_its_own_layout(tmp_path, real_data, name, columns, widths):
    scan = np.fromfile(real_data / name, np.float32).reshape(-1, columns)
    np.testing.assert_array_equal(read_scan(real_data / name), scan)
    assert_only_its_layout_is_read(tmp_path, scan[:12000], widths)


@pytest.mark.parametrize(
    ("name", "data", "columns"),
    [
        ("scan.bin", POINTS[:, :4].tobytes(), 4),
        ("SCAN.PCD.BIN", POINTS.tobytes(), 5),
        ("scan.npy", npy(np.asfortranarray(POINTS[:, :3]).astype(">f8")), 3),
        ("scan.npy", npy(np.vstack([POINTS, np.full(5, np.nan)])), 5),
    ],
    ids=["kitti", "nuscenes", "big-endian columns", "a missed return"],
)
def test_scans_are_read(tmp_path, name, data, columns):
    (tmp_path / name).write_bytes(data)
    np.testing.assert_array_equal(read_scan(tmp_path / name), POINTS[:, :columns])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("scan.bin", b"", "is empty"),
        ("scan.bin", POINTS[:, :4].tobytes()[:-3], "is truncated"),
        ("scan.bin", POINTS.tobytes(), "is misnamed"),
        ("scan.pcd.bin", POINTS[:, :4].tobytes(), "is misnamed"),
        ("scan.npy", npy(POINTS)[:-9], "is truncated"),
        ("scan.npy", npy(POINTS).replace(b"), }", b"    "), "not a plain .npy"),
        ("scan.npy", npy(POINTS.T), r"must have shape .* got \(5, 400\)"),
        ("scan.npy", npy(POINTS[:, :3] > 0), "must hold plain numbers"),
        ("scan.npy", npy(POINTS * np.nan), "holds no point"),
        ("scan.bin", bytes(16 * 400 - 1), "is truncated.*--columns and --dtype"),
        ("scan.ply", b"ply", "name must end in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_scans_name_the_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(BadFileError, match=cause):
        read_scan(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_boxes_are_read_as_editors_save_them(tmp_path, encoding):
    text = json.dumps({"boxes": [BOX], "box_origin": "center"}, indent=2)
    (tmp_path / "boxes.json").write_text(text, encoding, newline="\r\n")
    labels = read_labels(tmp_path / "boxes.json")
    assert (labels.boxes.tolist(), labels.origin) == ([BOX], "center")


@pytest.mark.parametrize("count", ["1325", "1325.0", "1.325e3"])
def test_a_count_may_be_written_as_any_whole_number(tmp_path, count):
    (tmp_path / "boxes.json").write_text(
        f'{{"boxes": [{BOX}], "published_point_counts": [{count}]}}'
    )
    assert repr(read_labels(tmp_path / "boxes.json").published_counts) == "[1325]"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"boxes": [[0, 0', "is not valid JSON"),
        ('{"cars": []}', 'has no list of "boxes"'),
        (json.dumps([BOX, BOX[:6]]), "box 2 must be 7 finite numbers"),
        (json.dumps([[*BOX[:6], float("nan")]]), "box 1 must be 7 finite numbers"),
        (json.dumps([[0, 0, 0, 1, -1, 1, 0]]), "no negative size"),
        (json.dumps({"boxes": [BOX], "box_origin": "top"}), 'got "top"'),
        *(
            (json.dumps({"boxes": [BOX], "published_point_counts": counts}), "1 whole numbers")
            for counts in ([1325.5], [float("inf")], [True], ["1"], [1, 2])
        ),
    ],
)
def test_bad_boxes_name_the_cause(tmp_path, text, cause):
    (tmp_path / "boxes.json").write_text(text)
    with pytest.raises(BadFileError, match=cause):
        read_labels(tmp_path / "boxes.json")
