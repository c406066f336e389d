"""The packing benchmark's peers do our work, and Grain leaves no less padding."""

import pytest

from benchmarks import packing


@pytest.mark.slow
def test_the_peers_agree_and_the_check_can_fail():
    workload = packing._workload(0.001)
    packing.check_agreement(workload)
    workload = packing._workload(0.001)
    ours, peer = workload.contenders[:2]
    peer.subject = peer.subject.map(lambda batch: {**batch, "positions": batch["segment_ids"]})
    workload.contenders = [ours, peer]
    with pytest.raises(AssertionError, match="other positions"):
        packing.check_agreement(workload)


@pytest.mark.slow
def test_our_padding_is_no_worse_than_grains():
    results = packing.measure_padding(0.05)
    assert len(results) == 6 and all(result["ours"] <= result["grain"] for result in results)
    assert "| 8 to 128 | 32 |" in packing.padding_table(results)
