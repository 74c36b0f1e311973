"""Runs MMDetection3D's sparse backbones on the real scans, and saves their weights and results.

    python sparse_backbones.py LAYERS DATA OUTPUT [CHECKPOINT]

LAYERS is "stand-in", "mmcv", or a folder that holds spconv itself. CHECKPOINT is an earlier OUTPUT.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch

import voxops

EXAMPLE = Path(__file__).parents[1] / "examples" / "mmdet3d_detect.py"
SCANS = {"second": "kitti.bin", "centerpoint": "nuscenes.pcd.bin", "parta2": "kitti.bin"}


def choose(layers):
    """Returns the package from which the layers must then come."""
    if layers == "stand-in":
        return "voxops"
    if layers == "mmcv":
        voxops.compat.install()
        sys.modules["spconv"] = None  # as MMDetection3D finds it beside a compiled mmcv
        return "mmcv"
    sys.path.append(layers)
    torch.set_num_threads(1)  # on more, its results are wrong
    return "spconv"


def main(layers, data, output, checkpoint=None):
    package, example = choose(layers), runpy.run_path(str(EXAMPLE))
    example["init_default_scope"]("mmdet3d")
    torch.manual_seed(int(checkpoint is not None))
    weights, results = {}, {}
    for name, scan in SCANS.items():
        config = example["read_config"](name)
        settings = config.model.get("middle_encoder") or config.model.pts_middle_encoder
        backbone = example["MODELS"].build(settings).train()  # so that no layer's values fade
        assert type(backbone.conv_input[0]).__module__.startswith(package)
        if checkpoint is not None:
            backbone.load_state_dict(torch.load(checkpoint)["weights"][name])
        points = np.fromfile(Path(data, scan), np.float32).reshape(-1, settings.in_channels)
        grid = config.model.data_preprocessor.voxel_layer
        voxels, coords, counts = voxops.voxelize(
            torch.from_numpy(points), grid.voxel_size, grid.point_cloud_range, 5, 10**5
        )
        sites = torch.nn.functional.pad(coords.flip(1), (1, 0)).int()
        with torch.no_grad():
            result = backbone(voxels.sum(1) / counts[:, None], sites, 1)
        parts = result if isinstance(result, dict) else {"spatial_features": result}
        results |= {f"{name} {key}": value for key, value in parts.items()}
        weights[name] = backbone.state_dict()
    torch.save({"weights": weights, "results": results}, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
