"""The examples that need nothing more installed."""

import json
import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def camera_to_bev(monkeypatch, tmp_path, capsys):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", ["camera_to_bev.py", "--steps=11", *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / "camera_to_bev.py"), run_name="__main__")
        return [float(loss) for loss in re.findall(r"loss (\S+)", capsys.readouterr().out)]

    return run


@pytest.mark.parametrize("real", [False, True])
def test_the_loss_falls_and_the_view_is_saved(camera_to_bev, real, request, tmp_path):
    scene = [request.getfixturevalue("real_data") / "nuscenes.json", "--truncate"] if real else []
    first, last = camera_to_bev(*scene)
    assert last < first / 2
    assert len(Image.open(tmp_path / "bev.png").getcolors()) > 10


@pytest.mark.parametrize(
    ("scene", "message"),
    [({"boxes": []}, "has no 'cameras'"), ({"cameras": {"a": {}}}, "has no 'intrinsics'")],
)
def test_a_scene_without_a_rig_is_refused(camera_to_bev, scene, message, tmp_path, capsys):
    (tmp_path / "scene.json").write_text(json.dumps(scene))
    with pytest.raises(SystemExit):
        camera_to_bev("scene.json")
    assert f"scene.json {message}" in capsys.readouterr().err
