"""A joint test over rho, with too few clusters for it."""

import numpy as np
import pandas as pd
import pytest

import pwyw_stats as pw


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", [0, 1])
def test_five_slopes_and_rho_have_no_joint_test_in_six_clusters(seed):
    """The scores of six clusters sum to zero, so they span five dimensions, and rho takes one."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(400, 5)), columns=list("abcde")).assign(town=np.arange(400) % 6)
    u, noise = rng.normal(size=(2, 400))
    data["joins"] = 1 * (0.3 + 0.5 * data.a + u > 0)
    data["paid"] = (20 + data.a + 0.5 * u + noise).where(data.joins == 1)
    right = "a + b + c + d + e"
    fit = pw.heckman(f"joins ~ {right}", f"paid ~ {right}", data, cluster="town", method="ml")
    assert np.isnan(fit.glance().wald_p_value)
