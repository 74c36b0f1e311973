"""Has one of OpenPCDet's stock configs take a training step from random weights, and predict.

    python -m voxops run --device cpu openpcdet_model.py CONFIG DATA

Run it in the checkout's `tools`. KITTI's configs get the KITTI scan, and the others the nuScenes
one, whose boxes are dealt out among the classes so that each head has some. It prints JSON.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch

sys.path[:0] = [".", ".."]

from pcdet.config import cfg, cfg_from_yaml_file  # noqa: E402
from pcdet.datasets import DatasetTemplate  # noqa: E402
from pcdet.models import build_network, load_data_to_gpu, model_fn_decorator  # noqa: E402
from train_utils.optimization import build_optimizer  # noqa: E402


class OneScan(DatasetTemplate):
    def __init__(self, data, training):
        super().__init__(cfg.DATA_CONFIG, cfg.CLASS_NAMES, training, data)

    def batch(self):
        is_kitti = cfg.DATA_CONFIG.DATASET == "KittiDataset"
        scan, columns = ("kitti.bin", 4) if is_kitti else ("nuscenes.pcd.bin", 5)
        points = np.fromfile(self.root_path / scan, np.float32).reshape(-1, columns)
        points[:, 4:] = 0  # the ring's number, where a time or an elongation is due
        truth = json.loads((self.root_path / f"{scan.partition('.')[0]}.json").read_text())
        boxes = np.array(truth["boxes"], np.float32)
        if truth["box_origin"] == "bottom":
            boxes[:, 2] += boxes[:, 5] / 2
        if cfg.DATA_CONFIG.get("PRED_VELOCITY"):
            boxes = np.pad(boxes, ((0, 0), (0, 2)))
        names = np.resize(["Car"] if is_kitti else cfg.CLASS_NAMES, len(boxes))
        frame = {"points": points, "gt_boxes": boxes, "gt_names": names, "frame_id": 0}
        return self.collate_batch([self.prepare_data(frame)])


def drop_score_thresholds(config):
    """Random weights reach none, which would leave NMS nothing to do."""
    for key, value in config.items():
        if key == "SCORE_THRESH":
            config[key] = 0.0
        elif isinstance(value, dict):
            drop_score_thresholds(value)


def predict(model, dataset):
    batch = dataset.batch()
    load_data_to_gpu(batch)
    with torch.no_grad():
        (found,), _ = model.eval()(batch)
    assert found["pred_boxes"].isfinite().all()
    return {"boxes": len(found["pred_boxes"])}


def train(model, dataset, optimizer):
    optimizer.zero_grad()
    loss = model_fn_decorator()(model.train(), dataset.batch()).loss
    loss.backward()
    grads = [weight.grad for weight in model.parameters() if weight.grad is not None]
    torch.nn.utils.clip_grad_norm_(
        model.parameters(), cfg.OPTIMIZATION.GRAD_NORM_CLIP, error_if_nonfinite=True
    )
    optimizer.step()
    share = sum(bool(grad.any()) for grad in grads) / len([*model.parameters()])
    return {"loss": loss.item(), "share with gradients": share}


def timed(task, *arguments):
    start = time.perf_counter()
    return task(*arguments), time.perf_counter() - start


def main(config, data):
    torch.manual_seed(0)
    np.random.seed(0)
    cfg_from_yaml_file(config, cfg)
    cfg.DATA_CONFIG.DATA_AUGMENTOR.DISABLE_AUG_LIST = ["gt_sampling"]  # it needs a data set
    drop_score_thresholds(cfg.MODEL)
    testing, training = (OneScan(Path(data), training) for training in (False, True))
    model = build_network(cfg.MODEL, len(cfg.CLASS_NAMES), training).cuda()
    optimizer = build_optimizer(model, cfg.OPTIMIZATION)
    # The prediction has the first weights, and the statistics that the step finds for them. With
    # batch normalisation's defaults, features would die away, and every proposal would tie.
    first_weights = {name: weight.detach().clone() for name, weight in model.named_parameters()}
    for module in model.modules():
        if hasattr(module, "running_mean"):
            module.momentum = 1.0
    report, step = timed(train, model, training, optimizer)
    model.load_state_dict(first_weights, strict=False)
    found, prediction = timed(predict, model, testing)
    report |= found | {"seconds": (prediction, step)}
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
