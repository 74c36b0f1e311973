"""What to tell the user of a name that a stand-in lacks."""

# By package: what to install for the rest of it, and the page that lists what voxops has.
_ORIGINALS = {
    "mmcv": ("a compiled mmcv in place of mmcv-lite", "mmcv.md"),
    "mx_driving": ("DrivingSDK (it needs an Ascend NPU)", "drivingsdk.md"),
    "spconv": ("spconv itself", "sparse-networks.md"),
    "torch_npu": ("torch_npu itself (it needs an Ascend NPU)", "drivingsdk.md"),
    "torch_scatter": ("torch_scatter itself", "migration.md"),
}


def not_provided(name: str) -> str:
    package = name.partition(".")[0]
    original, page = _ORIGINALS[package]
    return (
        f"{name} is not provided by voxops, which stands in for {package}. To use it, install"
        f" {original}, or else replace the call with stock PyTorch. For the list of supported"
        f" operators, run `python -m voxops info`, or see docs/guide/{page} in voxops' source."
    )
