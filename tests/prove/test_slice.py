"""A few cases of `make prove`: one on each Slurm."""

import pytest

from tests.prove.draw import draw_case
from tests.prove.play import play


@pytest.mark.usefixtures("labs")
@pytest.mark.parametrize("seed", range(3))
def test_slurm_does_what_the_files_say(seed):
    result = play(draw_case(seed))
    found = "\n".join(map(str, result.disagreements))
    assert not found, f"`make prove PROVE_ARGS={seed}` cuts this down to a short case:\n{found}"
    assert result.decided >= 25, "the oracle left most jobs open, so this case proves little"
