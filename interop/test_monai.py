import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "monai_registration.py"


def test_registration_has_the_same_loss(environment, wheel):
    environment.install(wheel, "monai==1.6.2", "torch==2.10.0")  # it fails to import on 2.16
    report = environment.run(EXAMPLE)
    print(report)
    losses = re.findall(r"loss (\S+) stock, (\S+) voxops", report)
    assert len(losses) == 2
    for stock, ours in losses:
        assert float(ours) == pytest.approx(float(stock), rel=1e-6)
